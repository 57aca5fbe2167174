use std::collections::BTreeMap;

use serde::Deserialize;

use super::SamplerRecipe;
use crate::host::{CpuModel, Vendor};
use crate::model::{Category, Detail, Level};

/// One file of `families/`. The default is a CPU of which nothing is known.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Family {
    #[serde(skip)]
    pub name: &'static str,
    /// A family whose entries hold here too, unless this one has its own.
    pub extends: Option<String>,
    cpus: Vec<Models>,
    /// Terms in perf's syntax, under the name that perf's tables use.
    pub events: BTreeMap<String, String>,
    /// Events that need no general counter. They form one group, led by the first, that stays on.
    pub fixed: Vec<String>,
    /// Fixed events that any loop must raise.
    pub witnesses: Vec<String>,
    /// Inputs of topdown that stay at zero on some machines. In a guest, all others must count
    /// before they are believed.
    pub may_stay_zero: Vec<String>,
    /// Events whose ratio or difference matters, so that they should share a turn.
    pub together: Vec<Vec<String>>,
    /// Formulas for use in other formulas.
    pub values: BTreeMap<String, String>,
    /// Formulas that give slots.
    pub topdown: BTreeMap<Category, String>,
    pub details: BTreeMap<Detail, String>,
    pub fills: BTreeMap<Level, String>,
    pub sampler: Option<SamplerRecipe>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Models {
    vendor: Vendor,
    family: u32,
    /// First and last of each range.
    models: Vec<(u32, u32)>,
}

impl Family {
    pub(super) fn covers(&self, cpu: &CpuModel) -> bool {
        self.cpus.iter().any(|known| {
            (known.vendor, known.family) == (cpu.vendor, cpu.family)
                && known.models.iter().any(|&(first, last)| (first..=last).contains(&cpu.model))
        })
    }

    pub(super) fn inherit(&mut self, parent: Self) {
        fn under<K: Ord>(own: &mut BTreeMap<K, String>, mut inherited: BTreeMap<K, String>) {
            inherited.append(own);
            *own = inherited;
        }
        under(&mut self.events, parent.events);
        under(&mut self.values, parent.values);
        under(&mut self.topdown, parent.topdown);
        under(&mut self.details, parent.details);
        under(&mut self.fills, parent.fills);
        self.fixed.splice(0..0, parent.fixed);
        self.witnesses.splice(0..0, parent.witnesses);
        self.may_stay_zero.splice(0..0, parent.may_stay_zero);
        self.together.splice(0..0, parent.together);
        self.sampler = self.sampler.take().or(parent.sampler);
    }

    /// The formula that other formulas know as `name`.
    pub fn formula(&self, name: &str) -> Option<&String> {
        self.values
            .get(name)
            .or_else(|| self.topdown.get(&name.parse().ok()?))
            .or_else(|| self.details.get(&name.parse().ok()?))
    }
}
