//! The one definition of each option. A flag's name is also its key in the config file.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand};

use super::collector_flags::CollectorFlags;
use super::logging::{LogFormat, LogLevel};
use super::values::{self, Widening, duration_from};
use crate::export::ListenAddress;
use crate::model::{CpuSet, MemorySettings, Paths, Scope, Settings};

#[derive(Debug, Parser)]
#[command(version, about, args_override_self = true, max_term_width = 100)]
#[command(after_help = "With no command, it serves /metrics until it gets SIGTERM or SIGINT.")]
pub struct Flags {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// Read options from a YAML file; flags win over it
    #[arg(long = "config.file", value_name = "FILE")]
    pub config_file: Option<PathBuf>,

    /// Measure for this long, print the metrics and exit
    #[arg(long, value_name = "DURATION", value_parser = duration_from(1))]
    pub once: Option<Duration>,

    /// Where to serve: HOST:PORT, [IPV6]:PORT, or :PORT for all addresses. Repeatable
    #[arg(long = "web.listen-address", value_name = "ADDRESS", value_delimiter = ',')]
    #[arg(default_value = "127.0.0.1:10094")]
    pub listen_addresses: Vec<ListenAddress>,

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
    measuring: Measuring,

    #[command(flatten)]
    collectors: CollectorFlags,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Print the metrics of a recording by `perf mem record` or `perf c2c record`
    Replay {
        /// A perf.data file, or - for standard input
        file: PathBuf,
    },
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Measuring")]
struct Measuring {
    /// What to sum over: any of host, socket, die, numa, cache, core and cpu
    /// [default: core,cache,socket; for replay: host]
    #[arg(long, value_name = "SCOPES", value_delimiter = ',', value_parser = values::scope)]
    aggregate: Vec<Scope>,

    /// Give a scope a measure that it lacks by default, or all with SCOPE=all. Repeatable
    #[arg(long, value_name = "SCOPE=MEASURE", value_delimiter = ',')]
    #[arg(value_parser = values::widening)]
    measure: Vec<Widening>,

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
    #[error("--once measures this host and replay reads a file; leave one out")]
    OnceWithReplay,
}

impl Flags {
    pub fn settings(&self) -> Result<Settings, Conflict> {
        let flags = &self.measuring;
        let is_replay = matches!(self.command, Some(Command::Replay { .. }));
        let memory = MemorySettings {
            every: flags.memory_every,
            window: flags.memory_window,
            min_latency: flags.memory_min_latency.filter(|&cycles| cycles > 0),
        };
        if memory.window > memory.every {
            return Err(Conflict::MemoryWindow(memory));
        }
        if self.collectors.0.is_empty() {
            return Err(Conflict::NoCollector);
        }
        if is_replay && self.once.is_some() {
            return Err(Conflict::OnceWithReplay);
        }
        let cpus: CpuSet = flags.cpus.iter().flat_map(CpuSet::iter).collect();
        Ok(Settings {
            scopes: match &flags.aggregate[..] {
                [] if is_replay => [Scope::Host].into(),
                [] => Settings::default().scopes,
                scopes => scopes.iter().copied().collect(),
            },
            widened: flags.measure.iter().flat_map(|added| &added.0).copied().collect(),
            cache_level: flags.cache_level,
            cpus: (!cpus.is_empty()).then_some(cpus),
            collectors: self.collectors.0.clone(),
            memory,
            window: flags.window,
            overhead_budget: flags.overhead_budget,
            paths: Paths { sysfs: flags.sysfs.clone(), procfs: flags.procfs.clone() },
        })
    }
}
