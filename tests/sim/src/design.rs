//! The cores: which counters they have, and what each event code counts.

use uarch_exporter::model::Category::{self, *};
use uarch_exporter::model::Detail::*;
use uarch_exporter::model::Level::{self, *};
use uarch_exporter::perf::abi;

use crate::Quantity::{self, *};
use crate::profile::SLOTS_PER_FLUSH;

/// An event's count, as a weighted sum of what truly happens.
pub type Formula = Vec<(Quantity, f64)>;

/// A bit for each counter that can hold an event. Empty if it needs none.
pub type CounterMask = u64;

const FIXED_INSTRUCTIONS: CounterMask = 1 << 32;
const FIXED_CYCLES: CounterMask = 1 << 33;
const FIXED_SLOTS: CounterMask = 1 << 35;

pub const SLOTS: u64 = 0x400;
pub const MEM_LOADS: u64 = 0x1cd;
pub const MEM_LOADS_AUX: u64 = 0x8203;

/// Intel's metrics blame the frontend for this share of the mispredicted slots ...
const DROPPED: f64 = 0.25;
/// ... and Ice Lake's take this much of them from the backend.
const CLEARED: f64 = 0.2;
/// The share of loads that PEBS tags. The real one is not documented.
const TAGGED: f64 = 1.0 / 16.0;
/// The share of another socket's cache hits that find the line modified.
const REMOTE_HITM: f64 = 0.75;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Design {
    Zen4,
    SunnyCove,
    GoldenCove,
    /// A core of which only Intel's architectural events are simulated.
    Plain,
}

impl Design {
    pub fn width(self) -> f64 {
        match self {
            Self::Zen4 | Self::GoldenCove => 6.0,
            Self::SunnyCove | Self::Plain => 5.0,
        }
    }

    pub fn general_counters(self) -> CounterMask {
        match self {
            Self::Zen4 | Self::Plain => 0x3f,
            Self::SunnyCove | Self::GoldenCove => 0xff,
        }
    }

    pub fn cycles_code(self) -> u64 {
        if self == Self::Zen4 { 0x76 } else { 0x3c }
    }

    pub fn stores_code(self) -> u64 {
        if self == Self::GoldenCove { 0x2cd } else { 0x82d0 }
    }

    pub fn code_of_generic(self, id: u32) -> Option<u64> {
        let branches = if self == Self::Zen4 { 0xc2 } else { 0xc4 };
        match id {
            abi::PERF_COUNT_HW_CPU_CYCLES => Some(self.cycles_code()),
            abi::PERF_COUNT_HW_INSTRUCTIONS => Some(0xc0),
            abi::PERF_COUNT_HW_BRANCH_INSTRUCTIONS => Some(branches),
            abi::PERF_COUNT_HW_BRANCH_MISSES => Some(branches + 1),
            _ => None,
        }
    }

    /// Whether the event is read from the metrics register, whatever its other bits say.
    pub fn is_metric(self, code: u64) -> bool {
        let umasks = match self {
            Self::SunnyCove => 0x80..0x84,
            Self::GoldenCove => 0x80..0x88,
            Self::Zen4 | Self::Plain => return false,
        };
        code & 0xff == 0 && umasks.contains(&(code >> 8 & 0xff))
    }

    pub fn counters_for(self, code: u64) -> CounterMask {
        let general = self.general_counters();
        match (self, code) {
            (Self::Zen4, _) => general,
            (_, 0x3c) => general | FIXED_CYCLES,
            (_, 0xc0) => general | FIXED_INSTRUCTIONS,
            (Self::Plain, _) => general,
            (_, SLOTS) => FIXED_SLOTS,
            _ if self.is_metric(code) => 0,
            (Self::GoldenCove, MEM_LOADS) => 0xfe,
            (Self::GoldenCove, 0x2cd) => 0x01,
            _ if code & 0xf0 == 0xd0 => 0x0f,
            _ => general,
        }
    }

    /// As on hardware, a code that means nothing opens and counts nothing.
    pub fn formula(self, code: u64) -> Formula {
        let is_generic = |id| self.code_of_generic(id) == Some(code);
        let generic = [
            (abi::PERF_COUNT_HW_CPU_CYCLES, Cycles),
            (abi::PERF_COUNT_HW_INSTRUCTIONS, Instructions),
            (abi::PERF_COUNT_HW_BRANCH_INSTRUCTIONS, Branches),
            (abi::PERF_COUNT_HW_BRANCH_MISSES, BranchMisses),
        ];
        match (self, generic.into_iter().find(|&(id, _)| is_generic(id))) {
            (_, Some((_, quantity))) => vec![(quantity, 1.0)],
            (Self::Zen4, _) => zen4(code),
            (Self::SunnyCove | Self::GoldenCove, _) => self.intel(code),
            (Self::Plain, _) => vec![],
        }
    }

