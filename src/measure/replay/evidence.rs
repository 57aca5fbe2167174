use crate::catalog::{Family, Latency, Method};
use crate::host::Vendor;
use crate::model::{Level, MemorySample, Op};
use crate::perf::abi;
use crate::perf::file::RecordedEvent;

/// What the samples of one core type reveal of their sampler.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    /// The lowest threshold among its loads.
    pub min_latency: Option<u16>,
    latency: Option<Latency>,
    pub has_ambiguous_level: bool,
}

impl Evidence {
    #[inline]
    pub fn add(&mut self, event: &RecordedEvent, sample: &MemorySample) {
        if sample.op == Op::Store {
            return;
        }
        self.min_latency = Some(self.min_latency.unwrap_or(u16::MAX).min(event.min_latency));
        self.has_ambiguous_level |= sample.level == Level::L3OrPeer;
        // Intel cores that give a second latency leave the waiting out of the first.
        if sample.instruction_latency > 0 {
            self.latency = Some(Latency::CacheAccess);
        } else if sample.load_latency > 0 && event.layout.has(abi::PERF_SAMPLE_WEIGHT_STRUCT) {
            self.latency.get_or_insert(Latency::DispatchToCompletion);
        }
    }

    pub fn method(&self, vendor: Vendor, family: &Family) -> Option<(Method, Option<Latency>)> {
        match (&family.sampler, vendor) {
            (Some(recipe), _) => Some((recipe.method, Some(recipe.latency))),
            (None, Vendor::Intel) => Some((Method::Pebs, self.latency)),
            (None, Vendor::Amd) => Some((Method::Ibs, Some(Latency::L1MissToFill))),
            (None, Vendor::Arm) => Some((Method::Spe, Some(Latency::DispatchToCompletion))),
            (None, Vendor::Other) => None,
        }
    }
}
