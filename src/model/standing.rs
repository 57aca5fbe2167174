//! The health of each collector, for a person.

use std::collections::BTreeMap;

use super::{Collector, CoreType, Metric, Point, Problem, Reason, Snapshot};

pub struct Standing<'a> {
    pub collector: Collector,
    pub core_type: Option<CoreType>,
    pub is_up: bool,
    pub coverage: Option<f64>,
    pub problems: Vec<&'a Problem>,
}

fn name(collector: Collector, core_type: Option<CoreType>) -> String {
    core_type.map_or(collector.to_string(), |core_type| format!("{collector} on {core_type} cores"))
}

impl Standing<'_> {
    pub fn name(&self) -> String {
        name(self.collector, self.core_type)
    }
}

impl Problem {
    /// Of the collector that has it.
    pub fn name(&self) -> String {
        name(self.collector, self.core_type)
    }
}

impl Snapshot {
    pub fn standings(&self) -> Vec<Standing<'_>> {
        let key = |point: &Point| {
            let core_type = point.subject.label("core_type").and_then(|name| name.parse().ok());
            Some((point.own[0].parse::<Collector>().ok()?, core_type))
        };
        let values = |metric| -> BTreeMap<_, _> {
            self.points(None, metric)
                .iter()
                .filter_map(|p| Some((key(p)?, p.value.as_f64())))
                .collect()
        };
        let (mut ups, coverages) = (values(Metric::CollectorUp), values(Metric::Coverage));
        self.problems
            .iter()
            .for_each(|problem| _ = ups.entry((problem.collector, problem.core_type)).or_default());
        let standing = |(of @ (collector, core_type), up)| Standing {
            collector,
            core_type,
            is_up: up == 1.0,
            coverage: coverages.get(&of).copied(),
            problems: self.problems.iter().filter(|p| (p.collector, p.core_type) == of).collect(),
        };
        ups.into_iter().map(standing).collect()
    }

    pub fn problems_by_reason(&self) -> BTreeMap<Reason, Vec<&Problem>> {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        self.problems
            .iter()
            .for_each(|problem| by_reason.entry(problem.reason).or_default().push(problem));
        by_reason.values_mut().for_each(|problems| problems.sort());
        by_reason
    }
}
