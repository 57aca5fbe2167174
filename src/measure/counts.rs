use std::rc::Rc;
use std::time::Duration;

use super::estimate::{Estimate, State};
use super::shares::{self, Shares};
use super::sliding::{Fraction, Slice, Sliding};
use super::units::{Unit, Units};
use crate::collect::At;
use crate::model::{Collector, Metric, Point, Settings, Snapshot, Value};
use crate::perf::Delta;
use crate::plan::{Program, Schedule};

/// The counter series of one program. They are kept per CPU and summed when reported, so finer
/// scopes add up to coarser ones exactly.
pub struct Counts {
    program: Rc<Program>,
    /// By CPU number.
    ledgers: Vec<Option<Ledger>>,
    /// Time measured over time passed, by event.
    coverage: Sliding<Vec<Fraction>>,
    /// The doubted events that have not counted yet.
    silent: Vec<usize>,
}

struct Ledger {
    is_online: bool,
    estimates: Vec<Estimate>,
    totals: Vec<Total>,
    shares: Shares,
}

/// One series on one CPU.
struct Total {
    /// `None` until its formula first gave a result.
    value: Option<u64>,
    /// The totals of its inputs that `value` accounts for.
    seen: Vec<u64>,
    /// The worst state of the events that it needs.
    state: State,
}

impl Counts {
    pub fn new(program: &Rc<Program>) -> Self {
        let (program, silent) = (Rc::clone(program), program.doubted.clone());
        Self { program, ledgers: Vec::new(), coverage: Sliding::default(), silent }
    }

    pub fn join(&mut self, at: At) {
        self.ledgers.resize_with(self.ledgers.len().max(at.cpu as usize + 1), || None);
        match &mut self.ledgers[at.cpu as usize] {
            Some(ledger) => {
                ledger.is_online = true;
                ledger.estimates.iter_mut().for_each(|estimate| estimate.resume(at.now));
            }
            new => *new = Some(Ledger::new(&self.program)),
        }
    }

    pub fn leave(&mut self, at: At) {
        if let Some(ledger) = ledger_of(&mut self.ledgers, at) {
            ledger.is_online = false;
        }
    }

    pub fn schedule(&mut self, at: At, schedule: &Schedule) {
        let Some(ledger) = ledger_of(&mut self.ledgers, at) else { return };
        for (event, estimate) in ledger.estimates.iter_mut().enumerate() {
            let is_in = |groups: &[Vec<usize>]| groups.iter().any(|group| group.contains(&event));
            let rotates = is_in(&schedule.turns);
            estimate.schedule(at.now, (rotates || is_in(&schedule.always)).then_some(rotates));
            ledger.shares.span_starts(event);
        }
    }

    pub fn start_turn(&mut self, at: At, events: &[usize]) {
        let Some(ledger) = ledger_of(&mut self.ledgers, at) else { return };
        events.iter().for_each(|&event| ledger.shares.span_starts(event));
    }

    pub fn count(&mut self, at: At, slice: Slice, events: &[usize], delta: Delta) {
        let Some(ledger) = ledger_of(&mut self.ledgers, at) else { return };
        for (&event, &count) in events.iter().zip(delta.counts) {
            if Some(event) == self.program.cycles {
                ledger.shares.count_cycles(count, delta);
            }
            self.silent.retain(|&silent| silent != event || count == 0);
            ledger.shares.count(slice, event, count, delta);
            self.coverage.add(slice, event, ledger.estimates[event].count(at.now, count, delta));
        }
    }

    pub fn starve(&mut self, at: At, slice: Slice, events: &[usize]) {
        let Some(ledger) = ledger_of(&mut self.ledgers, at) else { return };
        for &event in events {
            self.coverage.add(slice, event, ledger.estimates[event].starve(at.now));
        }
    }

    /// Runs the formulas over all that was counted since the last time.
    pub fn settle(&mut self, now: Duration) {
        let mut rises = vec![0.0; self.program.events.len()];
        for ledger in self.ledgers.iter_mut().flatten() {
            ledger.settle(&self.program, &self.silent, now, &mut rises);
        }
    }

    fn ledgers<'a>(&'a self, unit: &'a Unit) -> impl Iterator<Item = &'a Ledger> {
        unit.cpus.iter().filter_map(|&cpu| self.ledgers.get(cpu as usize)?.as_ref())
    }

    pub fn is_online(&self, cpu: u32) -> bool {
        matches!(self.ledgers.get(cpu as usize), Some(Some(ledger)) if ledger.is_online)
    }

    /// `None` if one of the unit's online CPUs lacks the series: a sum over the others is wrong.
    fn total(&self, unit: &Unit, series: usize) -> Option<u64> {
        let mut sum = None;
        for ledger in self.ledgers(unit) {
            let total = &ledger.totals[series];
            if ledger.is_online && total.state != State::Live {
                return None;
            }
            if let Some(value) = total.value {
                sum = Some(value.saturating_add(sum.unwrap_or(0)));
            }
        }
        sum
    }

