//! The demo shows what it promises.

use std::collections::BTreeSet;
use std::time::Duration;

use uarch_exporter::model::{Collector, Metric, Scope, Settings};
use uarch_exporter::perf::Kernel;
use uarch_sim::{Sim, demo};

use crate::rig::{Rig, Scrape};

/// The caches in which over a tenth of the fills between two scrapes came from another CCX.
fn cross_ccx_caches(first: &Scrape, last: &Scrape) -> Vec<u32> {
    let is_high = |id: &u32| {
        let id = id.to_string();
        let rise = |level: &[(&str, &str)]| {
            let labels = [level, &[("cache_id", &id)]].concat();
            let at = |scrape: &Scrape| scrape.sum(Scope::Cache, Metric::DemandFills, &labels);
            at(last) - at(first)
        };
        rise(&[("level", "peer_cache")]) + rise(&[("level", "remote_cache")]) > rise(&[]) / 10.0
    };
    (0..32).step_by(2).filter(is_high).collect()
}

#[test]
fn the_episode_shows_on_its_caches_then_ends_and_recurs() {
    let sim = Sim::new(demo::machine());
    demo::start(&sim);
    let mut rig = Rig::start(&sim, &Settings::default());
    let (early, calm) = (rig.scrape_after(5.0), rig.scrape_after(10.0));
    assert_eq!(calm.sum(None, Metric::CpuInfo, &[("source", "simulated")]), 1.0);
    Collector::switchable().for_each(|collector| calm.assert_healthy(collector));
    assert_eq!(cross_ccx_caches(&early, &calm), [0; 0]);
    assert_eq!(cross_ccx_caches(&calm, &rig.scrape_after(15.0)), demo::EPISODE_CACHES);

    let episode = rig.scrape_after(60.0);
    let at = |scrape: &Scrape, metric, labels: &[(&str, &str)]| {
        scrape.find(Scope::Cache, metric, &[labels, &[("cache_id", "16")]].concat())
    };
    for (metric, labels) in [
        (Metric::TopdownRatio, &[("category", "backend_bound")][..]),
        (Metric::LoadLatencyPercentile, &[("level", "beyond_l1"), ("percentile", "50")]),
    ] {
        let [before, during] = [&calm, &episode].map(|scrape| at(scrape, metric, labels).unwrap());
        assert!(during > before * 1.5, "{metric:?} went from {before} to {during}");
    }
    assert_eq!(at(&calm, Metric::MemorySamples, &[("snoop", "hitm")]), None);
    assert!(at(&episode, Metric::MemorySamples, &[("snoop", "hitm")]) > Some(50.0));
    let contended = [("snoop", "hitm"), ("level", "peer_cache")];
    let fighters: BTreeSet<_> = (episode.points(Scope::Cgroup, Metric::MemorySamples, &contended))
        .map(|point| [1, 2].map(|label| point.subject.labels[label].1.as_str()))
        .collect();
    assert_eq!(fighters, [demo::EPISODE_POD].into());
    assert_eq!(episode.sum(Scope::Cgroup, Metric::L3Caches, &[("pod", demo::EPISODE_POD[1])]), 4.0);
    drop(rig);

    for (second, caches) in
        [(demo::EPISODE.end, &[][..]), (demo::ROUND + demo::EPISODE.start, &demo::EPISODE_CACHES)]
    {
        sim.advance(Duration::from_secs(second) - sim.now());
        let mut rig = Rig::start(&sim, &Settings::default());
        assert_eq!(cross_ccx_caches(&rig.scrape_after(3.0), &rig.scrape_after(3.0)), caches);
    }
}
