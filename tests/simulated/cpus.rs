//! Which CPUs are measured: offline, returning, isolated and of different types.

use uarch_exporter::model::{Collector, Metric, Scope, Settings};
use uarch_sim::{Machine, Quantity, Shape};

use crate::rig::{Rig, Scrape, assert_within, busy, settings};

fn measured(scrape: &Scrape) -> Vec<String> {
    scrape.by(Scope::Cpu, Metric::Cycles, "cpu").into_keys().collect()
}

#[test]
fn only_online_cpus_are_opened_even_without_cpu_0() {
    let sim = busy(Machine::zen4(Shape::smt(1, 2, 2)));
    [0, 2, 4, 5, 6].into_iter().for_each(|cpu| sim.set_online(cpu, false));
    let scrape = Rig::start(&sim, &settings()).scrape_after(3.0);
    Collector::switchable().for_each(|collector| scrape.assert_healthy(collector));
    assert_eq!(measured(&scrape), ["1", "3", "7"]);
    // A cache is named after its lowest online CPU.
    let caches = scrape.by(Scope::Cache, Metric::Cpus, "cache_id");
    assert_eq!(caches, [("1".into(), 1.0), ("3".into(), 2.0)].into());
}

#[test]
fn a_cpu_that_returns_is_counted_again_under_the_same_labels() {
    for machine in [Machine::zen4, Machine::sapphire_rapids] {
        let sim = busy(machine(Shape::flat(4)));
        let mut rig = Rig::start(&sim, &settings());
        let first = rig.scrape_after(5.0);
        sim.set_online(0, false);
        let without = rig.scrape_after(10.0);
        assert_eq!(without.sum(Scope::Cache, Metric::Cpus, &[("cache_id", "0")]), 3.0);
        let cycles = |scrape: &Scrape| scrape.sum(Scope::Cpu, Metric::Cycles, &[("cpu", "0")]);
        assert_eq!(cycles(&rig.scrape_after(5.0)), cycles(&without));
        sim.set_online(0, true);
        let back = rig.scrape_after(10.0);
        assert_eq!(back.sum(Scope::Cache, Metric::Cpus, &[("cache_id", "0")]), 4.0);
        let counters = back.counters();
        for (series, before) in first.counters() {
            assert!(counters[&series] >= before, "{series}");
        }

        let before = sim.truth([0]);
        let last = rig.scrape_after(10.0);
        let truth = sim.truth([0]).since(&before)[Quantity::Cycles];
        assert_within(0.1, cycles(&last) - cycles(&back), truth, "cycles");
    }
}

#[test]
fn a_cpu_that_left_and_returned_between_two_looks_is_reopened() {
    let sim = busy(Machine::zen4(Shape::flat(2)));
    let mut rig = Rig::start(&sim, &settings());
    rig.run(5.0);
    let descriptors = sim.usage().open_fds;
    sim.set_online(1, false);
    sim.set_online(1, true);
    let (first, before) = (rig.scrape_after(10.0), sim.truth(0..2));
    let last = rig.scrape_after(30.0);
    let truth = sim.truth(0..2).since(&before);
    for (metric, quantity) in [
        (Metric::PageFaults, Quantity::PageFaults),
        (Metric::Cycles, Quantity::Cycles),
        (Metric::Branches, Quantity::Branches),
    ] {
        assert_within(
            2.0,
            last.host(metric, &[]) - first.host(metric, &[]),
            truth[quantity],
            metric,
        );
    }
    assert_eq!(sim.usage().open_fds, descriptors);
}

#[test]
fn a_cpu_that_first_comes_online_later_is_measured() {
    let sim = busy(Machine::zen4(Shape::flat(2)));
    sim.set_online(1, false);
    let mut rig = Rig::start(&sim, &settings());
    assert_eq!(measured(&rig.scrape_after(3.0)), ["0"]);
    sim.set_online(1, true);
    assert_eq!(measured(&rig.scrape_after(10.0)), ["0", "1"]);
}

#[test]
fn isolated_cpus_are_left_alone_unless_they_are_named() {
    let mut machine = Machine::zen4(Shape::flat(4));
    machine.host.isolated = "2-3".parse().unwrap();
    let sim = busy(machine);
    let mut rig = Rig::start(&sim, &settings());
    assert_eq!(measured(&rig.scrape_after(0.5)), ["0", "1"]);
    assert_eq!([1, 2].map(|cpu| sim.periods(cpu).len()), [1, 0]);
    drop(rig);

    let named = Settings { cpus: Some("1,3".parse().unwrap()), ..settings() };
    assert_eq!(measured(&Rig::start(&sim, &named).scrape_after(3.0)), ["1", "3"]);
}

#[test]
fn each_core_type_of_a_hybrid_cpu_is_counted_on_its_own_pmu() {
    let sim = busy(Machine::hybrid(2, 4));
    let scrape = Rig::start(&sim, &settings()).scrape_after(10.0);
    for (core_type, cpus) in [("performance", 0..2), ("efficiency", 2..6)] {
        let truth = sim.truth(cpus);
        for (metric, quantity) in
            [(Metric::Instructions, Quantity::Instructions), (Metric::Branches, Quantity::Branches)]
        {
            let found = scrape.host(metric, &[("core_type", core_type)]);
            assert_within(1.0, found, truth[quantity], (core_type, metric));
        }
        let health = [("collector", "core"), ("core_type", core_type)];
        assert_eq!(scrape.sum(None, Metric::CollectorUp, &health), 1.0);
    }
}
