//! The one definition of each option. A flag's name is also its key in the config file.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Parser, Subcommand};

use super::collector_flags::CollectorFlags;
use super::generate::Document;
use super::logging::{LogFormat, LogLevel};
use super::otlp::OtlpFlags;
use super::values::{self, Listener, Widening, duration_from};
use super::{explain, help};
use crate::model::{
    CgroupSettings, Collector, CpuSet, EventList, MemorySettings, Metric, Paths, Scope, Settings,
};
use crate::perf::DataSrc;

#[derive(Debug, Parser)]
#[command(version, about, args_override_self = true, max_term_width = 100)]
#[command(after_help = help::START)]
pub struct Flags {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// Read options from a YAML file; flags win over it
    #[arg(long = "config.file", value_name = "FILE")]
    pub config_file: Option<PathBuf>,

    /// Measure for this long, print the metrics and exit
    #[arg(long, value_name = "DURATION", value_parser = duration_from(1))]
    pub once: Option<Duration>,

    /// Where to serve: HOST:PORT, [IPV6]:PORT, or :PORT for all addresses; empty to only push. Repeatable
    #[arg(long = "web.listen-address", value_name = "ADDRESS", value_delimiter = ',')]
    #[arg(default_value = "127.0.0.1:10094")]
    pub listen_addresses: Vec<Listener>,

    /// TLS and passwords for the server, in the format of Prometheus' exporter toolkit
    #[arg(long = "web.config.file", value_name = "FILE")]
    pub web_config_file: Option<PathBuf>,

    /// The least severe messages to log
    #[arg(long = "log.level", value_name = "LEVEL", default_value = "info", ignore_case = true)]
    pub log_level: LogLevel,

    /// The form of the log lines on standard error
    #[arg(
        long = "log.format",
        value_name = "FORMAT",
        default_value = "logfmt",
        ignore_case = true
    )]
    pub log_format: LogFormat,

    #[command(flatten)]
    pub otlp: OtlpFlags,

    #[command(flatten)]
    measuring: Measuring,

    #[command(flatten)]
    collectors: CollectorFlags,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Say what works on this host, what does not, and what cures that
    #[command(after_help = help::DOCTOR)]
    Doctor {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show where loads are served and which cache lines are contended, now or in a recording
    #[command(after_help = help::MEM)]
    Mem {
        /// A perf.data file, or - for standard input [default: sample this host for one window]
        file: Option<PathBuf>,
        /// Print one CSV row for each sample
        #[arg(long)]
        raw: bool,
        /// How many contended lines to show
        #[arg(long, value_name = "COUNT", default_value_t = 10, conflicts_with = "raw")]
        lines: usize,
    },
    /// Decode a sample's data_src value
    Explain {
        /// In hex, as perf prints it, with or without 0x
        #[arg(required = true, value_name = "VALUE", value_parser = explain::value)]
        values: Vec<DataSrc>,
    },
    /// Print the metrics of a recording by `perf mem record` or `perf c2c record`
    Replay {
        /// A perf.data file, or - for standard input
        file: PathBuf,
    },
    /// Print the man page (man), or completions for a shell (bash, zsh, fish)
    Generate { document: Document },
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Measuring")]
struct Measuring {
    /// What to sum over: any of host, socket, die, numa, cache, core and cpu
    /// [default: core,cache,socket; for replay: host; with --cgroups.only: none]
    #[arg(long, value_name = "SCOPES", value_delimiter = ',', value_parser = values::scope)]
    aggregate: Vec<Scope>,

    /// Give a scope a measure that it lacks by default, or all with SCOPE=all. Repeatable
    #[arg(long, value_name = "SCOPE=MEASURE", value_delimiter = ',')]
    #[arg(value_parser = values::widening)]
    measure: Vec<Widening>,

    /// Also count this, in the syntax of `perf stat -e`: cache-misses:u, r20d1, cpu/event=0xc0,name=x/,
    /// sched:sched_switch, {a,b}, or {a,b}:W for a group that may be split. Repeatable
    #[arg(long, short, value_name = "EVENTS")]
    event: Vec<EventList>,

    /// The cache level of the scope `cache`, 1 to 4 [default: each CPU's last]
    #[arg(long, value_name = "LEVEL", value_parser = values::cache_level)]
    cache_level: Option<u8>,

    /// The CPUs to measure, such as 0-3,8 [default: all that are not isolated]
    #[arg(long, value_name = "LIST", value_parser = values::cpus)]
    cpus: Vec<CpuSet>,

    /// The span of the ratio and percentile gauges
    #[arg(long, value_name = "DURATION", value_parser = duration_from(1000))]
    #[arg(default_value = written(Settings::default().window))]
    window: Duration,

    /// How often a window of memory sampling opens
    #[arg(long = "memory.every", value_name = "DURATION", value_parser = duration_from(10))]
    #[arg(default_value = written(Settings::default().memory.every))]
    memory_every: Duration,

    /// How long each window of memory sampling stays open
    #[arg(long = "memory.window", value_name = "DURATION", value_parser = duration_from(10))]
    #[arg(default_value = written(Settings::default().memory.window))]
    memory_window: Duration,

    /// Sample only loads slower than this; shares then describe those alone [default: all loads]
    #[arg(long = "memory.min-latency", value_name = "CYCLES", value_parser = values::cycles)]
    memory_min_latency: Option<u16>,

    /// Export only the cgroups that match: a pod's UID, NAMESPACE/POD or a part of a path, with *
    /// for any text. Repeatable
    #[arg(long = "cgroups.only", value_name = "PATTERN", value_delimiter = ',')]
    #[arg(value_parser = values::pattern)]
    cgroups_only: Vec<String>,

    /// Also give each cgroup's topdown, which makes each switch sample dearer
    #[arg(long = "cgroups.topdown", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true)]
    cgroups_topdown: Option<bool>,

    /// The most cgroups with series of their own; the rest are summed as "other"
    #[arg(long = "cgroups.max", value_name = "COUNT", value_parser = values::cgroup_count)]
    #[arg(default_value_t = Settings::default().cgroups.max)]
    cgroups_max: usize,

    /// The share of each CPU's time that measuring may cost
    #[arg(long, value_name = "SHARE", value_parser = values::share)]
    #[arg(default_value_t = Settings::default().overhead_budget)]
    overhead_budget: f64,

    /// Where sysfs is mounted
    #[arg(long = "path.sysfs", value_name = "DIR")]
    #[arg(default_value_os_t = Settings::default().paths.sysfs)]
    sysfs: PathBuf,

    /// Where procfs is mounted
    #[arg(long = "path.procfs", value_name = "DIR")]
    #[arg(default_value_os_t = Settings::default().paths.procfs)]
    procfs: PathBuf,

    /// Where the cgroup tree is mounted [default: as the mount table says]
    #[arg(long = "path.cgroupfs", value_name = "DIR")]
    cgroupfs: Option<PathBuf>,

    /// The kubelet's log links, whose names give the names of pods
    #[arg(long = "path.container-logs", value_name = "DIR")]
    #[arg(default_value_os_t = Settings::default().paths.container_logs)]
    container_logs: PathBuf,
}

fn written(duration: Duration) -> String {
    humantime::format_duration(duration).to_string()
}

/// Options that are each right, and wrong together.
#[derive(Debug, thiserror::Error)]
pub enum Conflict {
    #[error(
        "memory.window ({}) is longer than memory.every ({}); shorten the one or lengthen the other",
        written(.0.window),
        written(.0.every)
    )]
    MemoryWindow(MemorySettings),
    #[error("every collector is switched off; name one, such as --collector.software")]
    NoCollector,
    #[error(
        "--once prints the metrics of this host, and takes no command such as replay; leave one out"
    )]
    OnceWithCommand,
    #[error(
        "mem and replay cannot tell cgroups apart; leave out --cgroups.only and the scope cgroup"
    )]
    CgroupsInReplay,
    #[error("--cgroups.only and the scope cgroup need the collector cgroups; switch it on")]
    CgroupsOff,
    #[error("--event is not counted by cgroup; name another scope with --aggregate, such as host")]
    EventsByCgroup,
}

