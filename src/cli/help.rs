//! The examples in `--help`, and which flags each command's help shows.

use clap::Command;

pub const START: &str = "\
With no command, it serves http://127.0.0.1:10094/ until it gets SIGTERM or SIGINT: a status page, and
/metrics for Prometheus. Counting whole CPUs takes root or CAP_PERFMON.

Examples:
  sudo uarch-exporter doctor                       what works here, and what to do about the rest
  sudo uarch-exporter                              serve
  sudo uarch-exporter --web.listen-address :10094  serve to the network too
  sudo uarch-exporter --once 5s --aggregate host   print five seconds' metrics
  sudo uarch-exporter mem --memory.window 5s       find contended cache lines";

pub const DOCTOR: &str = "\
Run it as the exporter runs: with the same user, flags and config file. It takes a few seconds.

Exit status: 0 if no collector is blocked, 3 if some are, 4 if all are.";

pub const MEM: &str = "\
Examples:
  sudo uarch-exporter mem --memory.window 10s --memory.min-latency 30
  perf c2c record -a sleep 10 && uarch-exporter mem perf.data
  uarch-exporter mem --raw perf.data > samples.csv";

/// Every flag is taken before and after any command. A command's help shows those that bear on it.
pub fn hide_idle_flags(mut command: Command) -> Command {
    const OF_SAMPLES: [&str; 3] = ["config.file", "cpus", "memory.min-latency"];
    let is_used = |name: &str, flag: &str| match name {
        "doctor" => !["web.", "otlp.", "once"].iter().any(|start| flag.starts_with(start)),
        "mem" => OF_SAMPLES.contains(&flag) || flag == "memory.window",
        "replay" => {
            OF_SAMPLES.contains(&flag) || ["aggregate", "measure", "cache-level"].contains(&flag)
        }
        _ => false,
    };
    let flags: Vec<_> = command.get_arguments().cloned().collect();
    for subcommand in command.get_subcommands_mut() {
        let is_idle = |flag: &&clap::Arg| {
            !is_used(subcommand.get_name(), flag.get_long().unwrap_or_default())
        };
        let hidden: Vec<_> =
            flags.iter().filter(is_idle).map(|flag| flag.clone().hide(true)).collect();
        *subcommand = std::mem::take(subcommand).args(hidden);
    }
    command
}
