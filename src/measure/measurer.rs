use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::counts::Counts;
use super::estimate::State;
use super::health;
use super::memory::MemoryTally;
use super::sliding::{Clock, Sliding};
use super::units::Units;
use crate::catalog::Family;
use crate::collect::{At, Sink};
use crate::host::{Cpu, Host, Layout};
use crate::model::{
    Collector, MemorySample, Metric, Point, Problem, Reason, Settings, Snapshot, Subject, Value,
};
use crate::perf::Delta;
use crate::plan::{Program, Schedule};

/// The collector's sink.
pub struct Measurer {
    settings: Settings,
    clock: Clock,
    layout: Layout,
    identity: Vec<(Metric, Arc<Subject>)>,
    meters: Vec<Meter>,
}

/// All that one program has measured.
struct Meter {
    program: Rc<Program>,
    units: Units,
    counts: Counts,
    /// By unit, for the scopes that carry memory measures.
    tallies: Vec<Option<Box<MemoryTally>>>,
    sampling_cpus: BTreeSet<u32>,
    /// Summed over CPUs.
    time_sampled: Sliding<Duration>,
    samples_lost: u64,
    throttles: u64,
}

impl Measurer {
    pub fn new(
        settings: &Settings,
        host: &Host,
        family: &Family,
        source: &str,
        now: Duration,
    ) -> Self {
        Self {
            settings: settings.clone(),
            clock: Clock::new(now, settings.window),
            layout: Layout::new(&host.topology, settings.cache_level),
            identity: health::identity(&host.model, family, source),
            meters: Vec::new(),
        }
    }

    pub fn snapshot(&mut self, now: Duration, problems: &[Problem]) -> Snapshot {
        let mut snapshot = Snapshot::default();
        for meter in &mut self.meters {
            meter.counts.settle(now);
            meter.report(&self.settings, self.clock, now, &mut snapshot);
            meter.report_health(self.clock, now, &mut snapshot);
        }
        problems.iter().for_each(|problem| health::add_problem(&mut snapshot, problem.clone()));
        for (metric, subject) in &self.identity {
            health::add_info(&mut snapshot, *metric, subject);
        }
        snapshot.families.sort_by_key(|family| (family.scope, family.metric));
        snapshot
    }
}

impl Meter {
    fn report(&self, settings: &Settings, clock: Clock, now: Duration, snapshot: &mut Snapshot) {
        let slice = clock.slice(now);
        self.counts.report(&self.units, settings, slice, snapshot);
        for (unit, tally) in self.units.all.iter().zip(&self.tallies) {
            let mut online = unit.cpus.iter().filter(|&&cpu| self.counts.is_online(cpu));
            // The software program has every CPU, and no core type.
            if self.program.is_software {
                let cpus = Value::Integer(online.count() as u64);
                snapshot.add(Some(unit.scope), Metric::Cpus, Point::new(&unit.subject, &[], cpus));
            } else if let Some(tally) = tally
                && online.all(|cpu| self.sampling_cpus.contains(cpu))
            {
                tally.report(unit, settings, slice, snapshot);
            }
        }
    }

