//! The one definition of each metric. Every output format and the reference are made from it.

use super::{Collector, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Counter,
    Gauge,
    Histogram,
}

#[derive(Debug)]
pub struct Definition {
    /// As scraped. A measure lacks its `uarch_<scope>_` prefix.
    pub name: &'static str,
    pub kind: Kind,
    /// The metric's own labels, which follow those of its subject.
    pub labels: &'static [&'static str],
    pub help: &'static str,
}

macro_rules! metrics {
    ($($variant:ident: $kind:ident $name:literal $labels:tt $help:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Metric { $($variant),* }

        impl Metric {
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            pub fn definition(self) -> &'static Definition {
                match self {
                    $(Self::$variant => {
                        &Definition { name: $name, kind: Kind::$kind, labels: &$labels, help: $help }
                    })*
                }
            }
        }
    };
}

metrics! {
    Cpus: Gauge "cpus" []
        "CPUs being measured now.";
    CpuSeconds: Counter "cpu_seconds_total" []
        "Time on a CPU.";
    L3Caches: Gauge "l3_caches" []
        "The fewest last-level caches that hold 95 % of the cycles, over the sliding window.";
    ContextSwitches: Counter "context_switches_total" []
        "Context switches.";
    CpuMigrations: Counter "cpu_migrations_total" []
        "Tasks that arrived from another CPU.";
    PageFaults: Counter "page_faults_total" []
        "Page faults, minor and major.";
    Cycles: Counter "cycles_total" []
        "Core cycles while not halted.";
    Instructions: Counter "instructions_total" []
        "Instructions retired.";
    Branches: Counter "branches_total" []
        "Branches retired.";
    BranchMisses: Counter "branch_misses_total" []
        "Branches retired that were mispredicted.";
    UnhaltedSeconds: Counter "unhalted_seconds_total" []
        "Time in which a CPU was not halted. Cycles over this is the effective frequency.";
    Frequency: Gauge "frequency_hertz" []
        "Cycles a second while not halted, over the sliding window.";
    Events: Counter "events_total" ["event", "unit"]
        "The events of --event, scaled as perf stat prints them. Only those with a unit have that label.";
    TopdownSlots: Counter "topdown_slots_total" ["category"]
        "Pipeline slots by topdown level 1 category.";
    TopdownRatio: Gauge "topdown_ratio" ["category"]
        "Share of pipeline slots by topdown level 1 category, over the sliding window.";
    TopdownDetailSlots: Counter "topdown_detail_slots_total" ["category", "detail"]
        "Pipeline slots by topdown level 2 category.";
    DemandFills: Counter "demand_fills_total" ["level"]
        "Demand loads that missed L1, by where they were served. Cross-CCX traffic is peer_cache plus remote_cache.";
    MemorySamples: Counter "memory_samples_total" ["op", "level", "snoop"]
        "Sampled loads and stores, by where they were served and what other caches answered.";
    MemoryHitRatio: Gauge "memory_hit_ratio" ["level"]
        "Share of sampled loads served at each level, over the sliding window.";
    LoadLatency: Histogram "load_latency_cycles" ["level"]
        "Latency of sampled loads in core cycles. uarch_sampler_info says what it spans on this CPU.";
    InstructionLatency: Histogram "instruction_latency_cycles" ["level"]
        "Latency of the whole instruction of sampled loads in core cycles, waiting included.";
    LoadLatencyPercentile: Gauge "load_latency_percentile_cycles" ["level", "percentile"]
        "Percentile of load latency in core cycles, over the sliding window. Absent on too few samples.";
    DramBytes: Counter "dram_bytes_total" ["direction"]
        "Bytes that the memory controllers moved: read, write, or unknown where the hardware cannot tell.";
    L3Accesses: Counter "l3_accesses_total" []
        "Requests to the L3, prefetches included.";
    L3Misses: Counter "l3_misses_total" []
        "Requests that missed the L3.";
    Energy: Counter "energy_joules_total" ["domain"]
        "Energy by domain: package, which includes cores and gpu; and dram.";

    CollectorUp: Gauge "uarch_collector_up" ["collector"]
        "1 if the collector is measuring, 0 if all of its series are absent.";
    CollectorProblem: Gauge "uarch_collector_problem" ["collector", "reason"]
        "Why some or all series of a collector are absent. The log gives the remedy.";
    Coverage: Gauge "uarch_coverage_ratio" ["collector"]
        "Share of the sliding window in which the collector's least-measured event was measured.";
    OverheadSeconds: Counter "uarch_overhead_seconds_total" ["activity"]
        "Estimated CPU time that measuring has cost the host, in the exporter and in the tasks that it interrupts, without the kernel's counting of software events.";
    OverheadRatio: Gauge "uarch_overhead_ratio" []
        "Estimated share of its time that measuring cost the worst-hit CPU, over the sliding window.";
    OverheadBudget: Gauge "uarch_overhead_budget_ratio" []
        "The share of each CPU's time that measuring may cost.";
    SamplesLost: Counter "uarch_samples_lost_total" []
        "Samples that the kernel dropped. Arm's SPE does not count them, so each gap in its trace adds one.";
    SamplerThrottles: Counter "uarch_sampler_throttles_total" []
        "Times the kernel paused a sampler for interrupting too often.";
    SamplerInfo: Gauge "uarch_sampler_info" []
        "How memory is sampled (method), the threshold (min_latency_cycles) and what load latency spans (latency).";
    CpuInfo: Gauge "uarch_cpu_info" []
        "The CPU (vendor, family, model, model_name), its events (microarchitecture) and the source of the counts (source).";
    BuildInfo: Gauge "uarch_build_info" []
        "The version of the exporter.";
    OtlpUp: Gauge "uarch_otlp_up" []
        "1 if the receiver took the whole of the last OTLP push, else 0. The log gives the cause.";
    OtlpRequests: Counter "uarch_otlp_requests_total" ["outcome"]
        "OTLP requests by outcome: accepted, partial, rejected, deferred, timeout or unreachable.";
    OtlpPointsDropped: Counter "uarch_otlp_points_dropped_total" []
        "Data points that the OTLP receiver rejected, or did not get before the next push.";

    ProcessCpu: Counter "process_cpu_seconds_total" []
        "User and system CPU time of the exporter.";
    ProcessResidentMemory: Gauge "process_resident_memory_bytes" []
        "Resident memory of the exporter.";
    ProcessVirtualMemory: Gauge "process_virtual_memory_bytes" []
        "Virtual memory of the exporter.";
    ProcessOpenFds: Gauge "process_open_fds" []
        "Open file descriptors.";
    ProcessMaxFds: Gauge "process_max_fds" []
        "Limit on open file descriptors.";
    ProcessStartTime: Gauge "process_start_time_seconds" []
        "Start of the exporter, in seconds since the Unix epoch.";
}

