//! Sums the uncore's series over its PMUs, for the scopes that their units fill exactly.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::counts::scaled;
use super::meter::Meter;
use crate::host::{Layout, Topology};
use crate::model::{Point, Scope, Settings, Snapshot, Subject};

/// A cache, a socket or the like.
type Area = (Scope, Arc<Subject>);

/// By the scope that one uncore unit spans.
#[derive(Default)]
pub struct Tilings(BTreeMap<Scope, Tiling>);

#[derive(Default)]
struct Tiling {
    /// By CPU: its unit, and the areas that hold all of that unit. A CPU that goes offline stays,
    /// and so do its totals.
    places: BTreeMap<u32, (Subject, Vec<Area>)>,
    /// The number of units that make up an area now.
    units: BTreeMap<Area, usize>,
}

#[derive(Default)]
struct Sum<'a> {
    total: u128,
    units: BTreeSet<&'a Subject>,
    has_gap: bool,
}

impl Tilings {
    pub fn follow(
        &mut self,
        span: Scope,
        topology: &Topology,
        layout: &mut Layout,
        settings: &Settings,
    ) {
        let (tiling, mut by_unit) = (self.0.entry(span).or_default(), BTreeMap::<_, Vec<_>>::new());
        // A unit's cache is the last one, whatever `--cache-level` is.
        let mut own_layout = Layout::new(topology, None);
        for cpu in &topology.cpus {
            by_unit.entry(own_layout.subject(cpu, span)).or_default().push(cpu);
        }
        tiling.units.clear();
        let mut split = BTreeSet::new();
        for (unit, cpus) in by_unit {
            let mut whole = Vec::new();
            for &scope in &settings.scopes {
                let area = |cpu: &&_| (scope, Arc::new(layout.subject(cpu, scope)));
                let areas: BTreeSet<Area> = cpus.iter().map(area).collect();
                if areas.len() == 1 { whole.extend(areas) } else { split.extend(areas) }
            }
            whole.iter().for_each(|area| *tiling.units.entry(area.clone()).or_default() += 1);
            for cpu in cpus {
                let place =
                    tiling.places.entry(cpu.id).or_insert_with(|| (unit.clone(), whole.clone()));
                place.0.clone_from(&unit);
            }
        }
        tiling.units.retain(|area, _| !split.contains(area));
    }

    pub fn report(&self, meters: &[Meter], settings: &Settings, snapshot: &mut Snapshot) {
        let mut sums = BTreeMap::new();
        for meter in meters {
            let Some((span, tiling)) =
                meter.program.span.and_then(|span| self.0.get_key_value(&span))
            else {
                continue;
            };
            for (index, series) in meter.program.series.iter().enumerate() {
                for part in meter.counts.parts(index) {
                    let Some((unit, areas)) = tiling.places.get(&part.cpu) else { continue };
                    for area in areas.iter().filter(|area| settings.carries(area.0, series.metric))
                    {
                        let key = (area, series.metric, &series.labels[..], *span);
                        let (sum, _) =
                            sums.entry(key).or_insert_with(|| (Sum::default(), series.scale));
                        sum.total += part.value.unwrap_or(0);
                        sum.has_gap |= part.is_missing;
                        sum.units.extend(part.is_online.then_some(unit));
                    }
                }
            }
        }
        for ((area, metric, labels, span), (sum, scale)) in sums {
            if !sum.has_gap && self.0[&span].units.get(area) == Some(&sum.units.len()) {
                snapshot.add(
                    Some(area.0),
                    metric,
                    Point::new(&area.1, labels, scaled(sum.total, scale)),
                );
            }
        }
    }
}
