//! One recording gives the same metrics in whatever form it comes.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::thread;

use uarch_exporter::model::{Metric, Scope, Snapshot};

use crate::metrics::*;
use crate::writer::*;

/// Longer than the reader's buffers.
fn recording() -> Writer {
    let mut writer = Writer::new();
    for latency in 1..=100 {
        writer = writer
            .samples(60, LOAD_ID, latency % 4, L3_HIT, (latency + 20) << 32 | latency)
            .samples(30, STORE_ID, 0, L1_HIT, 9)
            .samples(5, AUX_ID, 0, L1_HIT, 9)
            .raw(&record(68, &[]));
    }
    writer
}

fn assert_whole(snapshot: &Snapshot) {
    let counts = ["op=load level=l3", "op=store level=l1", ""];
    assert_eq!(counts.map(|labels| samples(snapshot, Scope::Host, labels)), [6_000, 3_000, 9_000]);
    assert_eq!(histogram(snapshot, Metric::LoadLatency, "").sum(), 60 * 5_050);
    assert_eq!(histogram(snapshot, Metric::InstructionLatency, "").sum(), 60 * 7_050);
    let sampler = "method=pebs min_latency_cycles=30 latency=cache_access";
    assert_eq!(sum(snapshot, None, Metric::SamplerInfo, sampler), 1.0);
}

#[test]
fn files_and_pipes_plain_and_compressed_agree() {
    let compressed = |kind, chunk| recording().compressed(kind, chunk);
    for writer in [recording(), compressed(81, 1), compressed(81, 60_000), compressed(83, 13)] {
        assert_whole(&replay(&writer.file()).unwrap());
        assert_whole(&replay(&writer.pipe()).unwrap());
    }
}

#[test]
fn both_forms_can_come_through_a_real_pipe() {
    for bytes in [recording().file(), recording().pipe()] {
        let (reader, mut writer) = io::pipe().unwrap();
        let feeder =
            thread::spawn(move || bytes.chunks(1_001).try_for_each(|c| writer.write_all(c)));
        let path = format!("/proc/self/fd/{}", reader.as_raw_fd());
        assert_whole(&replay_path(path.as_ref(), &settings(&[Scope::Host])).unwrap());
        feeder.join().unwrap().unwrap();
    }
}

#[test]
fn trace_payloads_are_not_taken_for_records() {
    let decoy = Writer::new().samples(5_000, LOAD_ID, 0, LOCAL_DRAM, 300).data;
    let auxtrace = record(71, &words(&[decoy.len() as u64, 0, 0, 0, 0]));
    let tracing_data = record(66, &halves(&[decoy.len() as u32, 0]));
    let writer = Writer::new()
        .raw(&tracing_data)
        .raw(&decoy)
        .raw(&recording().data)
        .raw(&auxtrace)
        .raw(&decoy);
    assert_whole(&replay(&writer.file()).unwrap());
    assert_whole(&replay(&writer.pipe()).unwrap());
}

#[test]
fn a_loss_reported_twice_counts_once() {
    let by_ring = record(2, &words(&[LOAD_ID, 40, 77, 1_000, LOAD_ID, 0]));
    let by_event = |count, time| record(13, &words(&[count, 77, time, LOAD_ID, 0]));
    let mut filtered = by_event(500, 0);
    filtered[4..6].copy_from_slice(&0x8000_u16.to_ne_bytes());
    let lost = |records: &[&[u8]]| {
        let writer = Writer::new().samples(1, LOAD_ID, 0, L1_HIT, 5).raw(&records.concat());
        sum(&replay(&writer.file()).unwrap(), None, Metric::SamplesLost, "")
    };
    assert_eq!(lost(&[&by_ring, &by_ring]), 80.0);
    assert_eq!(lost(&[&by_ring, &by_event(30, 0), &by_event(12, 0)]), 42.0);
    assert_eq!(lost(&[&by_ring, &by_event(3, 1_000), &by_event(40, 0), &filtered]), 43.0);
}

#[test]
fn ibs_samples_name_their_own_op() {
    let mut writer = Writer::new()
        .samples(7, LOAD_ID, 0, 0x836_4980_8042, 600 << 32 | 551)
        .samples(5, LOAD_ID, 0, 0x2_2908_0142, 0)
        .samples(3, LOAD_ID, 0, 0x2_2908_0144, 0)
        .samples(50, LOAD_ID, 0, 0x1e_0508_0021, 0);
    writer.attrs = vec![Attr { kind: 11, config: 1 << 19, config1: 0, id: LOAD_ID }];
    writer.sections.insert(CPU_ID, string("AuthenticAMD,25,17,1"));
    writer.sections.insert(PMU_MAPPINGS, [halves(&[1, 11]), string("ibs_op")].concat());
    let snapshot = replay(&writer.file()).unwrap();
    let counts = ["level=peer_cache snoop=hitm", "op=load level=l1", "op=store", ""];
    assert_eq!(counts.map(|labels| samples(&snapshot, Scope::Host, labels)), [7, 5, 3, 15]);
    assert_eq!(histogram(&snapshot, Metric::LoadLatency, "").count(), 7, "0 is no latency");
    assert_eq!(
        sum(&snapshot, None, Metric::SamplerInfo, "method=ibs latency=l1_miss_to_fill"),
        1.0
    );
}
