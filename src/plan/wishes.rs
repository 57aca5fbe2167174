//! Makes the programs from the host, the catalog and the settings.

use std::collections::BTreeMap;

use super::builder::Builder;
use super::custom::{CustomGroup, EventError, custom_groups};
use super::{Place, Program, uncore};
use crate::catalog::{Catalog, CatalogError, Family};
use crate::host::{Host, core_type_of_pmu};
use crate::model::{Collector, CoreType, Metric, Reason, Settings};
use crate::perf::TapPlan;

/// How cgroups can be told apart on a host, or why not.
pub type TapChoice = Result<TapPlan, (Reason, String)>;

/// For each kind of core that has a PMU, online or not; the largest first.
pub type Families = BTreeMap<Option<CoreType>, Family>;

/// All that is to be measured, in this host's terms. It outlasts hotplug.
pub struct Wishes {
    families: Families,
    /// It gives the CPU its name, and describes the uncore.
    first: Family,
    custom: Vec<CustomGroup>,
}

impl Wishes {
    pub fn new(host: &Host, catalog: &Catalog, settings: &Settings) -> Result<Self, EventError> {
        let of_pmus = host.pmus.iter().filter_map(|pmu| core_type_of_pmu(&pmu.name)).map(Some);
        let of_cpus = host.topology.cpus.iter().map(|cpu| cpu.core_type);
        let mut families = Families::new();
        for core_type in of_cpus.chain(of_pmus) {
            families.entry(core_type).or_insert_with(|| catalog.for_host(host, core_type));
        }
        let custom = custom_groups(host, catalog, &families, settings)?;
        let first = families.values().next().cloned().unwrap_or_default();
        Ok(Self { families, first, custom })
    }

    pub fn family(&self) -> &Family {
        &self.first
    }

    /// The software program, one for each core type, and one for each uncore PMU. `tap` is `None`
    /// if cgroups are not wanted.
    pub fn programs(
        &self,
        host: &Host,
        settings: &Settings,
        tap: Option<&TapChoice>,
    ) -> Result<Vec<Program>, CatalogError> {
        let first = &self.first;
        let mut collectors = settings.collectors.clone();
        collectors.retain(|&collector| has_use(collector, settings));
        let new = |place, family| Builder::new(host, place, family, settings);

        let (mut software, mut uncore) = (new(Place::Software, first), BTreeMap::new());
        if collectors.remove(&Collector::Software) {
            software.add_collector(Collector::Software, None)?;
        }
        if collectors.remove(&Collector::Uncore) {
            uncore::add_series(&mut software, &mut uncore)?;
        }
        let mut builders = vec![software];
        for (&core_type, family) in &self.families {
            let mut core = new(Place::Core(core_type), family);
            collectors.iter().try_for_each(|&collector| core.add_collector(collector, tap))?;
            builders.push(core);
        }
        builders.extend(uncore.into_values());
        builders.iter_mut().for_each(Builder::assign_roles);

        for group in &self.custom {
            if builders.iter().all(|builder| builder.program.place != group.place) {
                builders.push(new(group.place.clone(), first));
            }
            let here = builders.iter_mut().filter(|builder| builder.program.place == group.place);
            here.for_each(|builder| builder.add_custom(group));
        }
        Ok(builders.into_iter().map(Builder::finish).collect())
    }
}

fn has_use(collector: Collector, settings: &Settings) -> bool {
    // The cgroups' own events stand in for these two.
    let serves_cgroups = !matches!(collector, Collector::Software | Collector::Core);
    let mut measures = Metric::measures().filter(|metric| metric.collector() == Some(collector));
    measures.any(|metric| settings.sums(metric) || (serves_cgroups && settings.attributes(metric)))
}
