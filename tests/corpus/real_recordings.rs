//! Recordings from real hardware. The expected figures are those of `perf script`.

use std::collections::BTreeSet;
use std::fs;

use uarch_exporter::host::{Layout, Vendor};
use uarch_exporter::model::{CoreType, CpuSet, Metric, Scope};
use uarch_exporter::perf::file::Recording;

use crate::metrics::*;
use crate::{corpus, corpus_files};

const COMET_LAKE: &str = "recordings/mem-cometlake-i5-10210u-c2c.perf.data";
const SKYLAKE_SP: &str = "recordings/mem-skylakesp-8173m-2s-loadlat64.perf.data";

#[test]
fn comet_lake_gives_the_figures_of_perf() {
    let Some(path) = corpus(COMET_LAKE) else { return };
    let snapshot = replay_path(&path, &settings(Scope::ALL)).unwrap();
    for &scope in Scope::ALL {
        for (labels, expected) in [
            ("", 21_953),
            ("op=store", 12_090),
            ("op=load level=l1", 2_380),
            ("op=load level=fill_buffer", 3_070),
            ("op=load level=l2", 125),
            ("op=load level=l3", 3_769),
            ("op=load level=local_dram", 501),
            ("op=load level=unknown", 18),
            ("snoop=hitm", 20),
        ] {
            assert_eq!(samples(&snapshot, scope, labels), expected, "{labels} by {scope}");
        }
    }
    let host = |metric, labels: &str| sum(&snapshot, Some(Scope::Host), metric, labels);
    assert_eq!(histogram(&snapshot, Metric::LoadLatency, "").sum(), 1_169_261);
    assert_eq!(histogram(&snapshot, Metric::InstructionLatency, "").count(), 0);
    assert!((host(Metric::MemoryHitRatio, "level=l3") - 3_769.0 / 9_863.0).abs() < 1e-4);
    for (level, percentiles) in [("l3", [48, 63, 385]), ("local_dram", [316, 897, 2_774])] {
        for (percent, expected) in [50, 90, 99].into_iter().zip(percentiles) {
            let labels = format!("level={level} percentile={percent}");
            assert_within_5_percent(host(Metric::LoadLatencyPercentile, &labels), expected);
        }
    }
    for (metric, labels) in [
        (Metric::CollectorUp, "collector=memory"),
        (Metric::CpuInfo, "source=recording vendor=intel family=6 model=142"),
        (Metric::SamplerInfo, "method=pebs min_latency_cycles=31 latency=dispatch_to_completion"),
        (Metric::BuildInfo, ""),
    ] {
        assert_eq!(sum(&snapshot, None, metric, labels), 1.0, "{labels}");
    }
}

#[test]
fn skylake_sp_gives_the_figures_of_perf() {
    let Some(path) = corpus(SKYLAKE_SP) else { return };
    let snapshot =
        replay_path(&path, &settings(&[Scope::Host, Scope::Cpu, Scope::Socket])).unwrap();
    for (labels, weights) in [
        ("level=l1", &[71, 81, 92, 168][..]),
        ("level=fill_buffer", &[70, 89, 96, 225, 249]),
        ("level=l2", &[77]),
        ("level=l3", &[70, 80, 117, 240]),
    ] {
        assert_eq!(samples(&snapshot, Scope::Host, labels), weights.len() as u64);
        let latencies = histogram(&snapshot, Metric::LoadLatency, labels);
        assert_eq!(latencies.sum(), u64::from(weights.iter().sum::<u32>()));
        for percent in [50, 90, 99] {
            let expected = weights[(weights.len() * usize::from(percent)).div_ceil(100) - 1];
            assert_within_5_percent(latencies.percentile(percent).unwrap(), expected);
        }
    }
    let per_cpu =
        [0, 1, 28, 29, 30].map(|cpu| samples(&snapshot, Scope::Cpu, &format!("cpu={cpu}")));
    assert_eq!(per_cpu, [3, 1, 5, 4, 1]);
    let per_socket =
        ["socket=0", "socket=1"].map(|socket| samples(&snapshot, Scope::Socket, socket));
    assert_eq!(per_socket, [4, 10]);
    assert_refused(replay_path(&path, &settings(&[Scope::Cache])), "no cache topology");
}

#[test]
fn recordings_without_memory_samples_say_how_to_get_some() {
    for path in corpus_files("recordings", "fmt-") {
        let message = replay_path(&path, &settings(&[Scope::Host])).unwrap_err();
        assert!(
            message.contains("no memory samples") && message.contains("perf mem record"),
            "{message}"
        );
    }
}

#[test]
fn recordings_of_every_form_are_read_to_their_end() {
    for (name, samples, lost) in [
        ("cometlake-i7-10700k-compressed2", 7, 0),
        ("cortex-a72-zstd", 8, 0),
        ("haswell-2955u-lost-samples", 191, 2),
        ("pipe-compressed2-dwarf", 547, 0),
        ("pipe-group-desc-6.8", 21, 0),
        ("pipe-header-features-6.12", 9, 0),
        ("pipe-zstd", 8, 0),
        ("raptorlake-i7-1365u-hybrid", 7, 0),
        ("skylake-m7-intel-pt-auxtrace", 15, 0),
        ("zen4-genoa-2s-branch-stack", 8, 0),
        ("zen5-hx370-cycles", 1_593, 0),
    ] {
        let Some(path) = corpus(&format!("recordings/fmt-{name}.perf.data")) else { return };
        let tally = Recording::open(&path).unwrap().read(|_, _| {}).unwrap();
        assert_eq!((tally.samples, tally.lost(), tally.orphans), (samples, lost, 0), "{name}");
    }
}

#[test]
fn the_header_gives_the_machine() {
    let machine = |name| {
        let path = corpus(&format!("recordings/fmt-{name}.perf.data"))?;
        Some(Recording::open(&path).unwrap().machine().clone())
    };
    let Some(genoa) = machine("zen4-genoa-2s-branch-stack") else { return };
    assert_eq!((genoa.model.vendor, genoa.model.family, genoa.model.model), (Vendor::Amd, 25, 17));
    let mut layout = Layout::new(&genoa.topology, None);
    let counts = [Scope::Socket, Scope::Numa, Scope::Cache, Scope::Core, Scope::Cpu].map(|scope| {
        genoa
            .topology
            .cpus
            .iter()
            .map(|cpu| layout.subject(cpu, scope))
            .collect::<BTreeSet<_>>()
            .len()
    });
    assert_eq!(counts, [2, 2, 24, 192, 384]);

    let hybrid = machine("raptorlake-i7-1365u-hybrid").unwrap().topology;
    let small = hybrid.cpus.iter().filter(|cpu| cpu.core_type == Some(CoreType::Efficiency));
    assert_eq!(small.map(|cpu| cpu.id).collect::<CpuSet>().to_string(), "4-11");

    let arm = machine("pipe-zstd").unwrap().model;
    assert_eq!((arm.vendor, arm.family, arm.model), (Vendor::Arm, 0x41, 0xd08));
}

#[test]
fn a_cut_recording_says_where_it_ends() {
    let Some(path) = corpus(COMET_LAKE) else { return };
    let bytes = fs::read(path).unwrap();
    let (header, data) = ((1..600).step_by(7), (600..bytes.len()).step_by(65_537));
    for end in header.chain(data).chain((bytes.len() - 12_000..bytes.len()).step_by(499)) {
        assert_refused(replay(&bytes[..end]), &format!("truncated: it ends at byte {end},"));
    }
}
