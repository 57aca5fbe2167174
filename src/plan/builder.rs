//! Makes the programs from the host, its family's catalog and the settings.

use std::collections::BTreeSet;

use super::{Counted, Program, Refusal, Sampler, Series};
use crate::catalog::{self, CatalogError, Family, Formula, Operand};
use crate::host::{Host, Pmu};
use crate::model::{Collector, Metric, Reason, Settings};
use crate::perf::{Event, TapPlan, abi};

const SOFTWARE: [(Metric, &str); 3] = [
    (Metric::ContextSwitches, "context-switches"),
    (Metric::CpuMigrations, "cpu-migrations"),
    (Metric::PageFaults, "page-faults"),
];

const CORE: [(Metric, &str); 4] = [
    (Metric::Cycles, "cycles"),
    (Metric::Instructions, "instructions"),
    (Metric::Branches, "branches"),
    (Metric::BranchMisses, "branch-misses"),
];

/// How cgroups can be told apart on a host, or why not.
pub type TapChoice = Result<TapPlan, (Reason, String)>;

/// The software program, then one for each core type. `tap` is `None` if cgroups are not wanted.
pub fn programs(
    host: &Host,
    family: &Family,
    settings: &Settings,
    tap: Option<&TapChoice>,
) -> Result<Vec<Program>, CatalogError> {
    let has_use = |&collector: &Collector| {
        let mut measures =
            Metric::measures().filter(|metric| metric.collector() == Some(collector));
        // The cgroups' own events stand in for these two.
        let serves_cgroups = !matches!(collector, Collector::Software | Collector::Core);
        measures
            .any(|metric| settings.sums(metric) || (serves_cgroups && settings.attributes(metric)))
    };
    let (software, hardware): (Vec<_>, Vec<_>) = settings
        .collectors
        .iter()
        .copied()
        .filter(has_use)
        .partition(|&collector| collector == Collector::Software);
    let software = Program { is_software: true, collectors: software, ..Program::default() };
    let mut builders = vec![Builder { program: software, family, settings, pmu: None }];
    for cpu in &host.topology.cpus {
        if !builders.iter().skip(1).any(|builder| builder.program.core_type == cpu.core_type) {
            let (core_type, collectors) = (cpu.core_type, hardware.clone());
            let program = Program { core_type, collectors, ..Program::default() };
            builders.push(Builder { program, family, settings, pmu: host.core_pmu(cpu.id) });
        }
    }
    builders
        .into_iter()
        .map(|builder| builder.build(host, tap))
        .collect::<Result<_, _>>()
        .map_err(|cause| CatalogError { family: family.name.into(), cause })
}

struct Builder<'a> {
    program: Program,
    family: &'a Family,
    settings: &'a Settings,
    pmu: Option<&'a Pmu>,
}

