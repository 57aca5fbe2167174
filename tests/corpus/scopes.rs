//! Scopes come from the recording's own header, or are refused.

use uarch_exporter::model::{Metric, Scope, Settings};

use crate::metrics::*;
use crate::writer::*;

/// One load on CPU 0, ten on CPU 1, and so on.
fn loads(writer: Writer) -> Writer {
    (0..4).fold(writer, |writer, cpu| {
        writer.samples(10_usize.pow(cpu), LOAD_ID, cpu.into(), L3_HIT, 50)
    })
}

fn on_cpus(cpus: &str) -> Settings {
    Settings { cpus: Some(cpus.parse().unwrap()), ..settings(&[Scope::Host]) }
}

#[test]
fn samples_land_where_the_header_puts_their_cpu() {
    for bytes in [loads(Writer::new()).file(), loads(Writer::new()).pipe()] {
        let snapshot = replay_with(&bytes, &settings(Scope::ALL)).unwrap();
        for (scope, labels, expected) in [
            (Scope::Host, "", 1_111),
            (Scope::Socket, "socket=0", 11),
            (Scope::Die, "socket=1 die=1", 1_100),
            (Scope::Numa, "numa_node=3", 1_100),
            (Scope::Cache, "socket=1 die=1 cache_level=3 cache_id=2", 1_100),
            (Scope::Core, "socket=0 die=0 core=4", 10),
            (Scope::Cpu, "cpu=2", 100),
        ] {
            assert_eq!(samples(&snapshot, scope, labels), expected, "{scope} {labels}");
        }
    }
}

#[test]
fn a_missing_cache_level_gives_one_row_a_die() {
    let settings = Settings { cache_level: Some(4), ..settings(&[Scope::Cache]) };
    let snapshot = replay_with(&loads(Writer::new()).file(), &settings).unwrap();
    assert_eq!(samples(&snapshot, Scope::Cache, "socket=0 cache_level=4 cache_id=-1"), 11);
}

#[test]
fn only_the_chosen_cpus_count() {
    let bytes = loads(Writer::new()).file();
    assert_eq!(samples(&replay_with(&bytes, &on_cpus("0,2")).unwrap(), Scope::Host, ""), 101);
    assert_refused(replay_with(&bytes, &on_cpus("9")), "--cpus");
}

#[test]
fn a_threshold_drops_only_loads() {
    let writer = loads(Writer::new())
        .samples(3, LOAD_ID, 0, LOCAL_DRAM, 300)
        .samples(2, STORE_ID, 0, L1_HIT, 0);
    let mut settings = settings(&[Scope::Host]);
    settings.memory.min_latency = Some(300);
    let snapshot = replay_with(&writer.file(), &settings).unwrap();
    assert_eq!(["op=load", "op=store"].map(|op| samples(&snapshot, Scope::Host, op)), [3, 2]);
    assert_eq!(sum(&snapshot, None, Metric::SamplerInfo, "min_latency_cycles=300"), 1.0);
}

#[test]
fn a_scope_whose_section_is_missing_is_refused() {
    for (section, scope, reason) in [
        (CACHES, Scope::Cache, "no cache topology"),
        (NUMA_TOPOLOGY, Scope::Numa, "no NUMA topology"),
        (CPU_TOPOLOGY, Scope::Socket, "no CPU topology"),
        (CPU_COUNT, Scope::Cpu, "no CPU count"),
    ] {
        let mut writer = loads(Writer::new());
        writer.sections.remove(&section);
        assert_refused(replay_with(&writer.file(), &settings(&[scope])), reason);
        assert_eq!(samples(&replay(&writer.file()).unwrap(), Scope::Host, ""), 1_111);
    }
}

#[test]
fn samples_without_a_cpu_give_only_the_host() {
    let mut writer = Writer::new();
    writer.sample_type &= !SAMPLE_CPU;
    let bytes = loads(writer).file();
    assert_eq!(samples(&replay(&bytes).unwrap(), Scope::Host, ""), 1_111);
    assert_refused(replay_with(&bytes, &settings(&[Scope::Socket])), "--sample-cpu");
    assert_refused(replay_with(&bytes, &on_cpus("0")), "--sample-cpu");
}

#[test]
fn a_cpu_that_the_header_lacks_is_not_guessed() {
    let bytes = loads(Writer::new()).samples(1, LOAD_ID, 70_000, L1_HIT, 5).file();
    assert_eq!(samples(&replay(&bytes).unwrap(), Scope::Host, ""), 1_112);
    assert_refused(replay_with(&bytes, &settings(&[Scope::Socket])), "CPU 70000");
}

#[test]
fn core_types_stay_apart_with_and_without_the_cpu() {
    for dropped in [0, SAMPLE_CPU] {
        let mut writer = Writer::new();
        writer.sample_type &= !dropped;
        writer.attrs.push(Attr { kind: 10, config: 0x5d0, config1: 30, id: 20 });
        let pmus = [halves(&[2, 4]), string("cpu_core"), halves(&[10]), string("cpu_atom")];
        let cpus = ["cpu_core", "0-1", "cpu_atom", "2-3"].map(string).concat();
        writer.sections.insert(PMU_MAPPINGS, pmus.concat());
        writer.sections.insert(HYBRID_TOPOLOGY, [halves(&[2]), cpus].concat());
        let writer = writer.samples(5, LOAD_ID, 1, L3_HIT, 50).samples(3, 20, 2, L3_HIT, 70);
        let snapshot = replay(&writer.file()).unwrap();
        let types = ["core_type=performance", "core_type=efficiency"];
        assert_eq!(types.map(|labels| samples(&snapshot, Scope::Host, labels)), [5, 3]);
    }
}
