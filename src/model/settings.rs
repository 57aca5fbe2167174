use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use super::{Collector, CpuSet, Level, Metric, Scope};

/// What to measure, after flags and the config file are merged and checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub scopes: BTreeSet<Scope>,
    /// Measures that a scope carries beyond its default ones.
    pub widened: BTreeSet<(Scope, Metric)>,
    /// `None`: each CPU's last level.
    pub cache_level: Option<u8>,
    /// `None`: all that are not isolated.
    pub cpus: Option<CpuSet>,
    pub collectors: BTreeSet<Collector>,
    pub memory: MemorySettings,
    /// The span of the ratio and percentile gauges.
    pub window: Duration,
    /// The share of each CPU's time that measuring may cost.
    pub overhead_budget: f64,
    pub paths: Paths,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemorySettings {
    pub every: Duration,
    /// Above zero and at most `every`.
    pub window: Duration,
    /// In cycles.
    pub min_latency: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths {
    pub sysfs: PathBuf,
    pub procfs: PathBuf,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            scopes: [Scope::Core, Scope::Cache, Scope::Socket].into(),
            widened: BTreeSet::new(),
            cache_level: None,
            cpus: None,
            collectors: Collector::ALL.iter().copied().collect(),
            memory: MemorySettings {
                every: Duration::from_secs(10),
                window: Duration::from_secs(1),
                min_latency: None,
            },
            window: Duration::from_secs(60),
            overhead_budget: 0.005,
            paths: Paths { sysfs: "/sys".into(), procfs: "/proc".into() },
        }
    }
}

impl Settings {
    pub fn carries(&self, scope: Scope, metric: Metric) -> bool {
        metric.is_default_in(scope) || self.widened.contains(&(scope, metric))
    }

    /// Whether `scope` has the latency measure `metric` for `level`. Device memory is rare, and
    /// would take a large host's caches over the series budget.
    pub fn carries_latency(&self, scope: Scope, metric: Metric, level: Level) -> bool {
        let is_spared = scope == Scope::Cache && matches!(level, Level::Io | Level::Uncached);
        (metric.is_default_in(scope) && !is_spared) || self.widened.contains(&(scope, metric))
    }
}
