use std::collections::BTreeSet;

use super::{Refusal, Sampler};
use crate::catalog::{self, CatalogError, Family, Formula, Operand};
use crate::host::{Cpu, Host, Pmu};
use crate::model::{Collector, CoreType, Metric, Problem, Reason, Settings};
use crate::perf::{Event, abi};

/// All that is wanted from one PMU: the software one, or that of one core type.
///
/// It never changes while the exporter runs. An event is known by its index in `events`.
#[derive(Debug, Default)]
pub struct Program {
    pub is_software: bool,
    pub core_type: Option<CoreType>,
    /// The collectors that are switched on and that this program answers for.
    pub collectors: Vec<Collector>,
    pub events: Vec<Counted>,
    /// In the order of their metrics.
    pub series: Vec<Series>,
    /// Stay on, as one group.
    pub base: Vec<usize>,
    /// Stay on, as one group that only the first can lead.
    pub fixed: Vec<usize>,
    /// The other events, in sets that should share a turn.
    pub rotating: Vec<Vec<usize>>,
    /// Events that any loop must raise.
    pub witnesses: Vec<usize>,
    /// The yardstick for comparing events of different turns.
    pub cycles: Option<usize>,
    pub sampler: Option<Sampler>,
    /// What is known to be missing before anything is opened.
    pub problems: Vec<Problem>,
}

#[derive(Debug)]
pub struct Counted {
    pub name: String,
    pub event: Result<Event, Refusal>,
}

/// One counter series of each core, cache or socket.
#[derive(Debug)]
pub struct Series {
    pub collector: Collector,
    pub metric: Metric,
    pub labels: Vec<&'static str>,
    pub formula: Formula,
    /// The events in the formula.
    pub inputs: Vec<usize>,
    /// The events without which the series is not exported.
    pub needs: BTreeSet<usize>,
}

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

/// The software program, then one for each core type.
pub fn programs(
    host: &Host,
    family: &Family,
    settings: &Settings,
) -> Result<Vec<Program>, CatalogError> {
    let (software, hardware): (Vec<_>, Vec<_>) =
        settings.collectors.iter().partition(|&&collector| collector == Collector::Software);
    let software = Program { is_software: true, collectors: software, ..Program::default() };
    let mut builders = vec![Builder { program: software, family, pmu: None }];
    for cpu in &host.topology.cpus {
        if !builders.iter().skip(1).any(|builder| builder.program.core_type == cpu.core_type) {
            let (core_type, collectors) = (cpu.core_type, hardware.clone());
            let program = Program { core_type, collectors, ..Program::default() };
            builders.push(Builder { program, family, pmu: host.core_pmu(cpu.id) });
        }
    }
    builders
        .into_iter()
        .map(|builder| builder.build(host, settings))
        .collect::<Result<_, _>>()
        .map_err(|cause| CatalogError { family: family.name.into(), cause })
}

struct Builder<'a> {
    program: Program,
    family: &'a Family,
    pmu: Option<&'a Pmu>,
}

impl Builder<'_> {
    fn build(mut self, host: &Host, settings: &Settings) -> Result<Program, String> {
        let family = self.family;
        for collector in self.program.collectors.clone() {
            match collector {
                Collector::Software | Collector::Core => {
                    let plain = if collector == Collector::Core { &CORE[..] } else { &SOFTWARE };
                    for (metric, event) in plain {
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
                    match Sampler::plan(host, self.pmu, family, &settings.memory) {
                        Ok(sampler) => self.program.sampler = Some(sampler),
                        Err((reason, detail)) => self.add_problem(collector, reason, detail),
                    }
                }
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
        self.assign_roles();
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
        for (detail, formula) in &family.details {
            let labels = vec![detail.category().name(), detail.name()];
            self.add_series(Collector::Topdown, Metric::TopdownDetailSlots, labels, formula)?;
        }
        self.program.series[first..].iter_mut().for_each(|series| series.needs.extend(&level1));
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

    fn assign_roles(&mut self) {
        let (family, program) = (self.family, &mut self.program);
        if program.is_software {
            program.base = (0..program.events.len()).collect();
            return;
        }
        program.cycles = program.index_of("cycles");
        program.base = program.indices_of(&["cycles", "instructions"]);
        program.fixed = program.indices_of(&family.fixed);
        program.witnesses = [program.base.clone(), program.indices_of(&family.witnesses)].concat();

        let mut sets: Vec<_> = family.together.iter().map(|set| program.indices_of(set)).collect();
        sets.push(program.indices_of(&["branches", "branch-misses"]));
        sets.extend((0..program.events.len()).map(|event| vec![event]));
        let mut placed: BTreeSet<_> = program.base.iter().chain(&program.fixed).copied().collect();
        sets.iter_mut().for_each(|set| set.retain(|&event| placed.insert(event)));
        sets.retain(|set| !set.is_empty());
        program.rotating = sets;
    }
}

impl Program {
    pub fn runs_on(&self, cpu: &Cpu) -> bool {
        self.is_software || self.core_type == cpu.core_type
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.events.iter().position(|event| event.name == name)
    }

    fn indices_of(&self, names: &[impl AsRef<str>]) -> Vec<usize> {
        names.iter().filter_map(|name| self.index_of(name.as_ref())).collect()
    }

    /// The attrs of a group. Events that cannot be encoded are never in one.
    pub fn attrs<'a>(&'a self, group: &'a [usize]) -> impl Iterator<Item = &'a Event> {
        group.iter().filter_map(|&event| self.events[event].event.as_ref().ok())
    }

    /// The collectors that lose a series without `event`.
    pub fn users_of(&self, event: usize) -> impl Iterator<Item = Collector> + '_ {
        self.collectors.iter().copied().filter(move |&collector| {
            self.series.iter().any(|s| s.collector == collector && s.needs.contains(&event))
        })
    }

    pub fn problem(&self, collector: Collector, reason: Reason, detail: String) -> Problem {
        Problem { collector, core_type: self.core_type, reason, detail }
    }
}
