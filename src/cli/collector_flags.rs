//! The pair of flags that each collector has.

use std::collections::BTreeSet;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgMatches, Command};

use crate::model::Collector;

const DISABLE_DEFAULTS: &str = "collector.disable-defaults";

/// The collectors that are switched on.
#[derive(Debug)]
pub struct CollectorFlags(pub BTreeSet<Collector>);

fn flags_of(collector: Collector) -> [String; 2] {
    [format!("collector.{collector}"), format!("no-collector.{collector}")]
}

fn help(collector: Collector) -> &'static str {
    match collector {
        Collector::Software => "Count context switches, migrations and page faults",
        Collector::Core => "Count cycles, instructions and branches",
        Collector::Topdown => "Count what becomes of pipeline slots",
        Collector::Fills => "Count where loads that miss L1 are served",
        Collector::Memory => "Sample loads and stores for level and latency",
        Collector::Cgroups => "Tell counts and samples apart by container and service",
        Collector::Uncore => "Count DRAM traffic, L3 requests and energy",
        Collector::Frequency => "Measure the effective frequency",
        Collector::Events => "Count the events of --event",
    }
}

/// A flag that also takes `=false`, so that it can undo a key of the config file.
fn switch(long: &str) -> Arg {
    Arg::new(long.to_owned())
        .long(long.to_owned())
        .help_heading("Collectors (all on by default; --no-collector.NAME switches one off)")
        .value_name("BOOL")
        .value_parser(BoolishValueParser::new())
        .hide_possible_values(true)
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
}

impl clap::Args for CollectorFlags {
    fn augment_args(command: Command) -> Command {
        let pairs = Collector::switchable().flat_map(|collector| {
            let [on, off] = flags_of(collector);
            [switch(&off).hide(true), switch(&on).help(help(collector)).overrides_with(off)]
        });
        command.args(pairs).arg(switch(DISABLE_DEFAULTS).help("Run only the collectors named"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for CollectorFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let by_default = matches.get_one(DISABLE_DEFAULTS) != Some(&true);
        let is_on = |&collector: &Collector| {
            let [on, off] = flags_of(collector);
            // One of the two may come from the file; the command line ranks higher.
            if matches.value_source(&off) > matches.value_source(&on) {
                matches.get_one(&off) == Some(&false)
            } else {
                matches.get_one(&on).copied().unwrap_or(by_default)
            }
        };
        Ok(Self(Collector::switchable().filter(is_on).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
