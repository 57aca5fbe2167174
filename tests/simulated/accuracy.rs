//! Estimates against the truth that the simulation keeps.

use std::collections::BTreeMap;
use std::time::Duration;

use uarch_exporter::model::{Category, Collector, Detail, Level, Metric, Scope, Settings};
use uarch_sim::{Machine, Profile, Quantity, Shape, Sim, Totals, Workload};

use crate::rig::{Rig, Scrape, assert_within, busy, counting, settings};

/// A series, and the value that it should have.
type Expected = (Metric, Vec<(&'static str, &'static str)>, f64);

const FILLS: [Level; 6] = [
    Level::L2,
    Level::L3,
    Level::PeerCache,
    Level::RemoteCache,
    Level::LocalDram,
    Level::RemoteDram,
];

/// The counters that a machine must give, if `truth` is what happened on it.
fn counters(truth: &Totals, machine: &Machine) -> Vec<Expected> {
    let is_amd = machine.host.pmu("ibs_op").is_some();
    let has_level2 =
        is_amd || machine.host.pmu("cpu").unwrap().events.contains_key("topdown-mem-bound");
    let plain = [
        (Metric::ContextSwitches, Quantity::ContextSwitches),
        (Metric::CpuMigrations, Quantity::Migrations),
        (Metric::PageFaults, Quantity::PageFaults),
        (Metric::Cycles, Quantity::Cycles),
        (Metric::Instructions, Quantity::Instructions),
        (Metric::Branches, Quantity::Branches),
        (Metric::BranchMisses, Quantity::BranchMisses),
    ];
    let mut all: Vec<_> = plain.map(|(metric, what)| (metric, vec![], truth[what])).into();
    for &category in categories(truth) {
        let labels = vec![("category", category.name())];
        all.push((Metric::TopdownSlots, labels, truth.slots(category)));
    }
    for &detail in Detail::ALL.iter().filter(|_| has_level2) {
        let labels = vec![("category", detail.category().name()), ("detail", detail.name())];
        all.push((Metric::TopdownDetailSlots, labels, truth[Quantity::Slots(detail)]));
    }
    let loads = |level| truth[Quantity::Loads(level)];
    for level in FILLS {
        // A Xeon has one L3 to a socket.
        let fills = match level {
            Level::PeerCache if !is_amd => continue,
            Level::L3 if !is_amd => loads(level) + loads(Level::PeerCache),
            _ => loads(level),
        };
        all.push((Metric::DemandFills, vec![("level", level.name())], fills));
    }
    all
}

fn categories(truth: &Totals) -> impl Iterator<Item = &'static Category> {
    Category::ALL.iter().filter(|&&category| truth.slots(category) > 0.0)
}

fn ratios(truth: &Totals) -> impl Iterator<Item = Expected> {
    categories(truth).map(|&category| {
        (Metric::TopdownRatio, vec![("category", category.name())], truth.slot_share(category))
    })
}

#[test]
fn a_steady_load_is_measured_right_in_every_series() {
    for machine in [Machine::zen4, Machine::sapphire_rapids, Machine::ice_lake] {
        let machine = machine(Shape::smt(2, 1, 2));
        let sim = busy(machine.clone());
        sim.set_watchdog(true);
        let mut rig = Rig::start(&sim, &settings());
        let before = sim.truth(sim.cpus());
        let scrape = rig.scrape_after(25.0);
        let truth = sim.truth(sim.cpus()).since(&before);
        for (metric, labels, value) in counters(&truth, &machine).into_iter().chain(ratios(&truth))
        {
            let what = (&machine.host.model.name, metric, &labels);
            assert_within(0.5, scrape.host(metric, &labels), value, what);
        }
        Collector::switchable().for_each(|collector| scrape.assert_healthy(collector));
    }
}

#[test]
fn each_core_gets_its_own_counts() {
    let sim = Sim::new(Machine::zen4(Shape::smt(2, 2, 2)));
    let mut rig = Rig::start(&sim, &counting());
    sim.run(13, Workload::steady(Profile::streaming()));
    let scrape = rig.scrape_after(3.0);
    let core = [("socket", "1"), ("core", "1")];
    assert_within(0.1, scrape.sum(Scope::Core, Metric::PageFaults, &core), 15_000.0, "there");
    assert_within(0.1, scrape.host(Metric::PageFaults, &[]), 15_000.0, "anywhere");
    // An idle core has no shares, rather than shares of zero.
    assert_eq!(scrape.points(Scope::Core, Metric::TopdownRatio, &[]).count(), 5);
}

const CACHES: u32 = 4;

