//! The exporter on a simulated host of 384 busy CPUs, with as many containers as get series.

use std::process::ExitCode;
use std::time::Duration;

use uarch_exporter::cli;
use uarch_sim::{Machine, Phase, Profile, Shape, Sim, Workload};

const CONTAINERS: usize = 500;

fn main() -> ExitCode {
    cli::main_with(|_settings| {
        let sim = Sim::in_real_time(Machine::zen4(Shape::smt(2, 12, 8)));
        let containers: Vec<_> = (0..CONTAINERS)
            .map(|number| sim.add_container("shop", &format!("checkout-7c9f6d-{number:05}"), "app"))
            .collect();
        sim.run_everywhere(|cpu| {
            let own = [0, 1].map(|task| containers[(2 * cpu as usize + task) % CONTAINERS]);
            let length = Duration::from_millis(100);
            let mut phases =
                [0, 1].map(|profile| Phase { length, profile, busy: 1.0 }).into_iter().cycle();
            let profiles = vec![Profile::contended(), Profile::service()];
            Workload::new(profiles, move || phases.next().expect("a cycle never ends"))
                .in_cgroups(own.to_vec())
        });
        sim
    })
}