    fn report_health(&self, clock: Clock, now: Duration, snapshot: &mut Snapshot) {
        let (program, slice) = (&self.program, clock.slice(now));
        let subject = health::subject(program.core_type);
        let add = |snapshot: &mut Snapshot, metric, labels: &[&'static str], value| {
            snapshot.add(None, metric, Point::new(&subject, labels, value));
        };
        for &collector in &program.collectors {
            let (is_up, coverage) = match collector {
                Collector::Memory => {
                    (!self.sampling_cpus.is_empty(), self.sampling_coverage(clock, now))
                }
                _ => (
                    self.counts.has(collector, State::Live),
                    self.counts.coverage(collector, slice),
                ),
            };
            add(snapshot, Metric::CollectorUp, &[collector.name()], Value::Integer(is_up.into()));
            if let Some(coverage) = coverage.filter(|_| is_up) {
                add(
                    snapshot,
                    Metric::Coverage,
                    &[collector.name()],
                    Value::Float(coverage.min(1.0)),
                );
            }
            if self.counts.has(collector, State::Waiting) {
                let detail = "an event has not been measured yet".into();
                health::add_problem(
                    snapshot,
                    program.problem(collector, Reason::WarmingUp, detail),
                );
            }
        }
        if let Some(sampler) = program.sampler.as_ref().filter(|_| !self.sampling_cpus.is_empty()) {
            add(snapshot, Metric::SamplesLost, &[], Value::Integer(self.samples_lost));
            add(snapshot, Metric::SamplerThrottles, &[], Value::Integer(self.throttles));
            let info = health::sampler(
                program.core_type,
                sampler.method,
                Some(sampler.latency),
                sampler.min_latency,
            );
            health::add_info(snapshot, Metric::SamplerInfo, &info);
        }
    }

    fn sampling_coverage(&self, clock: Clock, now: Duration) -> Option<f64> {
        let sampled: Duration = self.time_sampled.until(clock.slice(now)).sum();
        let passed = clock.span(now).as_secs_f64() * self.sampling_cpus.len() as f64;
        (!sampled.is_zero() && passed > 0.0).then(|| sampled.as_secs_f64() / passed)
    }
}

impl Sink for Measurer {
    fn program_added(&mut self, program: &Rc<Program>) {
        self.meters.push(Meter {
            program: Rc::clone(program),
            units: Units::default(),
            counts: Counts::new(program),
            tallies: Vec::new(),
            sampling_cpus: BTreeSet::new(),
            time_sampled: Sliding::default(),
            samples_lost: 0,
            throttles: 0,
        });
    }

    fn cpu_joined(&mut self, at: At, cpu: &Cpu) {
        let meter = &mut self.meters[at.program];
        meter.units.add(cpu, meter.program.core_type, &mut self.layout, &self.settings);
        for unit in &meter.units.all[meter.tallies.len()..] {
            let is_wanted = meter.program.sampler.is_some()
                && MemoryTally::is_wanted(unit.scope, &self.settings);
            meter.tallies.push(is_wanted.then(Box::default));
        }
        meter.counts.join(at);
    }

    fn cpu_left(&mut self, at: At) {
        self.sampling(at, false);
        self.meters[at.program].counts.leave(at);
    }

    fn scheduled(&mut self, at: At, schedule: &Schedule) {
        self.meters[at.program].counts.schedule(at, schedule);
    }

    fn turn_started(&mut self, at: At, events: &[usize]) {
        self.meters[at.program].counts.start_turn(at, events);
    }

    fn counted(&mut self, at: At, events: &[usize], delta: Delta) {
        self.meters[at.program].counts.count(at, self.clock.slice(at.now), events, delta);
    }

    fn starved(&mut self, at: At, events: &[usize]) {
        self.meters[at.program].counts.starve(at, self.clock.slice(at.now), events);
    }

    fn sampling(&mut self, at: At, works: bool) {
        let cpus = &mut self.meters[at.program].sampling_cpus;
        if works {
            cpus.insert(at.cpu);
        } else {
            cpus.remove(&at.cpu);
        }
    }

    fn sampled(&mut self, at: At, samples: &[MemorySample], weight: u64) {
        let meter = &mut self.meters[at.program];
        for &unit in meter.units.of_cpu(at.cpu) {
            if let Some(tally) = &mut meter.tallies[unit] {
                tally.record(self.clock.slice(at.now), samples, weight);
            }
        }
    }

    fn samples_dropped(&mut self, at: At, lost: u64, throttles: u64) {
        let meter = &mut self.meters[at.program];
        meter.samples_lost = meter.samples_lost.saturating_add(lost);
        meter.throttles += throttles;
    }

    fn sampled_for(&mut self, at: At, time: Duration) {
        *self.meters[at.program].time_sampled.at(self.clock.slice(at.now)) += time;
    }
}
