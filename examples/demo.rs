//! The exporter on a simulated two-socket EPYC, for a machine without a PMU.
//!
//! After 20 seconds four CCXs begin to fight over cache lines. Flags go after `--`:
//! `cargo run --example demo -- --once 30s`.

use std::process::ExitCode;

use uarch_exporter::cli;
use uarch_sim::{Sim, demo};

fn main() -> ExitCode {
    cli::main_with(|_settings| {
        let sim = Sim::in_real_time(demo::machine());
        demo::start(&sim);
        sim
    })
}
