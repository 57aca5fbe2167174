use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use super::{Collector, CpuSet, EventGroup, Level, Metric, Scope};

/// What to measure, after flags and the config file are merged and checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The scopes that sum over CPUs. `cgroup` comes with its collector.
    pub scopes: BTreeSet<Scope>,
    /// Measures that a scope carries beyond its default ones.
    pub widened: BTreeSet<(Scope, Metric)>,
    /// `None`: each CPU's last level.
    pub cache_level: Option<u8>,
    /// `None`: all that are not isolated.
    pub cpus: Option<CpuSet>,
    /// Never `Events`, which runs if there are any.
    pub collectors: BTreeSet<Collector>,
    pub events: Vec<EventGroup>,
    pub memory: MemorySettings,
    pub cgroups: CgroupSettings,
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
    /// Samples also say who touched which address. Only `mem` asks for that, and no flag does.
    pub with_addresses: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CgroupSettings {
    /// Patterns; with none, all cgroups are exported.
    pub only: Vec<String>,
    /// The most cgroups that get series of their own.
    pub max: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths {
    pub sysfs: PathBuf,
    pub procfs: PathBuf,
    /// `None`: wherever the mount table has it.
    pub cgroupfs: Option<PathBuf>,
    pub container_logs: PathBuf,
}

impl Default for Paths {
    fn default() -> Self {
        Self {
            sysfs: "/sys".into(),
            procfs: "/proc".into(),
            cgroupfs: None,
            container_logs: "/var/log/containers".into(),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            scopes: [Scope::Core, Scope::Cache, Scope::Socket].into(),
            widened: BTreeSet::new(),
            cache_level: None,
            cpus: None,
            collectors: Collector::switchable().collect(),
            events: Vec::new(),
            memory: MemorySettings {
                every: Duration::from_secs(10),
                window: Duration::from_secs(1),
                min_latency: None,
                with_addresses: false,
            },
            cgroups: CgroupSettings { only: Vec::new(), max: 500 },
            window: Duration::from_secs(60),
            overhead_budget: 0.005,
            paths: Paths::default(),
        }
    }
}

impl Settings {
    pub fn carries(&self, scope: Scope, metric: Metric) -> bool {
        metric.is_default_in(scope) || self.widened.contains(&(scope, metric))
    }

    pub fn has_scope(&self, scope: Scope) -> bool {
        match scope {
            Scope::Cgroup => self.collectors.contains(&Collector::Cgroups),
            _ => self.scopes.contains(&scope),
        }
    }

    /// Whether some scope that sums over CPUs has a use for `metric`.
    pub fn sums(&self, metric: Metric) -> bool {
        self.scopes.iter().any(|&scope| self.carries(scope, metric))
    }

    /// Whether cgroups are measured, and carry `metric`.
    pub fn attributes(&self, metric: Metric) -> bool {
        self.has_scope(Scope::Cgroup) && self.carries(Scope::Cgroup, metric)
    }

    /// Whether `scope` has the latency measure `metric` for `level`. Levels by cgroup, or device
    /// memory by cache, would take a large host over the series budget.
    pub fn carries_latency(&self, scope: Scope, metric: Metric, level: Level) -> bool {
        let is_device = matches!(level, Level::Io | Level::Uncached);
        let is_spared = scope == Scope::Cgroup || (scope == Scope::Cache && is_device);
        (metric.is_default_in(scope) && !is_spared) || self.widened.contains(&(scope, metric))
    }
}
