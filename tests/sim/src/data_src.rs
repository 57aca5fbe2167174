//! What the sampling drivers report of an operation.

use fastrand::Rng;
use uarch_exporter::model::{Category, Level};

use crate::spe::Filter;
use crate::{Load, Profile, Quantity, Totals};

/// Every field says "not available", as IBS reports an op that is no load or store.
pub const NOT_AVAILABLE: u64 = 0x1e_0508_0021;

const STORE_HIT: u64 = 0x2_0008_0144;
const STORE_MISS: u64 = 0x1e_0508_0184;
const SNOOP_NOT_AVAILABLE: u64 = 0x01 << 19;
const SNOOP_HITM: u64 = 0x10 << 19;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// `split`: the core reports cache latency and instruction latency apart.
    PebsLoads {
        split: bool,
        threshold: u32,
    },
    PebsStores,
    Ibs,
    Spe(Filter),
}

/// What one operation does with memory.
#[derive(Clone, Copy)]
pub enum Access<'a> {
    /// With its latency.
    Load(&'a Load, u32),
    Store,
    None,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    pub data_src: u64,
    pub latency: u32,
    pub instruction_latency: u32,
}

/// Draws operations from a profile.
pub struct Population<'a> {
    loads: &'a [Load],
    load_weight: f64,
    load_share: f64,
    store_share: f64,
}

impl<'a> Population<'a> {
    pub fn new(profile: &'a Profile, rates: &Totals) -> Self {
        let ops = rates.slots(Category::Retiring);
        let loads: f64 = Level::ALL.iter().map(|&level| rates[Quantity::Loads(level)]).sum();
        Self {
            loads: &profile.loads,
            load_weight: profile.load_weight(),
            load_share: loads / ops,
            store_share: rates[Quantity::Stores] / ops,
        }
    }

    /// `None` for a load that is too quick for the threshold.
    pub fn draw(&self, source: Source, rng: &mut Rng) -> Option<Report> {
        let bare = |data_src| Report { data_src, ..Report::default() };
        match source {
            Source::PebsLoads { split, threshold } => {
                let (load, latency) = self.load(rng);
                let whole = latency + rng.u32(1..30);
                let instruction_latency = if split { whole } else { 0 };
                let report = Report { data_src: pebs(load), latency, instruction_latency };
                (latency.max(instruction_latency) > threshold).then_some(report)
            }
            Source::PebsStores => Some(bare(if rng.u8(..) < 16 { STORE_MISS } else { STORE_HIT })),
            Source::Ibs => Some(match self.access(rng) {
                Access::Load(load, _) if load.level == Level::L1 => bare(ibs(load)),
                Access::Load(load, latency) => {
                    let instruction_latency = latency + rng.u32(10..60);
                    Report { data_src: ibs(load), latency, instruction_latency }
                }
                Access::Store => bare(STORE_HIT),
                Access::None => bare(NOT_AVAILABLE),
            }),
            // Its driver reports nothing.
            Source::Spe(_) => None,
        }
    }

    /// Draws from operations of every kind.
    pub fn access(&self, rng: &mut Rng) -> Access<'_> {
        match rng.f64() - self.load_share {
            ..0.0 => {
                let (load, latency) = self.load(rng);
                Access::Load(load, latency)
            }
            rest if rest < self.store_share => Access::Store,
            _ => Access::None,
        }
    }

    fn load(&self, rng: &mut Rng) -> (&Load, u32) {
        let mut rest = rng.f64() * self.load_weight;
        let drawn = self.loads.iter().find(|load| {
            rest -= load.weight;
            rest < 0.0
        });
        let load = drawn.unwrap_or(&self.loads[0]);
        let spread = load.latency / 4;
        (load, rng.u32(load.latency - spread..=load.latency + spread))
    }
}

fn pebs(load: &Load) -> u64 {
    match (load.level, load.hitm) {
        (Level::L1, _) => 0x2_0010_0142,
        (Level::FillBuffer, _) => 0x18_0010_0242,
        (Level::L2, _) => 0x4_0010_0442,
        (Level::L3 | Level::PeerCache, true) => 0x6_0080_0842,
        (Level::L3, false) => 0x6_0010_0842,
        (Level::PeerCache, false) => 0x6_0020_0842,
        (Level::LocalDram, _) => 0x1a_0010_1042,
        (Level::RemoteDram, _) => 0x3a_0010_0042,
        (Level::RemoteCache, true) => 0x36_0080_0042,
        (Level::RemoteCache, false) => 0x76_0000_0042,
        (Level::Pmem, _) => 0x1c_0020_0042,
        (Level::Io, _) => 0x1e_0012_0042,
        (Level::Uncached, _) => 0x1e_0014_0042,
        _ => 0x6_0008_0082,
    }
}

fn ibs(load: &Load) -> u64 {
    let snoop = if load.hitm { SNOOP_HITM } else { SNOOP_NOT_AVAILABLE };
    snoop
        | match load.level {
            Level::L1 => 0x2_0000_0142,
            Level::FillBuffer => 0x18_0000_0242,
            Level::L2 => 0x4_0000_0442,
            Level::L3 => 0x6_0000_0842,
            Level::PeerCache => 0x836_0000_8042,
            Level::RemoteCache => 0x1036_0001_0042,
            Level::LocalDram => 0x1a_0000_1042,
            Level::RemoteDram => 0x103a_0000_2042,
            Level::Pmem => 0x1c_0000_0002,
            Level::Cxl => 0x12_0000_0002,
            Level::Io => 0x14_0002_0042,
            Level::Uncached => 0x10_0004_0042,
            _ => 0x1e_0000_0022,
        }
}
