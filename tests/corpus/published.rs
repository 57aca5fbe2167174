//! `data_src` values that people published from real AMD and Arm machines, each beside perf's
//! reading of it.

use std::fs;

use uarch_exporter::host::Vendor;
use uarch_exporter::model::{Level, Op, Snoop};
use uarch_exporter::perf::DataSrc;

use crate::corpus;

fn in_our_words(op: &str, level: &str, snoop: &str) -> (Option<Op>, Level, Snoop) {
    let op = match op {
        "OP LOAD" => Some(Op::Load),
        "OP STORE" => Some(Op::Store),
        "OP N/A" => None,
        _ => panic!("{op}"),
    };
    let level = match level {
        "LVL L1 hit" => Level::L1,
        "LVL LFB/MAB hit" => Level::FillBuffer,
        "LVL L2 hit" => Level::L2,
        "LVL L3 hit" | "LVL L3 or L3 hit" => Level::L3,
        "LVL L3 or Remote Cache (1 hop) hit" => Level::L3OrPeer,
        "LVL Remote core, same node Any cache hit" => Level::PeerCache,
        "LVL RAM hit" => Level::LocalDram,
        "LVL N/A" => Level::Unknown,
        _ => panic!("{level}"),
    };
    let snoop = match snoop {
        "SNP HitM" => Snoop::Hitm,
        "SNP Peer" => Snoop::Peer,
        "SNP N/A" => Snoop::Unknown,
        _ => panic!("{snoop}"),
    };
    (op, level, snoop)
}

#[test]
fn each_value_decodes_as_perf_showed_it() {
    for (name, vendor, values) in [
        ("amd-ibs-2023-legacy-lvl", Vendor::Amd, 10),
        ("amd-ibs-cross-ccx-hitm", Vendor::Amd, 2),
        ("amd-ibs-data-src-values", Vendor::Amd, 6),
        ("arm-spe-peer-perf-script", Vendor::Arm, 6),
    ] {
        let Some(path) = corpus(&format!("published/{name}.txt")) else { return };
        let text = fs::read_to_string(path).unwrap();
        assert_eq!(text.lines().count(), values, "{name}");
        for line in text.lines() {
            let [start, op, level, snoop, ..] = line.split('|').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let hex = start.split_whitespace().last().unwrap();
            let source = DataSrc(u64::from_str_radix(hex, 16).unwrap());
            let found = (source.op(), source.level(vendor), source.snoop());
            assert_eq!(found, in_our_words(op, level, snoop), "{line}");
        }
    }
}
