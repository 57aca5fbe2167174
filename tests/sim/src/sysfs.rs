//! The PMUs as their drivers describe them in sysfs.

use std::collections::BTreeMap;

use uarch_exporter::host::Pmu;
use uarch_exporter::perf::abi;

use crate::design::Design;

pub const IBS_OP: u32 = 11;

const FORMATS: [(&str, &str); 4] = [
    ("umask", "config:8-15"),
    ("edge", "config:18"),
    ("inv", "config:23"),
    ("cmask", "config:24-31"),
];

const INTEL_EVENTS: [(&str, &str); 4] = [
    ("cpu-cycles", "event=0x3c"),
    ("instructions", "event=0xc0"),
    ("branch-instructions", "event=0xc4"),
    ("branch-misses", "event=0xc5"),
];

const SUNNY_COVE_EVENTS: [(&str, &str); 7] = [
    ("mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
    ("mem-stores", "event=0xd0,umask=0x82"),
    ("slots", "event=0x00,umask=0x4"),
    ("topdown-retiring", "event=0x00,umask=0x80"),
    ("topdown-bad-spec", "event=0x00,umask=0x81"),
    ("topdown-fe-bound", "event=0x00,umask=0x82"),
    ("topdown-be-bound", "event=0x00,umask=0x83"),
];

/// What Golden Cove adds to Sunny Cove's, or changes.
const GOLDEN_COVE_EVENTS: [(&str, &str); 6] = [
    ("mem-loads-aux", "event=0x03,umask=0x82"),
    ("mem-stores", "event=0xcd,umask=0x2"),
    ("topdown-heavy-ops", "event=0x00,umask=0x84"),
    ("topdown-br-mispredict", "event=0x00,umask=0x85"),
    ("topdown-fetch-lat", "event=0x00,umask=0x86"),
    ("topdown-mem-bound", "event=0x00,umask=0x87"),
];

const ZEN_EVENTS: [(&str, &str); 4] = [
    ("cpu-cycles", "event=0x76"),
    ("instructions", "event=0xc0"),
    ("branch-instructions", "event=0xc2"),
    ("branch-misses", "event=0xc3"),
];

pub fn software() -> Pmu {
    Pmu { name: "software".into(), kind: abi::PERF_TYPE_SOFTWARE, ..Pmu::default() }
}

pub fn ibs_op() -> Pmu {
    Pmu {
        name: "ibs_op".into(),
        kind: IBS_OP,
        formats: files(&[&[("cnt_ctl", "config:19"), ("l3missonly", "config:16")]]),
        caps: files(&[&[("zen4_ibs_extensions", "1")]]),
        ..Pmu::default()
    }
}

pub fn core(design: Design) -> Pmu {
    let formats = match design {
        Design::Zen4 => files(&[&FORMATS, &[("event", "config:0-7,32-35")]]),
        _ => files(&[&FORMATS, &[("event", "config:0-7"), ("ldlat", "config1:0-15")]]),
    };
    let (events, max_precise) = match design {
        Design::Zen4 => (files(&[&ZEN_EVENTS]), "0"),
        Design::Plain => (files(&[&INTEL_EVENTS]), "0"),
        Design::SunnyCove => (files(&[&INTEL_EVENTS, &SUNNY_COVE_EVENTS]), "3"),
        Design::GoldenCove => {
            (files(&[&INTEL_EVENTS, &SUNNY_COVE_EVENTS, &GOLDEN_COVE_EVENTS]), "3")
        }
    };
    let caps = files(&[&[("max_precise", max_precise)]]);
    Pmu { name: "cpu".into(), kind: abi::PERF_TYPE_RAW, formats, events, caps, ..Pmu::default() }
}

pub fn files(lists: &[&[(&str, &str)]]) -> BTreeMap<String, String> {
    lists.concat().into_iter().map(|(name, text)| (name.into(), text.into())).collect()
}
