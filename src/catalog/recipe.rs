//! How a family samples memory accesses.

use serde::Deserialize;

use crate::model::{Op, vocabulary};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SamplerRecipe {
    pub method: Method,
    pub latency: Latency,
    /// Whether the hardware gives a second latency, for the whole instruction.
    pub split_weight: bool,
    pub events: Vec<SampledEvent>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SampledEvent {
    pub terms: String,
    /// `None` if the event samples every kind of operation.
    pub op: Option<Op>,
    /// Gives a fully busy CPU about 2,000 samples a second at most.
    pub period: u64,
    /// A sysfs event that must lead this one, where the PMU has it.
    pub behind: Option<String>,
}

vocabulary! {
    pub enum Method {
        Pebs,
        Ibs,
        Spe,
    }
}

vocabulary! {
    /// What the first weight of a load spans.
    pub enum Latency {
        DispatchToCompletion,
        CacheAccess,
        L1MissToFill,
        Unknown,
    }
}