    pub fn report(
        &self,
        units: &Units,
        settings: &Settings,
        slice: Slice,
        snapshot: &mut Snapshot,
    ) {
        let columns = Shares::columns(&self.program);
        let topdown = self.program.series.iter().position(|s| s.metric == Metric::TopdownSlots);
        for unit in &units.all {
            let mut add = |metric, labels: &[&'static str], value| {
                snapshot.add(Some(unit.scope), metric, Point::new(&unit.subject, labels, value));
            };
            for (index, series) in self.program.series.iter().enumerate() {
                if settings.carries(unit.scope, series.metric)
                    && let Some(total) = self.total(unit, index)
                {
                    add(series.metric, &series.labels, Value::Integer(total));
                }
            }
            if topdown.is_some_and(|series| self.total(unit, series).is_some()) {
                let mut sums = vec![Fraction::default(); columns.len()];
                self.ledgers(unit).for_each(|ledger| ledger.shares.sum_into(slice, &mut sums));
                for (series, share) in
                    shares::categories(&self.program, &columns, &sums).unwrap_or_default()
                {
                    add(Metric::TopdownRatio, &series.labels, Value::Float(share));
                }
            }
        }
    }

    pub fn online_cpus(&self) -> usize {
        self.ledgers.iter().flatten().filter(|ledger| ledger.is_online).count()
    }

    /// Whether every online CPU counts `event`.
    pub fn is_live_everywhere(&self, event: usize) -> bool {
        self.has_run_everywhere(event) && !self.silent.contains(&event)
    }

    /// The events that have had their chance on every CPU, and counted nothing.
    pub fn silent_events(&self) -> Vec<usize> {
        self.silent.iter().copied().filter(|&event| self.has_run_everywhere(event)).collect()
    }

    fn has_run_everywhere(&self, event: usize) -> bool {
        let mut online = self.ledgers.iter().flatten().filter(|ledger| ledger.is_online);
        online.all(|ledger| ledger.estimates[event].state == State::Live)
    }

    /// Whether a series of `collector` is in `state` on some online CPU.
    pub fn has(&self, collector: Collector, state: State) -> bool {
        self.ledgers.iter().flatten().filter(|ledger| ledger.is_online).any(|ledger| {
            let mut totals = ledger.totals.iter().zip(&self.program.series);
            totals.any(|(total, series)| series.collector == collector && total.state == state)
        })
    }

    /// The share of the time in which the collector's least-measured event was measured.
    pub fn coverage(&self, collector: Collector, slice: Slice) -> Option<f64> {
        let mut sums = vec![Fraction::default(); self.program.events.len()];
        self.coverage.sum_into(slice, &mut sums);
        let series = self.program.series.iter().filter(|series| series.collector == collector);
        series.flat_map(|s| &s.inputs).filter_map(|&event| sums[event].value()).reduce(f64::min)
    }
}

fn ledger_of(ledgers: &mut [Option<Ledger>], at: At) -> Option<&mut Ledger> {
    ledgers.get_mut(at.cpu as usize)?.as_mut()
}

impl Ledger {
    fn new(program: &Program) -> Self {
        let total = |inputs| Total { value: None, seen: vec![0; inputs], state: State::Absent };
        Self {
            is_online: true,
            estimates: vec![Estimate::default(); program.events.len()],
            totals: program.series.iter().map(|series| total(series.inputs.len())).collect(),
            shares: Shares::new(program),
        }
    }

    fn settle(&mut self, program: &Program, silent: &[usize], now: Duration, rises: &mut [f64]) {
        if self.is_online {
            self.estimates.iter_mut().for_each(|estimate| estimate.catch_up(now));
        }
        for (total, series) in self.totals.iter_mut().zip(&program.series) {
            let best = |event| if silent.contains(event) { State::Silent } else { State::Live };
            let states = series.needs.iter().map(|e| self.estimates[*e].state.min(best(e)));
            total.state = states.min().unwrap_or(State::Absent);
            if total.state != State::Live {
                continue;
            }
            for (&event, &seen) in series.inputs.iter().zip(&total.seen) {
                rises[event] = self.estimates[event].total.wrapping_sub(seen) as f64;
            }
            // Without a result the counts stay for the next time.
            let Some(rise) = series.formula.evaluate(rises) else { continue };
            total.value = Some(total.value.unwrap_or(0).saturating_add(rise.round() as u64));
            for (&event, seen) in series.inputs.iter().zip(&mut total.seen) {
                *seen = self.estimates[event].total;
            }
        }
    }
}
