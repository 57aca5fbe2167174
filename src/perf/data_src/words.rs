//! The fields of a `data_src` value in words.

use super::{DataSrc, abi};

enum Names {
    /// By bit.
    Flags(&'static [&'static str]),
    /// By value.
    Values(&'static [&'static str]),
}
use Names::{Flags, Values};

const UNKNOWN: &str = "not available";

#[rustfmt::skip]
const FIELDS: [(&str, u32, u32, Names); 11] = [
    ("op", abi::PERF_MEM_OP_SHIFT, 5, Flags(&[UNKNOWN, "load", "store", "prefetch", "instruction fetch"])),
    ("lvl", abi::PERF_MEM_LVL_SHIFT, 14, Flags(&[
        UNKNOWN, "hit", "miss", "L1", "fill buffer", "L2", "L3", "local DRAM", "remote DRAM (1 hop)",
        "remote DRAM (2 hops)", "remote cache (1 hop)", "remote cache (2 hops)", "I/O", "uncached",
    ])),
    ("snoop", abi::PERF_MEM_SNOOP_SHIFT, 5, Flags(&[
        UNKNOWN, "no snoop", "another cache had a clean copy", "no other cache had it",
        "another cache had modified it (HitM)",
    ])),
    ("lock", abi::PERF_MEM_LOCK_SHIFT, 2, Flags(&[UNKNOWN, "locked"])),
    ("dtlb", abi::PERF_MEM_TLB_SHIFT, 7, Flags(&[UNKNOWN, "hit", "miss", "L1", "L2", "page walker", "OS fault handler"])),
    ("lvl_num", abi::PERF_MEM_LVLNUM_SHIFT, 4, Values(&[
        "not set", "L1", "L2", "L3", "L4", "L2 miss buffer", "memory-side cache", "L0", "uncached", "CXL", "I/O",
        "any cache", "fill buffer", "DRAM", "persistent memory", UNKNOWN,
    ])),
    ("remote", abi::PERF_MEM_REMOTE_SHIFT, 1, Values(&["no", "yes"])),
    ("snoopx", abi::PERF_MEM_SNOOPX_SHIFT, 2, Flags(&["forwarded", "from a peer's cache"])),
    ("blk", abi::PERF_MEM_BLK_SHIFT, 3, Flags(&[UNKNOWN, "blocked on data", "blocked on address"])),
    ("hops", abi::PERF_MEM_HOPS_SHIFT, 3, Values(&[
        "not set", "another core of the same node", "another node of the same socket", "another socket", "another board",
    ])),
    ("region", abi::PERF_MEM_REGION_SHIFT, 5, Values(&[
        UNKNOWN, "reserved", "local shared cache", "local private cache", "I/O agent", "another agent's shared cache",
        "another agent's private cache", "MMIO", "memory region 0", "memory region 1", "memory region 2",
        "memory region 3", "memory region 4", "memory region 5", "memory region 6", "memory region 7",
    ])),
];

impl DataSrc {
    /// The bits that have a meaning.
    pub const BITS: u32 = abi::PERF_MEM_REGION_SHIFT + 5;

    /// Each field's name in the kernel, its value, and what that says.
    pub fn fields(self) -> impl Iterator<Item = (&'static str, u32, String)> {
        FIELDS.iter().map(move |(name, shift, bits, names)| {
            let value = self.field(*shift, *bits);
            let words = match names {
                Flags(_) if value == 0 && *name == "lock" => "unlocked".into(),
                Flags(_) if value == 0 => "not set".into(),
                Flags(names) => {
                    let set = (0..).zip(*names).filter(|(bit, _)| value >> bit & 1 == 1);
                    set.map(|(_, name)| *name).collect::<Vec<_>>().join(", ")
                }
                Values(names) => names.get(value as usize).copied().unwrap_or("reserved").into(),
            };
            (*name, value, words)
        })
    }

    /// Where the address was translated, as one word; `None` if the sample does not say.
    pub fn tlb(self) -> Option<&'static str> {
        let has = |flag| self.field(abi::PERF_MEM_TLB_SHIFT, 7) & flag != 0;
        Some(
            match (has(abi::PERF_MEM_TLB_HIT), has(abi::PERF_MEM_TLB_L1), has(abi::PERF_MEM_TLB_L2))
            {
                (true, true, true) => "l1_or_l2_hit",
                (true, true, false) => "l1_hit",
                (true, false, true) => "l2_hit",
                (true, false, false) => "hit",
                _ if has(abi::PERF_MEM_TLB_MISS) => "miss",
                _ => return None,
            },
        )
    }

    pub fn is_locked(self) -> Option<bool> {
        let flags = self.field(abi::PERF_MEM_LOCK_SHIFT, 2);
        (flags != abi::PERF_MEM_LOCK_NA).then_some(flags & abi::PERF_MEM_LOCK_LOCKED != 0)
    }
}
