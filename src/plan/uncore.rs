//! Spreads the uncore's series over its PMUs.

use std::collections::{BTreeMap, BTreeSet};

use super::Place;
use super::builder::Builder;
use crate::catalog::{CatalogError, UncoreRecipe};
use crate::host::{Cpu, Host, Layout, Pmu, Vendor};
use crate::model::{Collector, Metric, Reason, Scope};

/// Adds each series to the builder of every PMU that has a part in it. `software` tells of those
/// that no PMU has.
pub(super) fn add_series<'a>(
    software: &mut Builder<'a>,
    builders: &mut BTreeMap<&'a str, Builder<'a>>,
) -> Result<(), CatalogError> {
    let Builder { host, family, settings, .. } = *software;
    let (mut found, mut missing) = (BTreeSet::new(), BTreeSet::new());
    for recipe in &family.uncore {
        for (metric, labels, formula) in recipe.series().filter(|series| settings.sums(series.0)) {
            let has_events = |pmu: &&Pmu| {
                has_events(pmu, recipe, formula, |name| family.formula(name).is_some())
            };
            let pmus: Vec<_> = host.instances(&recipe.pmu).filter(has_events).collect();
            missing.insert(metric);
            if pmus.is_empty() || !found.insert((metric, labels.clone())) {
                continue;
            }
            for pmu in pmus {
                let new = || Builder::new(host, Place::Uncore(pmu.name.clone()), family, settings);
                let builder = builders.entry(&pmu.name).or_insert_with(new);
                builder.known_events = &recipe.events;
                builder.add_series(Collector::Uncore, metric, labels.clone(), formula)?;
            }
        }
    }
    software.answer_for(Collector::Uncore);
    missing.retain(|metric| found.iter().all(|(found, _)| found != metric));
    if !missing.is_empty() {
        let reason = match host.model.vendor {
            _ if host.pmus.iter().all(|pmu| !pmu.is_core()) => Reason::NoPmu,
            Vendor::Intel | Vendor::Amd => Reason::NoUncore,
            Vendor::Arm | Vendor::Other => Reason::UnsupportedCpu,
        };
        let names: Vec<_> =
            missing.iter().map(|metric: &Metric| metric.definition().name).collect();
        software.add_problem(Collector::Uncore, reason, format!("no PMU for {}", names.join(", ")));
    }
    Ok(())
}

fn has_events(
    pmu: &Pmu,
    recipe: &UncoreRecipe,
    formula: &str,
    is_value: impl Fn(&str) -> bool,
) -> bool {
    let mut names = formula.split_whitespace().filter(|word| word.starts_with(char::is_alphabetic));
    names.all(|name| {
        is_value(name) || recipe.events.contains_key(name) || pmu.events.contains_key(name)
    })
}

/// What one unit of the PMU counts for: the widest scope in which no two CPUs of its mask meet.
pub(super) fn span(host: &Host, pmu: &Pmu) -> Scope {
    let Some(mask) = &pmu.cpumask else { return Scope::Cpu };
    let cpus: Vec<&Cpu> = host.topology.cpus.iter().filter(|cpu| mask.contains(cpu.id)).collect();
    let mut layout = Layout::new(&host.topology, None);
    let mut is_apart = |scope: &Scope| {
        cpus.iter().map(|cpu| layout.subject(cpu, *scope)).collect::<BTreeSet<_>>().len()
            == cpus.len()
    };
    [Scope::Socket, Scope::Die, Scope::Cache, Scope::Core]
        .into_iter()
        .find(&mut is_apart)
        .unwrap_or(Scope::Cpu)
}