impl Metric {
    /// The metrics that exist once per scope. The others tell of the exporter's health.
    pub fn measures() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|&metric| metric < Self::CollectorUp)
    }

    pub fn collector(self) -> Option<Collector> {
        use Metric::*;
        match self {
            ContextSwitches | CpuMigrations | PageFaults => Some(Collector::Software),
            Cycles | Instructions | Branches | BranchMisses => Some(Collector::Core),
            TopdownSlots | TopdownRatio | TopdownDetailSlots => Some(Collector::Topdown),
            DemandFills => Some(Collector::Fills),
            MemorySamples
            | MemoryHitRatio
            | LoadLatency
            | InstructionLatency
            | LoadLatencyPercentile => Some(Collector::Memory),
            CpuSeconds | L3Caches => Some(Collector::Cgroups),
            DramBytes | L3Accesses | L3Misses | Energy => Some(Collector::Uncore),
            UnhaltedSeconds | Frequency => Some(Collector::Frequency),
            Events => Some(Collector::Events),
            _ => None,
        }
    }

    /// Whether `scope` can carry this measure at all.
    pub fn exists_in(self, scope: Scope) -> bool {
        use Metric::*;
        match scope {
            Scope::Cgroup => {
                !matches!(self, Cpus | Branches | BranchMisses | TopdownDetailSlots | DemandFills)
                    && !matches!(
                        self.collector(),
                        Some(Collector::Uncore | Collector::Frequency | Collector::Events)
                    )
            }
            Scope::Core | Scope::Cpu if self.collector() == Some(Collector::Uncore) => false,
            _ => self.collector() != Some(Collector::Cgroups),
        }
    }

    /// Whether `scope` carries this measure unless the settings widen it. This is what keeps a
    /// large host within the series budget.
    pub fn is_default_in(self, scope: Scope) -> bool {
        use Metric::*;
        match scope {
            _ if !self.exists_in(scope) => false,
            Scope::Cgroup => !matches!(
                self,
                TopdownSlots | TopdownRatio | MemoryHitRatio | LoadLatency | InstructionLatency
            ),
            Scope::Core | Scope::Cpu => {
                self.collector() == Some(Collector::Software)
                    || matches!(
                        self,
                        Cpus | Cycles | Instructions | Events | TopdownSlots | TopdownRatio
                    )
            }
            Scope::Cache => !matches!(self, InstructionLatency | DramBytes | Energy),
            Scope::Host | Scope::Socket | Scope::Die | Scope::Numa => true,
        }
    }

    /// The family's name as scraped.
    pub fn name_in(self, scope: Option<Scope>) -> String {
        let name = self.definition().name;
        scope.map_or_else(|| name.to_owned(), |scope| format!("uarch_{scope}_{name}"))
    }
}
