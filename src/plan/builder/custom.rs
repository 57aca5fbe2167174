//! Fits the events of `--event` in among the catalog's.

use super::Builder;
use crate::catalog::{Formula, Operand};
use crate::model::{Collector, Metric, Reason};
use crate::perf::Event;
use crate::plan::custom::{CustomEvent, CustomGroup};
use crate::plan::{Place, Refusal, Series};

impl Builder<'_> {
    pub(in crate::plan) fn add_custom(&mut self, group: &CustomGroup) {
        self.answer_for(Collector::Events);
        let mut together = Vec::new();
        for CustomEvent { labels, scale, event } in &group.members {
            let name = labels[0];
            // One that is counted anyway needs no second counter, unless it must share a group's span.
            let known = self.program.events.iter().position(|known| known.event == *event);
            let known =
                known.filter(|known| self.program.strict.iter().all(|set| !set.contains(known)));
            let slots = event.as_ref().ok().and_then(|event| self.slots_for(event));
            let (index, leader) = match (event, slots, known) {
                (Ok(event), Some(slots), _) => self.add_fixed(name, event, slots),
                (Ok(event), _, Some(known)) if group.members.len() == 1 => {
                    self.log(name, event);
                    (known, None)
                }
                _ => {
                    together.push(self.push(name, event.clone()));
                    (self.program.events.len() - 1, None)
                }
            };
            let formula = Formula::scaled(Operand::Event(index), 1.0);
            let mut series =
                Series::new(Collector::Events, Metric::Events, labels.to_vec(), formula, *scale);
            series.needs.extend(leader);
            self.program.series.push(series);
        }
        let program = &mut self.program;
        if program.place == Place::Software {
            return program.base.extend(together);
        }
        if group.is_strict && together.len() > 1 {
            program.strict.push(together.clone());
        }
        program.rotating.extend(Some(together).filter(|set| !set.is_empty()));
    }

    /// The `slots` event that must lead `event`, if it is that or one of its metrics.
    fn slots_for(&self, event: &Event) -> Option<Event> {
        let pmu = self.pmu.filter(|pmu| pmu.kind == event.kind)?;
        let config = pmu.events.get("slots").and_then(|terms| pmu.encode(terms).ok())?;
        let is_metric = event.config[0] & !0x700 == 0x8000;
        (is_metric || event.config == config).then(|| Event { config, ..event.clone() })
    }

    /// There is one slots counter, so all who want it share one group that stays on, whatever
    /// becomes of their other events. Returns the event and its leader.
    fn add_fixed(&mut self, name: &str, event: &Event, slots: Event) -> (usize, Option<usize>) {
        if self.program.fixed.is_empty() {
            let leader = self.push("slots", Ok(slots.clone()));
            self.program.fixed.push(leader);
        }
        let (fixed, events) = (&self.program.fixed, &self.program.events);
        let is = |index: usize, event: &Event| events[index].event.as_ref() == Ok(event);
        let (leader, known) = (fixed[0], fixed.iter().copied().find(|&index| is(index, event)));
        if !is(leader, &slots) {
            self.log(name, event);
            let detail = format!(
                "{name} needs the one slots counter, which counts with other modifiers for the \
                 collector topdown or an earlier event"
            );
            let refused = self.push(name, Err(Refusal::Known(Reason::CountersBusy, detail)));
            self.program.rotating.push(vec![refused]);
            return (refused, None);
        }
        let index = known.inspect(|_| self.log(name, event)).unwrap_or_else(|| {
            let index = self.push(name, Ok(event.clone()));
            self.program.fixed.push(index);
            index
        });
        (index, Some(leader))
    }
}