impl Builder<'_> {
    fn build(mut self, host: &Host, tap: Option<&TapChoice>) -> Result<Program, String> {
        let (family, settings) = (self.family, self.settings);
        for collector in self.program.collectors.clone() {
            match collector {
                Collector::Software | Collector::Core => {
                    let plain = if collector == Collector::Core { &CORE[..] } else { &SOFTWARE };
                    for (metric, event) in plain.iter().filter(|(metric, _)| settings.sums(*metric))
                    {
                        self.add_series(collector, *metric, vec![], event)?;
                    }
                }
                Collector::Topdown if !family.topdown.is_empty() => self.add_topdown()?,
                Collector::Fills if !family.fills.is_empty() => {
                    for (level, formula) in &family.fills {
                        let labels = vec![level.name()];
                        self.add_series(collector, Metric::DemandFills, labels, formula)?;
                    }
                }
                Collector::Memory if family.sampler.is_some() => {
                    match Sampler::plan(
                        host,
                        self.pmu,
                        family,
                        &settings.memory,
                        matches!(tap, Some(Ok(_))),
                    ) {
                        Ok(sampler) => self.program.sampler = Some(sampler),
                        Err((reason, detail)) => self.add_problem(collector, reason, detail),
                    }
                }
                Collector::Cgroups => match tap.cloned() {
                    Some(Ok(tap)) => self.add_cgroups(tap)?,
                    Some(Err((reason, detail))) => self.add_problem(collector, reason, detail),
                    None => {}
                },
                _ if self.pmu.is_none() => {
                    self.add_problem(collector, Reason::NoPmu, "sysfs lists no core PMU".into());
                }
                _ => {
                    let cpu = &host.model;
                    let detail =
                        format!("{} family {:#x} model {:#x}", cpu.vendor, cpu.family, cpu.model);
                    self.add_problem(collector, Reason::UnsupportedCpu, detail);
                }
            }
        }
        self.assign_roles(host);
        Ok(self.program)
    }

    fn add_topdown(&mut self) -> Result<(), String> {
        let (family, first) = (self.family, self.program.series.len());
        for (category, formula) in &family.topdown {
            let labels = vec![category.name()];
            self.add_series(Collector::Topdown, Metric::TopdownSlots, labels, formula)?;
        }
        // Shares of a whole are wrong when one of its parts is missing.
        let mut level1 = BTreeSet::from([self.event("cycles")?]);
        level1.extend(self.program.series[first..].iter().flat_map(|series| &series.inputs));
        let has_details = self.settings.sums(Metric::TopdownDetailSlots);
        for (detail, formula) in family.details.iter().filter(|_| has_details) {
            let labels = vec![detail.category().name(), detail.name()];
            self.add_series(Collector::Topdown, Metric::TopdownDetailSlots, labels, formula)?;
        }
        self.program.series[first..].iter_mut().for_each(|series| series.needs.extend(&level1));
        Ok(())
    }

    /// A sample reports only its own group, so the software events are counted here once more.
    fn add_cgroups(&mut self, tap: TapPlan) -> Result<(), String> {
        for &(metric, name) in CORE[..2].iter().chain(&SOFTWARE) {
            let event = self.event(name)?;
            self.program.attributed.push((metric, event));
        }
        let program = &mut self.program;
        let with_topdown = self.settings.attributes(Metric::TopdownSlots)
            || self.settings.attributes(Metric::TopdownRatio);
        let topdown = program.level1().filter(|_| with_topdown).flat_map(|series| &series.inputs);
        program.tapped =
            program.attributed.iter().map(|(_, event)| event).chain(topdown).copied().collect();
        program.tap = Some(tap);
        Ok(())
    }

    fn add_series(
        &mut self,
        collector: Collector,
        metric: Metric,
        labels: Vec<&'static str>,
        formula: &str,
    ) -> Result<(), String> {
        let formula = self.parse(formula)?;
        let needs = formula.events();
        let inputs = needs.iter().copied().collect();
        self.program.series.push(Series { collector, metric, labels, formula, inputs, needs });
        Ok(())
    }

    fn add_problem(&mut self, collector: Collector, reason: Reason, detail: String) {
        self.program.problems.push(self.program.problem(collector, reason, detail));
    }

    fn parse(&mut self, formula: &str) -> Result<Formula, String> {
        Formula::parse(formula, |name| match self.family.formula(name) {
            Some(inner) => self.parse(inner).map(Operand::Formula),
            None => self.event(name).map(Operand::Event),
        })
    }

    fn event(&mut self, name: &str) -> Result<usize, String> {
        if let Some(known) = self.program.index_of(name) {
            return Ok(known);
        }
        let event = match (catalog::generic_event(name), self.family.events.get(name), self.pmu) {
            (Some((kind @ abi::PERF_TYPE_HARDWARE, config)), _, Some(pmu))
                if self.program.core_type.is_some() =>
            {
                Ok(Event::counting(kind, config | u64::from(pmu.kind) << abi::PERF_PMU_TYPE_SHIFT))
            }
            (Some((kind, config)), ..) => Ok(Event::counting(kind, config)),
            (None, Some(terms), Some(pmu)) => match pmu.encode(terms) {
                Ok(config) => Ok(Event { kind: pmu.kind, config, sampling: None }),
                Err(error) => Err(Refusal::Known(Reason::UnsupportedEvent, error.to_string())),
            },
            (None, Some(_), None) => {
                Err(Refusal::Known(Reason::NoPmu, "sysfs lists no core PMU".into()))
            }
            (None, None, _) => return Err(format!("no event is named {name}")),
        };
        self.program.events.push(Counted { name: name.into(), event });
        Ok(self.program.events.len() - 1)
    }

    fn assign_roles(&mut self, host: &Host) {
        let (family, program) = (self.family, &mut self.program);
        if program.is_software {
            program.base = (0..program.events.len()).collect();
            return;
        }
        program.cycles = program.index_of("cycles");
        program.base = program.indices_of(&["cycles", "instructions"]);
        program.fixed = program.indices_of(&family.fixed);
        program.witnesses = [program.base.clone(), program.indices_of(&family.witnesses)].concat();
        program.base.extend(program.indices_of(&SOFTWARE.map(|(_, name)| name)));

        let mut sets: Vec<_> = family.together.iter().map(|set| program.indices_of(set)).collect();
        sets.push(program.indices_of(&["branches", "branch-misses"]));
        sets.extend((0..program.events.len()).map(|event| vec![event]));
        let mut placed: BTreeSet<_> = program.base.iter().chain(&program.fixed).copied().collect();
        sets.iter_mut().for_each(|set| set.retain(|&event| placed.insert(event)));
        sets.retain(|set| !set.is_empty());
        let believed = program.indices_of(&family.may_stay_zero);
        let doubted =
            sets.iter().flatten().filter(|e| host.model.is_guest && !believed.contains(e));
        program.doubted = doubted.copied().collect();
        program.rotating = sets;
    }
}
