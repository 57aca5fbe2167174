//! The events that the kernel itself defines, under perf's names.

use crate::perf::abi::{self, PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_SOFTWARE};

/// Each list of names is separated by spaces, with the usual one first.
const HARDWARE: [(&str, u32); 10] = [
    ("cycles cpu-cycles", abi::PERF_COUNT_HW_CPU_CYCLES),
    ("instructions", abi::PERF_COUNT_HW_INSTRUCTIONS),
    ("cache-references", abi::PERF_COUNT_HW_CACHE_REFERENCES),
    ("cache-misses", abi::PERF_COUNT_HW_CACHE_MISSES),
    ("branches branch-instructions", abi::PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
    ("branch-misses", abi::PERF_COUNT_HW_BRANCH_MISSES),
    ("bus-cycles", abi::PERF_COUNT_HW_BUS_CYCLES),
    ("stalled-cycles-frontend idle-cycles-frontend", abi::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND),
    ("stalled-cycles-backend idle-cycles-backend", abi::PERF_COUNT_HW_STALLED_CYCLES_BACKEND),
    ("ref-cycles", abi::PERF_COUNT_HW_REF_CPU_CYCLES),
];

const SOFTWARE: [(&str, u32); 10] = [
    ("cpu-clock", abi::PERF_COUNT_SW_CPU_CLOCK),
    ("task-clock", abi::PERF_COUNT_SW_TASK_CLOCK),
    ("page-faults faults", abi::PERF_COUNT_SW_PAGE_FAULTS),
    ("context-switches cs", abi::PERF_COUNT_SW_CONTEXT_SWITCHES),
    ("cpu-migrations migrations", abi::PERF_COUNT_SW_CPU_MIGRATIONS),
    ("minor-faults", abi::PERF_COUNT_SW_PAGE_FAULTS_MIN),
    ("major-faults", abi::PERF_COUNT_SW_PAGE_FAULTS_MAJ),
    ("alignment-faults", abi::PERF_COUNT_SW_ALIGNMENT_FAULTS),
    ("emulation-faults", abi::PERF_COUNT_SW_EMULATION_FAULTS),
    ("cgroup-switches", abi::PERF_COUNT_SW_CGROUP_SWITCHES),
];

/// These three are in the order of the kernel's numbers.
const CACHES: [&str; 7] = [
    "L1-dcache l1-d l1d L1-data",
    "L1-icache l1-i l1i L1-instruction",
    "LLC L2",
    "dTLB d-tlb Data-TLB",
    "iTLB i-tlb Instruction-TLB",
    "branch bpu btb bpc",
    "node",
];
const OPERATIONS: [&str; 3] = [
    "loads load read",
    "stores store write",
    "prefetches prefetch speculative-read speculative-load",
];
const RESULTS: [&str; 2] = ["refs Reference ops access", "misses miss"];

/// The `attr.type` and `attr.config` of a name.
pub fn generic_event(name: &str) -> Option<(u32, u64)> {
    let find = |kind, table: &[(&str, u32)]| {
        let (_, config) = table.iter().find(|(names, _)| names.split(' ').any(|n| n == name))?;
        Some((kind, u64::from(*config)))
    };
    find(PERF_TYPE_HARDWARE, &HARDWARE)
        .or_else(|| find(PERF_TYPE_SOFTWARE, &SOFTWARE))
        .or_else(|| Some((PERF_TYPE_HW_CACHE, cache_config(name)?)))
}

/// `CACHE[-OPERATION][-RESULT]`
fn cache_config(name: &str) -> Option<u64> {
    let rest = &mut &*format!("-{name}-");
    let mut take = |choices: &[&str]| {
        (0..).zip(choices).find_map(|(number, names)| {
            let is_next = |word: &&str| {
                let next = rest.get(..word.len() + 2);
                next.is_some_and(|next| next.eq_ignore_ascii_case(&format!("-{word}-")))
            };
            *rest = &rest[1 + names.split(' ').find(is_next)?.len()..];
            Some(number)
        })
    };
    let (cache, operation, result): (u64, _, _) =
        (take(&CACHES)?, take(&OPERATIONS), take(&RESULTS));
    (*rest == "-").then(|| cache | operation.unwrap_or(0) << 8 | result.unwrap_or(0) << 16)
}

/// The usual spellings, to suggest from.
pub fn generic_names() -> impl Iterator<Item = String> {
    let plain = HARDWARE.iter().chain(&SOFTWARE).flat_map(|(names, _)| names.split(' '));
    let endings = "loads load-misses stores store-misses prefetches prefetch-misses";
    let caches = CACHES.iter().filter_map(|names| names.split(' ').next());
    let caches =
        caches.flat_map(|cache| endings.split(' ').map(move |end| format!("{cache}-{end}")));
    plain.map(String::from).chain(caches)
}