/// The relative error of each series of each 16-CPU cache in each minute.
fn errors(
    machine: &Machine,
    minutes: usize,
    workload: fn(u64) -> Workload,
) -> BTreeMap<String, Vec<f64>> {
    let sim = Sim::new(machine.clone());
    sim.set_watchdog(true);
    sim.run_everywhere(|cpu| workload(cpu.into()));
    // IBS runs beside the turns, but PEBS takes time from them.
    let settings = if machine.host.pmu("ibs_op").is_some() { counting() } else { settings() };
    let mut rig = Rig::start(&sim, &Settings { scopes: [Scope::Cache].into(), ..settings });
    let cpus = &machine.host.topology.cpus;
    let mut observe = |seconds| -> (Scrape, Vec<Totals>) {
        let scrape = rig.scrape_after(seconds);
        let cpus_of = |cache: u32| cpus[cache as usize * 8].caches[3].shared_by.iter();
        (scrape, (0..CACHES).map(|cache| sim.truth(cpus_of(cache))).collect())
    };

    let mut errors = BTreeMap::<_, Vec<_>>::new();
    let mut earlier = observe(5.0);
    for _ in 0..minutes {
        let later = observe(60.0);
        for (cache, truth) in later.1.iter().enumerate() {
            let truth = truth.clone().since(&earlier.1[cache]);
            let id = (cache * 8).to_string();
            for (metric, own, value) in counters(&truth, machine).into_iter().chain(ratios(&truth))
            {
                let labels = [&own[..], &[("cache_id", &id)]].concat();
                let at = |scrape: &Scrape| scrape.sum(Scope::Cache, metric, &labels);
                let start = if metric == Metric::TopdownRatio { 0.0 } else { at(&earlier.0) };
                let error = (at(&later.0) - start) / value - 1.0;
                errors.entry(format!("{metric:?}{own:?}")).or_default().push(error);
            }
        }
        earlier = later;
    }
    errors
}

/// The bias and the p95 error of each series, on AMD and on Intel.
fn study(minutes: usize, workload: fn(u64) -> Workload) -> Vec<(String, f64, f64)> {
    let zen4 = Machine::zen4(Shape::smt(1, CACHES, 8));
    let mut findings = Vec::new();
    for machine in [zen4, Machine::sapphire_rapids(Shape::smt(CACHES, 1, 8))] {
        for (series, mut errors) in errors(&machine, minutes, workload) {
            let bias = errors.iter().sum::<f64>() / errors.len() as f64;
            errors.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
            let p95 = errors[(errors.len() * 95).div_ceil(100) - 1].abs();
            let series = format!("{} {series}", machine.host.model.vendor);
            println!("bias {:+.2} %, p95 {:.2} %: {series}", bias * 100.0, p95 * 100.0);
            findings.push((series, bias, p95));
        }
    }
    findings
}

fn assert_unbiased(findings: &[(String, f64, f64)]) {
    let biased: Vec<_> = findings.iter().filter(|(_, bias, _)| bias.abs() >= 0.02).collect();
    assert!(biased.is_empty(), "{biased:?}");
}

fn assert_accurate(findings: &[(String, f64, f64)]) {
    assert_unbiased(findings);
    let noisy: Vec<_> = findings.iter().filter(|(_, _, p95)| *p95 >= 0.05).collect();
    assert!(noisy.is_empty(), "{noisy:?}");
}

#[test]
fn estimates_hold_under_a_phase_changing_load() {
    assert_accurate(&study(10, Workload::phase_changing));
}

#[test]
fn estimates_hold_under_short_bursts() {
    assert_accurate(&study(5, |seed| Workload::bursty(seed, Duration::from_millis(2))));
}

#[test]
fn estimates_hold_for_a_mostly_idle_service() {
    let requests =
        |seed| Workload::mostly_idle(seed, Duration::from_millis(1), vec![Profile::service()]);
    assert_accurate(&study(25, requests));
}

/// Each CPU has only five to ten bursts a second, and a turn sees few of them.
const RARE_BURSTS: [fn(u64) -> Workload; 2] = [
    |seed| Workload::bursty(seed, Duration::from_millis(50)),
    |seed| Workload::mostly_idle(seed, Duration::from_millis(5), Profile::all()),
];

/// An event is seen a seventh of the time, so no scaling can make these as good as the others.
#[test]
fn estimates_are_unbiased_but_noisier_under_rare_bursts() {
    for workload in RARE_BURSTS {
        let findings = study(20, workload);
        assert_unbiased(&findings);
        assert!(findings.iter().all(|(_, _, p95)| *p95 < 0.2), "{findings:?}");
    }
}

#[test]
fn gauges_forget_what_has_left_the_window() {
    let sim = busy(Machine::zen4(Shape::flat(4)));
    let mut rig = Rig::start(&sim, &settings());
    rig.run(100.0);
    sim.run_everywhere(|_| Workload::steady(Profile::streaming()));
    let before = sim.truth(sim.cpus());
    let scrape = rig.scrape_after(70.0);
    for (metric, labels, share) in ratios(&sim.truth(sim.cpus()).since(&before)) {
        assert_within(0.5, scrape.host(metric, &labels), share, &labels);
    }
}

#[test]
fn scrapes_do_not_affect_gauges() {
    let gauges_after = |scrapes: u32| {
        let sim = busy(Machine::zen4(Shape::flat(4)));
        let mut rig = Rig::start(&sim, &settings());
        for profile in [Profile::compute(), Profile::streaming(), Profile::contended()] {
            sim.run_everywhere(|_| Workload::steady(profile.clone()));
            (0..scrapes).for_each(|_| drop(rig.scrape_after(25.0 / f64::from(scrapes))));
        }
        let scrape = rig.scrape();
        let shares = scrape.by(Scope::Host, Metric::TopdownRatio, "category");
        shares.into_iter().chain(scrape.by(Scope::Host, Metric::MemoryHitRatio, "level"))
    };
    let (rarely, often): (Vec<_>, Vec<_>) = (gauges_after(1).collect(), gauges_after(20).collect());
    assert_eq!((rarely.len(), often.len()), (5 + 8, 5 + 8));
    for ((name, rarely), (_, often)) in rarely.into_iter().zip(often) {
        assert!((rarely - often).abs() < 0.005, "{name}: {rarely} or {often}");
    }
}
