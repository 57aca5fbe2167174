//! The host that `cargo run --example demo` serves.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;

use crate::{Machine, Phase, Profile, Shape, Sim, Workload};

const CORES_PER_CCX: u32 = 2;
const CCXS: u32 = 16;

/// The `cache_id` of each CCX that takes part in the episode: two on each socket.
pub const EPISODE_CACHES: [u32; 4] = [0, 2, 16, 18];
/// The seconds of each round in which the episode runs. It lasts long enough to fire an alert.
pub const EPISODE: Range<u64> = 20..440;
/// The length of a round in seconds.
pub const ROUND: u64 = 720;

/// Two sockets of eight CCXs, with 64 CPUs in all.
pub fn machine() -> Machine {
    Machine::zen4(Shape::smt(2, CCXS / 2, CORES_PER_CCX))
}

/// The namespace and name of the pod whose threads fight in the episode.
pub const EPISODE_POD: [&str; 2] = ["shop", "inventory-0"];

/// How often each task of a CPU gets to run.
const LAPS_A_SECOND: u32 = 20;

/// Starts the scenario on a simulation of [`machine`].
pub fn start(sim: &Sim) {
    sim.set_watchdog(true);
    let containers = [
        ("shop", "checkout-7c9f6d-k2x8p", "app"),
        ("shop", "frontend-5b8d4c-m7q2z", "nginx"),
        ("ml", "embedder-6f7b9c-t4w6n", "model"),
        ("analytics", "scanner-0", "worker"),
        ("analytics", "compactor-29301-h5v9d", "compactor"),
        ("kube-system", "coredns-76f75d-r8s3j", "coredns"),
        (EPISODE_POD[0], EPISODE_POD[1], "store"),
    ];
    let pods =
        containers.map(|(namespace, pod, container)| sim.add_container(namespace, pod, container));
    let services = ["kubelet", "containerd"]
        .map(|name| sim.add_cgroup(&format!("/system.slice/{name}.service")));
    sim.run_everywhere(|cpu| workload(cpu, pods, services[cpu as usize % 2]));
}

fn workload(cpu: u32, pods: [u64; 7], service: u64) -> Workload {
    let ccx = cpu / CORES_PER_CCX % CCXS;
    let takes_part = EPISODE_CACHES.contains(&(ccx * CORES_PER_CCX));
    let (pod, usual, usual_load) = match ccx % 8 {
        0 | 1 => (pods[0], Profile::service(), 0.55),
        2 => (pods[1], Profile::service(), 0.3),
        3 | 4 => (pods[2], Profile::compute(), 0.85),
        5 => (pods[3], Profile::streaming(), 0.7),
        6 => (pods[4], Profile::streaming(), 0.35),
        _ => (pods[5], Profile::service(), 0.06),
    };
    let mut rng = Rng::with_seed(cpu.into());
    let mut phases = (0..).flat_map(move |lap: u64| {
        let second = lap / u64::from(LAPS_A_SECOND);
        let swell = 1.0 + 0.15 * (second as f64 / 40.0 + f64::from(ccx)).sin();
        let (own, fighting) = match takes_part && EPISODE.contains(&(second % ROUND)) {
            true => (0.05, 0.8),
            false => (usual_load, 0.0),
        };
        let scale = swell * (0.9 + 0.2 * rng.f64());
        let busy = [(own * scale).min(0.97), fighting * scale * 0.9, 0.02 * rng.f64()];
        let idle = 1.0 - busy.iter().sum::<f64>();
        let phase = |profile, share: f64, busy| Phase {
            length: Duration::from_secs(1).mul_f64(share) / LAPS_A_SECOND,
            profile,
            busy,
        };
        let phases = [0, 1, 2].map(|profile| phase(profile, busy[profile], 1.0));
        phases.into_iter().chain([phase(0, idle, 0.0)]).filter(|phase| !phase.length.is_zero())
    });
    let profiles = vec![usual, Profile::contended(), Profile::service()];
    Workload::new(profiles, move || phases.next().expect("the laps never end"))
        .in_cgroups(vec![pod, pods[6], service])
}