    fn intel(self, code: u64) -> Formula {
        let mispredicted = |share| vec![(Slots(BranchMispredicts), share)];
        let cleared = if self == Self::SunnyCove { CLEARED } else { 0.0 };
        match (self, code) {
            (_, SLOTS) => slots(Category::ALL, 1.0),
            (_, 0x8000) => slots(&[Retiring], 1.0),
            (_, 0x8100) => {
                [slots(&[BadSpeculation], 1.0), mispredicted(cleared - DROPPED)].concat()
            }
            (_, 0x8200) => [slots(&[FrontendBound], 1.0), mispredicted(DROPPED)].concat(),
            (_, 0x8300) => [slots(&[BackendBound], 1.0), mispredicted(-cleared)].concat(),
            (Self::GoldenCove, 0x8400) => vec![(Slots(HeavyOperations), 1.0)],
            (Self::GoldenCove, 0x8500) => mispredicted(1.0),
            (Self::GoldenCove, 0x8600) => {
                vec![(Slots(FetchLatency), 1.0), (Slots(BranchMispredicts), DROPPED)]
            }
            (Self::GoldenCove, 0x8700) => vec![(Slots(MemoryBound), 1.0)],
            (Self::GoldenCove, 0x10ad) | (Self::SunnyCove, 0x100d) => mispredicted(DROPPED),
            (Self::SunnyCove, 0x0104_010d) => mispredicted(CLEARED / 5.0),
            (_, MEM_LOADS) => loads(Level::ALL, TAGGED),
            _ if code == self.stores_code() => vec![(Stores, 1.0)],
            _ => by_umask(code, intel_loads),
        }
    }
}

/// A socket has one L3 here, so what would be another CCX's cache is a hit in it.
fn intel_loads(code: u64) -> Formula {
    match code {
        0x01d1 => loads(&[L1], 1.0),
        0x02d1 => loads(&[L2], 1.0),
        0x04d1 => loads(&[L3, PeerCache], 1.0),
        0x08d1 => loads(&[L2, L3, PeerCache, LocalDram, RemoteDram, RemoteCache, Pmem], 1.0),
        0x10d1 => loads(&[L3, PeerCache, LocalDram, RemoteDram, RemoteCache, Pmem], 1.0),
        0x20d1 => loads(&[LocalDram, RemoteDram, RemoteCache, Pmem], 1.0),
        0x40d1 => loads(&[FillBuffer], 1.0),
        0x80d1 => loads(&[Pmem], 1.0),
        0x04d2 => loads(&[PeerCache], 1.0),
        0x08d2 => loads(&[L3], 1.0),
        0x01d3 => loads(&[LocalDram], 1.0),
        0x02d3 => loads(&[RemoteDram], 1.0),
        0x04d3 => loads(&[RemoteCache], REMOTE_HITM),
        0x08d3 => loads(&[RemoteCache], 1.0 - REMOTE_HITM),
        _ => vec![],
    }
}

fn zen4(code: u64) -> Formula {
    let cycles_per_slot = 1.0 / Design::Zen4.width();
    match code {
        0x1_0000_01a0 => slots(&[FrontendBound], 1.0),
        0x1_0600_01a0 => vec![(Slots(FetchLatency), cycles_per_slot)],
        0x1_0000_1ea0 => slots(&[BackendBound], 1.0),
        0x1_0000_60a0 => slots(&[SmtContention], 1.0),
        0x00c1 => slots(&[Retiring], 1.0),
        0x07aa => slots(&[Retiring, BadSpeculation], 1.0),
        0x1_0000_00c2 => vec![(Slots(HeavyOperations), 1.0)],
        0x02d6 => slots(&[BackendBound], cycles_per_slot),
        0xa2d6 => vec![(Slots(MemoryBound), cycles_per_slot)],
        0x0096 => vec![(Slots(MachineClears), 1.0 / SLOTS_PER_FLUSH)],
        _ => by_umask(code, |code| match code {
            0x0143 => loads(&[L2], 1.0),
            0x0243 => loads(&[L3], 1.0),
            0x0443 => loads(&[PeerCache], 1.0),
            0x0843 => loads(&[LocalDram], 1.0),
            0x1043 => loads(&[RemoteCache], 1.0),
            0x4043 => loads(&[RemoteDram], 1.0),
            0x8043 => loads(&[Cxl], 1.0),
            _ => vec![],
        }),
    }
}

/// The sum over the single bits of the event's umask.
fn by_umask(code: u64, single: impl Fn(u64) -> Formula) -> Formula {
    let bits = (8..16).map(|bit| 1 << bit).filter(|bit| code & bit != 0);
    bits.flat_map(|bit| single(code & !0xff00 | bit)).collect()
}

pub fn slots(categories: &[Category], factor: f64) -> Formula {
    let quantities = categories.iter().flat_map(|&category| Quantity::slots_of(category));
    quantities.map(|quantity| (quantity, factor)).collect()
}

fn loads(levels: &[Level], factor: f64) -> Formula {
    levels.iter().map(|&level| (Loads(level), factor)).collect()
}
