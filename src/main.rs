use std::process::ExitCode;

use uarch_exporter::{cli, perf};

fn main() -> ExitCode {
    cli::main_with(|settings| perf::Linux::new(settings.paths.clone()))
}
