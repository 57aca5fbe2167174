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

/// Starts the scenario on a simulation of [`machine`].
pub fn start(sim: &Sim) {
    sim.set_watchdog(true);
    sim.run_everywhere(workload);
}

fn workload(cpu: u32) -> Workload {
    let ccx = cpu / CORES_PER_CCX % CCXS;
    let takes_part = EPISODE_CACHES.contains(&(ccx * CORES_PER_CCX));
    let (usual, usual_load) = match ccx % 8 {
        0 | 1 => (Profile::service(), 0.55),
        2 => (Profile::service(), 0.3),
        3 | 4 => (Profile::compute(), 0.85),
        5 => (Profile::streaming(), 0.7),
        6 => (Profile::streaming(), 0.35),
        _ => (Profile::service(), 0.06),
    };
    let mut rng = Rng::with_seed(cpu.into());
    let mut seconds = 0..;
    let profiles = vec![usual, Profile::service(), Profile::contended()];
    Workload::new(profiles, move || {
        let second = seconds.next().unwrap_or_default();
        let swell = 1.0 + 0.15 * (second as f64 / 40.0 + f64::from(ccx)).sin();
        let (profile, load) = if takes_part && EPISODE.contains(&(second % ROUND)) {
            (2, 0.85)
        } else {
            // Now and then some other task gets the CPU.
            (usize::from(rng.u8(..10) == 0), usual_load)
        };
        let busy = (load * swell * (0.9 + 0.2 * rng.f64())).min(1.0);
        Phase { length: Duration::from_secs(1), profile, busy }
    })
}