impl Flags {
    pub fn settings(&self) -> Result<Settings, Conflict> {
        let flags = &self.measuring;
        let is_replay = matches!(self.command, Some(Command::Replay { .. }));
        let is_mem = matches!(self.command, Some(Command::Mem { .. }));
        let memory = MemorySettings {
            // `mem` ends before a second window.
            every: if is_mem {
                2 * flags.memory_window + flags.memory_every
            } else {
                flags.memory_every
            },
            window: flags.memory_window,
            min_latency: flags.memory_min_latency.filter(|&cycles| cycles > 0),
            with_addresses: false,
        };
        if memory.window > memory.every {
            return Err(Conflict::MemoryWindow(memory));
        }
        let events: Vec<_> = flags.event.iter().flat_map(|list| list.0.clone()).collect();
        if self.collectors.0.is_empty() && events.is_empty() {
            return Err(Conflict::NoCollector);
        }
        if self.command.is_some() && self.once.is_some() {
            return Err(Conflict::OnceWithCommand);
        }
        if !flags.cgroups_only.is_empty() || flags.aggregate.contains(&Scope::Cgroup) {
            if is_replay || is_mem {
                return Err(Conflict::CgroupsInReplay);
            }
            if !self.collectors.0.contains(&Collector::Cgroups) {
                return Err(Conflict::CgroupsOff);
            }
        }
        let has_cpu_scope = flags.aggregate.iter().any(|&scope| scope != Scope::Cgroup)
            || (flags.aggregate.is_empty() && flags.cgroups_only.is_empty());
        if !events.is_empty() && !has_cpu_scope {
            return Err(Conflict::EventsByCgroup);
        }
        let topdown =
            [Metric::TopdownSlots, Metric::TopdownRatio].map(|metric| (Scope::Cgroup, metric));
        let topdown = topdown.iter().filter(|_| flags.cgroups_topdown == Some(true));
        let cpus: CpuSet = flags.cpus.iter().flat_map(CpuSet::iter).collect();
        Ok(Settings {
            scopes: match &flags.aggregate[..] {
                [] if is_replay => [Scope::Host].into(),
                // A core's counts would tell of the neighbours.
                [] if !flags.cgroups_only.is_empty() => [].into(),
                [] => Settings::default().scopes,
                scopes => scopes.iter().copied().filter(|&scope| scope != Scope::Cgroup).collect(),
            },
            widened: flags
                .measure
                .iter()
                .flat_map(|added| &added.0)
                .chain(topdown)
                .copied()
                .collect(),
            cache_level: flags.cache_level,
            cpus: (!cpus.is_empty()).then_some(cpus),
            collectors: self.collectors.0.clone(),
            events,
            memory,
            cgroups: CgroupSettings { only: flags.cgroups_only.clone(), max: flags.cgroups_max },
            window: flags.window,
            overhead_budget: flags.overhead_budget,
            paths: Paths {
                sysfs: flags.sysfs.clone(),
                procfs: flags.procfs.clone(),
                cgroupfs: flags.cgroupfs.clone(),
                container_logs: flags.container_logs.clone(),
            },
        })
    }
}
