//! What each CPU family can count and sample. The knowledge is in the files of `families/`.

mod family;
mod formula;
mod recipe;

pub use family::Family;
pub use formula::{Formula, Operand};
pub use recipe::{Latency, Method, SampledEvent, SamplerRecipe};

use crate::host::CpuModel;
use crate::perf::abi;

macro_rules! families {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("families/", $name, ".yaml")))),*]
    };
}

const FILES: &[(&str, &str)] =
    families!["emeraldrapids", "icelakex", "intel-server", "sapphirerapids", "zen4"];

/// The events that the kernel itself names, with their `attr.type` and `attr.config`.
const GENERIC_EVENTS: &[(&str, u32, u32)] = &[
    ("cycles", abi::PERF_TYPE_HARDWARE, abi::PERF_COUNT_HW_CPU_CYCLES),
    ("instructions", abi::PERF_TYPE_HARDWARE, abi::PERF_COUNT_HW_INSTRUCTIONS),
    ("branches", abi::PERF_TYPE_HARDWARE, abi::PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
    ("branch-misses", abi::PERF_TYPE_HARDWARE, abi::PERF_COUNT_HW_BRANCH_MISSES),
    ("context-switches", abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_CONTEXT_SWITCHES),
    ("cpu-migrations", abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_CPU_MIGRATIONS),
    ("page-faults", abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_PAGE_FAULTS),
];

#[derive(Debug, thiserror::Error)]
#[error("the built-in events of {family} are faulty: {cause}; please report this as a bug")]
pub struct CatalogError {
    pub family: String,
    pub cause: String,
}

pub fn generic_event(name: &str) -> Option<(u32, u64)> {
    let &(_, kind, config) = GENERIC_EVENTS.iter().find(|event| event.0 == name)?;
    Some((kind, config.into()))
}

pub fn families() -> impl Iterator<Item = Result<Family, CatalogError>> {
    FILES.iter().map(|(name, _)| load(name))
}

/// The family of a CPU. An unknown model gets none, never a neighbour's.
pub fn family_of(model: &CpuModel) -> Result<Option<Family>, CatalogError> {
    families().find(|family| family.as_ref().map_or(true, |f| f.covers(model))).transpose()
}

fn load(name: &'static str) -> Result<Family, CatalogError> {
    let error = |cause: String| CatalogError { family: name.into(), cause };
    let (_, text) =
        FILES.iter().find(|file| file.0 == name).ok_or_else(|| error("no file".into()))?;
    let mut family: Family = serde_saphyr::from_str(text).map_err(|e| error(e.to_string()))?;
    family.name = name;
    if let Some(parent) = &family.extends {
        let parent = FILES.iter().find(|file| file.0 == parent);
        family.inherit(load(parent.ok_or_else(|| error("no such parent".into()))?.0)?);
    }
    Ok(family)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Vendor;

    #[test]
    fn models_map_to_their_family_and_neighbours_to_none() {
        for (vendor, family, model, expected) in [
            (Vendor::Intel, 6, 0x6a, Some("icelakex")),
            (Vendor::Intel, 6, 0x6c, Some("icelakex")),
            (Vendor::Intel, 6, 0x8f, Some("sapphirerapids")),
            (Vendor::Intel, 6, 0xcf, Some("emeraldrapids")),
            (Vendor::Amd, 0x19, 0x11, Some("zen4")),
            (Vendor::Amd, 0x19, 0xa0, Some("zen4")),
            (Vendor::Intel, 6, 0x6b, None),
            (Vendor::Amd, 0x19, 0xb0, None),
            (Vendor::Amd, 6, 0x8f, None),
        ] {
            let cpu = CpuModel { vendor, family, model, ..CpuModel::default() };
            assert_eq!(family_of(&cpu).unwrap().map(|family| family.name), expected, "{cpu:?}");
        }
    }
}
