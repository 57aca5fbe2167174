//! Other users of the counters come and go.

use uarch_exporter::model::{Category, Collector, Level, Metric, Reason};
use uarch_sim::{Machine, Profile, Quantity, Shape, Sim, Workload};

use crate::rig::{Rig, assert_within, busy, counting, only};

const HARDWARE: [Collector; 3] = [Collector::Core, Collector::Topdown, Collector::Fills];

/// Runs for a while, in which the counters of each collector must rise as the truth does.
#[track_caller]
fn assert_follows_truth(rig: &mut Rig, sim: &Sim) {
    let (first, before) = (rig.scrape(), sim.truth(sim.cpus()));
    let last = rig.scrape_after(60.0);
    let truth = sim.truth(sim.cpus()).since(&before);
    let l2 = truth[Quantity::Loads(Level::L2)];
    for (metric, labels, expected) in [
        (Metric::Cycles, &[][..], truth[Quantity::Cycles]),
        (Metric::Branches, &[], truth[Quantity::Branches]),
        (
            Metric::TopdownSlots,
            &[("category", "backend_bound")],
            truth.slots(Category::BackendBound),
        ),
        (Metric::DemandFills, &[("level", "l2")], l2),
    ] {
        assert_within(
            2.0,
            last.host(metric, labels) - first.host(metric, labels),
            expected,
            metric,
        );
    }
    HARDWARE.into_iter().for_each(|collector| last.assert_healthy(collector));
}

/// Scaling the totals would take 100 × 2 / 1 = 200 down to 100 × 3 / 2 = 150.
#[test]
fn a_multiplexed_counter_does_not_fall_when_it_runs_more() {
    let sim = Sim::new(Machine::unknown_x86(Shape::flat(1)));
    let mut rig = Rig::start(&sim, &only(&[Collector::Core]));
    sim.share_counters(0, 6);
    sim.run(0, Workload::steady(Profile { hertz: 100e6, ..Profile::compute() }));
    let misses = |rig: &mut Rig, seconds| rig.scrape_after(seconds).host(Metric::BranchMisses, &[]);
    let shared = misses(&mut rig, 2.0);
    assert_within(3.0, shared, sim.truth([0])[Quantity::BranchMisses], "while sharing");
    sim.share_counters(0, 0);
    sim.run(0, Workload::idle());
    assert_eq!(misses(&mut rig, 1.0), shared);
}

#[test]
fn kernel_multiplexing_is_scaled_away_and_shows_in_coverage() {
    let sim = busy(Machine::zen4(Shape::flat(2)));
    let mut rig = Rig::start(&sim, &counting());
    let alone = rig.scrape_after(30.0).coverage(Collector::Fills);
    sim.cpus().for_each(|cpu| sim.share_counters(cpu, 4));
    rig.run(5.0);
    assert_follows_truth(&mut rig, &sim);
    let shared = rig.scrape().coverage(Collector::Fills);
    assert!(shared < alone * 0.8, "{shared} against {alone}");
}

#[test]
fn groups_that_never_run_give_no_data_until_the_counters_are_free() {
    let sim = busy(Machine::zen4(Shape::flat(2)));
    sim.cpus().for_each(|cpu| sim.hold_counters(cpu, 6));
    let mut rig = Rig::start(&sim, &counting());
    let starved = rig.scrape_after(20.0);
    HARDWARE.into_iter().for_each(|collector| starved.assert_down(collector, Reason::CountersBusy));
    starved.assert_healthy(Collector::Software);

    sim.cpus().for_each(|cpu| sim.hold_counters(cpu, 0));
    rig.run(60.0);
    assert_follows_truth(&mut rig, &sim);
}

#[test]
fn losing_every_counter_leaves_nothing_stale_and_no_spike() {
    let sim = busy(Machine::zen4(Shape::flat(2)));
    let mut rig = Rig::start(&sim, &counting());
    rig.run(10.0);
    sim.cpus().for_each(|cpu| sim.hold_counters(cpu, 6));
    let starved = rig.scrape_after(30.0);
    HARDWARE.into_iter().for_each(|collector| starved.assert_down(collector, Reason::CountersBusy));

    // Nothing was measured in the gap, so nothing may be made up for it.
    sim.cpus().for_each(|cpu| sim.hold_counters(cpu, 0));
    let recovered = rig.scrape_after(60.0);
    let outside_the_gap = sim.truth(sim.cpus())[Quantity::Branches] * 0.7;
    assert!(recovered.host(Metric::Branches, &[]) <= outside_the_gap * 1.01);
    assert_follows_truth(&mut rig, &sim);
}

#[test]
fn turns_shrink_when_the_watchdog_comes_and_grow_when_it_leaves() {
    let sim = busy(Machine::zen4(Shape::flat(2)));
    let mut rig = Rig::start(&sim, &counting());
    let free = rig.scrape_after(60.0).coverage(Collector::Topdown);

    sim.set_watchdog(true);
    rig.run(10.0);
    assert_follows_truth(&mut rig, &sim);
    let crowded = rig.scrape().coverage(Collector::Topdown);
    assert!(crowded < free * 0.95, "{crowded} against {free}");

    sim.set_watchdog(false);
    rig.run(90.0);
    assert_follows_truth(&mut rig, &sim);
    assert_within(5.0, rig.scrape().coverage(Collector::Topdown), free, "coverage");
}

#[test]
fn counters_held_on_one_cpu_do_not_spoil_the_sum() {
    for (machine, held) in [(Machine::zen4 as fn(_) -> _, 3), (Machine::sapphire_rapids, 6)] {
        let sim = busy(machine(Shape::smt(1, 1, 2)));
        let mut rig = Rig::start(&sim, &counting());
        rig.run(5.0);
        sim.hold_counters(2, held);
        rig.run(10.0);
        assert_follows_truth(&mut rig, &sim);
    }
}

#[test]
fn intel_keeps_its_fixed_counters_when_the_general_ones_are_taken() {
    let sim = busy(Machine::sapphire_rapids(Shape::flat(2)));
    sim.cpus().for_each(|cpu| sim.hold_counters(cpu, 8));
    let scrape = Rig::start(&sim, &counting()).scrape_after(10.0);
    let cycles = sim.truth(sim.cpus())[Quantity::Cycles];
    assert_within(1.0, scrape.host(Metric::Cycles, &[]), cycles, "cycles");
    scrape.assert_down(Collector::Fills, Reason::CountersBusy);
}
