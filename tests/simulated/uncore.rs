//! DRAM traffic, L3 requests, energy and the effective frequency.

use uarch_exporter::model::Level::{LocalDram, RemoteDram};
use uarch_exporter::model::{Collector, Metric, Reason, Scope, Settings};
use uarch_sim::uncore::{IDLE_WATTS_PER_CPU, JOULES_PER_CYCLE, WRITTEN_BACK};
use uarch_sim::{Machine, Profile, Quantity, Shape, Sim, Totals, Workload};

use crate::rig::{Rig, assert_within, busy, only};

const READ: (&str, &str) = ("direction", "read");

fn shape() -> Shape {
    Shape::smt(2, 2, 2)
}

fn uncore() -> Settings {
    only(&[Collector::Uncore])
}

fn lines_read(truth: &Totals) -> f64 {
    truth[Quantity::Loads(LocalDram)] + truth[Quantity::Loads(RemoteDram)]
}

#[test]
fn each_unit_is_counted_once_and_its_instances_are_summed() {
    for machine in [Machine::zen4, Machine::sapphire_rapids] {
        let sim = busy(machine(shape()));
        let scrape = Rig::start(&sim, &uncore()).scrape_after(20.0);
        let truth = sim.truth(sim.cpus());
        let watts = IDLE_WATTS_PER_CPU * truth[Quantity::Seconds];
        for (metric, label, expected) in [
            (Metric::DramBytes, READ, 64.0 * lines_read(&truth)),
            (
                Metric::DramBytes,
                ("direction", "write"),
                64.0 * WRITTEN_BACK * truth[Quantity::Stores],
            ),
            (
                Metric::Energy,
                ("domain", "package"),
                watts + JOULES_PER_CYCLE * truth[Quantity::Cycles],
            ),
        ] {
            assert_within(0.1, scrape.host(metric, &[label]), expected, label);
            let socket = scrape.sum(Scope::Socket, metric, &[label, ("socket", "1")]);
            assert_within(0.1, socket, expected / 2.0, label);
        }
        scrape.assert_healthy(Collector::Uncore);
    }
}

#[test]
fn a_scope_finer_than_a_unit_has_no_series() {
    let sim = busy(Machine::zen4(shape()));
    let widened = [(Scope::Cache, Metric::DramBytes)].into();
    let scrape = Rig::start(&sim, &Settings { widened, ..uncore() }).scrape_after(20.0);
    assert_eq!(scrape.find(Scope::Cache, Metric::DramBytes, &[]), None);
    let misses = scrape.by(Scope::Cache, Metric::L3Misses, "cache_id");
    assert_eq!(misses.keys().collect::<Vec<_>>(), ["0", "2", "4", "6"]);
    assert_within(0.1, misses["2"], lines_read(&sim.truth([2, 3, 10, 11])), "misses");
    assert_eq!(scrape.host(Metric::L3Misses, &[]), misses.values().sum::<f64>());
}

#[test]
fn zen_3_s_eight_channels_take_turns_on_four_counters() {
    let mut machine = Machine::zen4(shape());
    machine.host.model.model = 1;
    let sim = busy(machine);
    let scrape = Rig::start(&sim, &uncore()).scrape_after(20.0);
    let bytes = scrape.by(Scope::Host, Metric::DramBytes, "direction");
    assert_eq!(bytes.len(), 1);
    assert_within(0.5, bytes["unknown"], 64.0 * lines_read(&sim.truth(sim.cpus())), "bytes");
    assert_within(5.0, scrape.coverage(Collector::Uncore), 0.5, "coverage");
}

#[test]
fn totals_go_on_when_a_unit_moves_to_another_cpu() {
    let sim = busy(Machine::sapphire_rapids(shape()));
    let mut rig = Rig::start(&sim, &uncore());
    let read = |rig: &mut Rig| rig.scrape_after(10.0).host(Metric::DramBytes, &[READ]);
    let first = read(&mut rig);
    sim.set_online(4, false);
    let (second, third) = (read(&mut rig), read(&mut rig));
    assert!(second > first);
    assert_within(1.0, third - second, first, "bytes in 10 s");
}

#[test]
fn a_unit_on_an_isolated_cpu_is_left_alone_and_no_sum_lacks_it() {
    let mut machine = Machine::sapphire_rapids(shape());
    machine.host.isolated = "4".parse().unwrap();
    let scrape = Rig::start(&busy(machine), &uncore()).scrape_after(3.0);
    assert_eq!(
        scrape.by(Scope::Socket, Metric::Energy, "socket").keys().collect::<Vec<_>>(),
        ["0"]
    );
    assert_eq!(scrape.find(Scope::Host, Metric::Energy, &[]), None);
    let problem = [("collector", "uncore"), ("reason", "unmeasured_cpus")];
    assert_eq!(scrape.sum(None, Metric::CollectorProblem, &problem), 1.0);
}

#[test]
fn without_the_drivers_the_reason_says_so() {
    let mut machine = Machine::zen4(shape());
    machine.host.pmus.retain(|pmu| pmu.cpumask.is_none() && pmu.name != "msr");
    let settings = only(&[Collector::Uncore, Collector::Frequency]);
    let scrape = Rig::start(&busy(machine), &settings).scrape_after(3.0);
    scrape.assert_down(Collector::Uncore, Reason::NoUncore);
    scrape.assert_down(Collector::Frequency, Reason::UnsupportedEvent);
}

#[test]
fn the_frequency_leaves_out_the_time_halted() {
    let sim = Sim::new(Machine::zen4(Shape::smt(1, 2, 1)));
    let [fast, slow] = [3.5e9, 1.5e9].map(|hertz| Profile { hertz, ..Profile::compute() });
    sim.run(0, Workload::steady(fast));
    sim.run(1, Workload::steady(slow));
    let mut rig = Rig::start(&sim, &only(&[Collector::Frequency]));
    rig.run(5.0);
    sim.run(1, Workload::idle());
    let scrape = rig.scrape_after(15.0);
    let hertz = scrape.by(Scope::Cache, Metric::Frequency, "cache_id");
    assert_within(0.01, hertz["0"], 3.5e9, "fast");
    assert_within(0.01, hertz["1"], 1.5e9, "slow");
    assert_within(0.1, scrape.host(Metric::UnhaltedSeconds, &[]), 25.0, "seconds");
    assert_within(
        0.1,
        scrape.host(Metric::Frequency, &[]),
        (20.0 * 3.5e9 + 5.0 * 1.5e9) / 25.0,
        "mean",
    );
}
