use std::fmt;

use super::abi;
use crate::host::{Config, Pmu};
use crate::model::Exclude;

/// The part of a `perf_event_attr` that varies.
///
/// A leader is opened disabled and its members enabled. Every event reads as
/// [`Event::READ_FORMAT`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    /// `attr.type`
    pub kind: u32,
    pub config: Config,
    pub exclude: Exclude,
    pub sampling: Option<Sampling>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    pub period: u64,
    /// `PERF_SAMPLE_*` bits
    pub sample_type: u64,
    pub precise_ip: u8,
}

/// Whose events are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Everything on one CPU.
    Cpu(u32),
    /// The calling thread, wherever it runs.
    ThisThread,
}

impl Event {
    /// A read gives the words: member count, time enabled, time running, one value a member.
    pub const READ_FORMAT: u64 = (abi::PERF_FORMAT_GROUP
        | abi::PERF_FORMAT_TOTAL_TIME_ENABLED
        | abi::PERF_FORMAT_TOTAL_TIME_RUNNING) as u64;

    pub fn counting(kind: u32, config: u64) -> Self {
        Self { kind, config: [config, 0, 0, 0], ..Self::default() }
    }

    /// One of the kernel's own events. On a hybrid CPU, those of the hardware name their `core` PMU.
    pub fn generic(kind: u32, config: u64, core: Option<&Pmu>) -> Self {
        let pmu = core.filter(|_| kind != abi::PERF_TYPE_SOFTWARE).map_or(0, |pmu| pmu.kind);
        Self::counting(kind, config | u64::from(pmu) << abi::PERF_PMU_TYPE_SHIFT)
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, config: [a, b, c, d], exclude, .. } = self;
        write!(
            f,
            "type={kind} config={a:#x} config1={b:#x} config2={c:#x} config3={d:#x} exclude={exclude}"
        )
    }
}
