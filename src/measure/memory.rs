use super::sliding::{Reset, Slice, Sliding};
use super::units::Unit;
use crate::model::{
    Collector, Histogram, Level, MemorySample, Metric, Op, Point, Scope, Settings, Snapshot, Snoop,
    Value,
};

/// Each percentile, and the fewest samples that it is given for.
const PERCENTILES: [(u8, &str, u64); 3] = [(50, "50", 20), (90, "90", 50), (99, "99", 200)];

/// The memory samples of one unit.
#[derive(Default)]
pub struct MemoryTally {
    samples: [[[u64; Snoop::COUNT]; Level::COUNT]; Op::COUNT],
    load_latency: [Histogram; Level::COUNT],
    instruction_latency: [Histogram; Level::COUNT],
    window: Sliding<[RecentLoads; Level::COUNT]>,
}

#[derive(Default)]
struct RecentLoads {
    loads: u64,
    latency: Histogram,
    /// The samples in `latency`, whatever their weight.
    timed: u64,
}

impl Reset for [RecentLoads; Level::COUNT] {
    fn reset(&mut self) {
        for recent in self {
            (recent.loads, recent.timed) = (0, 0);
            recent.latency.clear();
        }
    }
}

impl RecentLoads {
    fn merge(&mut self, other: &Self) {
        self.loads += other.loads;
        self.timed += other.timed;
        self.latency.merge(&other.latency);
    }
}

impl MemoryTally {
    /// Whether the units of `scope` need a tally.
    pub fn is_wanted(scope: Scope, settings: &Settings) -> bool {
        Metric::measures()
            .any(|m| m.collector() == Some(Collector::Memory) && settings.carries(scope, m))
    }

    pub fn record(&mut self, slice: Slice, samples: &[MemorySample], weight: u64) {
        let window = self.window.at(slice);
        for sample in samples {
            let level = sample.level as usize;
            self.samples[sample.op as usize][level][sample.snoop as usize] += weight;
            if sample.op == Op::Store {
                continue;
            }
            let recent = &mut window[level];
            recent.loads += weight;
            if sample.load_latency > 0 {
                self.load_latency[level].record(sample.load_latency, weight);
                recent.latency.record(sample.load_latency, weight);
                recent.timed += 1;
            }
            if sample.instruction_latency > 0 {
                self.instruction_latency[level].record(sample.instruction_latency, weight);
            }
        }
    }

    pub fn report(&self, unit: &Unit, settings: &Settings, slice: Slice, snapshot: &mut Snapshot) {
        let mut add = |metric, labels: &[&'static str], value| {
            if settings.carries(unit.scope, metric) {
                snapshot.add(Some(unit.scope), metric, Point::new(&unit.subject, labels, value));
            }
        };
        for (op, levels) in Op::ALL.iter().zip(&self.samples) {
            for (level, snoops) in Level::ALL.iter().zip(levels) {
                for (snoop, &count) in Snoop::ALL.iter().zip(snoops).filter(|(_, n)| **n > 0) {
                    let labels = [op.name(), level.name(), snoop.name()];
                    add(Metric::MemorySamples, &labels, Value::Integer(count));
                }
            }
        }
        for (metric, histograms) in [
            (Metric::LoadLatency, &self.load_latency),
            (Metric::InstructionLatency, &self.instruction_latency),
        ] {
            for (&level, histogram) in Level::ALL.iter().zip(histograms) {
                if histogram.count() > 0 && settings.carries_latency(unit.scope, metric, level) {
                    add(metric, &[level.name()], Value::Histogram(Box::new(histogram.clone())));
                }
            }
        }
        let has_percentiles =
            |level| settings.carries_latency(unit.scope, Metric::LoadLatencyPercentile, level);
        self.report_window(slice, has_percentiles, add);
    }

    fn report_window(
        &self,
        slice: Slice,
        has_percentiles: impl Fn(Level) -> bool,
        mut add: impl FnMut(Metric, &[&'static str], Value),
    ) {
        let all_loads: u64 = self.window.until(slice).flatten().map(|recent| recent.loads).sum();
        let mut beyond_l1 = RecentLoads::default();
        let mut levels = Vec::new();
        for &level in Level::ALL {
            if all_loads == 0
                || self.samples[Op::Load as usize][level as usize] == [0; Snoop::COUNT]
            {
                continue;
            }
            let mut recent = RecentLoads::default();
            self.window.until(slice).for_each(|levels| recent.merge(&levels[level as usize]));
            let share = recent.loads as f64 / all_loads as f64;
            add(Metric::MemoryHitRatio, &[level.name()], Value::Float(share));
            if level != Level::L1 {
                beyond_l1.merge(&recent);
            }
            levels.extend(has_percentiles(level).then_some((level.name(), recent)));
        }
        for (level, recent) in levels.into_iter().chain([("beyond_l1", beyond_l1)]) {
            for (percent, label, fewest) in PERCENTILES {
                if let Some(cycles) =
                    recent.latency.percentile(percent).filter(|_| recent.timed >= fewest)
                {
                    add(Metric::LoadLatencyPercentile, &[level, label], Value::Float(cycles));
                }
            }
        }
    }
}
