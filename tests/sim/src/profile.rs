//! What a CPU does while it runs one kind of code.

use uarch_exporter::model::{Category, Detail, Level};

use crate::{Quantity, Totals};

/// Slots that one mispredicted branch or one machine clear wastes.
pub const SLOTS_PER_FLUSH: f64 = 100.0;

/// One kind of load in a [`Profile`].
#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub level: Level,
    /// The line was modified in another core's cache.
    pub hitm: bool,
    /// In cycles. Samples spread evenly from 0.75 to 1.25 times this.
    pub latency: u32,
    /// How common it is, relative to the profile's other loads.
    pub weight: f64,
}

impl Load {
    /// A clean load with the latency that is usual for its level.
    pub fn at(level: Level, weight: f64) -> Self {
        let latency = match level {
            Level::L1 => 5,
            Level::L2 => 14,
            Level::FillBuffer => 30,
            Level::L3 => 50,
            Level::PeerCache => 280,
            Level::LocalDram => 340,
            Level::RemoteDram => 560,
            Level::RemoteCache => 640,
            _ => 900,
        };
        Self { level, hitm: false, latency, weight }
    }

    pub fn contended(level: Level, weight: f64) -> Self {
        let clean = Self::at(level, weight);
        Self { hitm: true, latency: clean.latency * 3 / 2, ..clean }
    }
}

/// One kind of code, on a CPU that it keeps fully busy.
#[derive(Clone, Debug)]
pub struct Profile {
    pub hertz: f64,
    /// Shares of the slots that this thread gets, in the order of [`Detail::ALL`].
    pub slots: [f64; Detail::COUNT],
    /// The share of slots lost to the sibling thread, on CPUs that count it.
    pub smt_contention: f64,
    pub loads: Vec<Load>,
    pub switches_per_second: f64,
    pub faults_per_second: f64,
}

impl Profile {
    pub fn all() -> Vec<Self> {
        vec![Self::compute(), Self::service(), Self::streaming(), Self::contended()]
    }

    /// Tight numeric loops that live in L1 and L2.
    pub fn compute() -> Self {
        Self {
            hertz: 3.4e9,
            slots: [0.58, 0.04, 0.02, 0.005, 0.03, 0.025, 0.08, 0.22],
            smt_contention: 0.12,
            loads: loads([960.0, 8.0, 26.0, 4.0, 0.05, 0.01, 1.0, 0.1]),
            switches_per_second: 150.0,
            faults_per_second: 40.0,
        }
    }

    /// A request handler with much code and many branches.
    pub fn service() -> Self {
        Self {
            hertz: 3.1e9,
            slots: [0.24, 0.04, 0.11, 0.01, 0.24, 0.10, 0.18, 0.08],
            smt_contention: 0.08,
            loads: loads([915.0, 20.0, 42.0, 15.0, 0.6, 0.15, 5.0, 1.0]),
            switches_per_second: 6000.0,
            faults_per_second: 900.0,
        }
    }

    /// A scan of far more data than the caches hold.
    pub fn streaming() -> Self {
        Self {
            hertz: 2.9e9,
            slots: [0.17, 0.01, 0.02, 0.005, 0.025, 0.02, 0.66, 0.09],
            smt_contention: 0.04,
            loads: loads([820.0, 80.0, 40.0, 18.0, 0.3, 0.1, 34.0, 7.0]),
            switches_per_second: 400.0,
            faults_per_second: 5000.0,
        }
    }

    /// Threads under different L3 caches that fight over the same lines.
    pub fn contended() -> Self {
        let mut loads = loads([850.0, 30.0, 36.0, 12.0, 8.0, 3.0, 5.0, 1.0]);
        loads.extend([
            Load::contended(Level::L3, 3.0),
            Load::contended(Level::PeerCache, 36.0),
            Load::contended(Level::RemoteCache, 16.0),
        ]);
        Self {
            slots: [0.11, 0.03, 0.05, 0.03, 0.09, 0.04, 0.59, 0.06],
            loads,
            switches_per_second: 14_000.0,
            ..Self::service()
        }
    }

    /// What happens in one second on a core that is `width` slots wide.
    pub(crate) fn rates(&self, width: f64, counts_smt: bool) -> Totals {
        use Quantity::*;
        let mut rates = Totals::default();
        let slots = self.hertz * width;
        (rates[Unhalted], rates[Cycles]) = (1.0, self.hertz);
        rates[SmtSlots] = if counts_smt { slots * self.smt_contention } else { 0.0 };
        for (&detail, share) in Detail::ALL.iter().zip(self.slots) {
            rates[Slots(detail)] = (slots - rates[SmtSlots]) * share;
        }
        rates[Instructions] = rates.slots(Category::Retiring) * 0.85;
        rates[Branches] = rates[Instructions] * 0.18;
        rates[BranchMisses] = rates[Slots(Detail::BranchMispredicts)] / SLOTS_PER_FLUSH;
        rates[Stores] = rates[Instructions] * 0.12;
        let per_weight = rates[Instructions] * 0.3 / self.load_weight();
        for load in &self.loads {
            rates[Loads(load.level)] += load.weight * per_weight;
        }
        rates[ContextSwitches] = self.switches_per_second;
        rates[Migrations] = self.switches_per_second / 25.0;
        rates[PageFaults] = self.faults_per_second;
        rates
    }

    pub(crate) fn load_weight(&self) -> f64 {
        self.loads.iter().map(|load| load.weight).sum()
    }
}

fn loads(weights: [f64; 8]) -> Vec<Load> {
    use Level::*;
    let levels = [L1, FillBuffer, L2, L3, PeerCache, RemoteCache, LocalDram, RemoteDram];
    levels.into_iter().zip(weights).map(|(level, weight)| Load::at(level, weight)).collect()
}
