//! What a CPU runs as time goes by.

use std::time::Duration;

use fastrand::Rng;

use crate::{Profile, ROOT_CGROUP};

/// A span in which nothing changes.
#[derive(Clone, Copy, Debug)]
pub struct Phase {
    pub length: Duration,
    /// An index into the workload's profiles.
    pub profile: usize,
    /// The share of the time in which the CPU is not halted.
    pub busy: f64,
}

/// An endless run of phases, made only as they are needed.
pub struct Workload {
    pub(crate) profiles: Vec<Profile>,
    /// The cgroup that each profile runs in. A CPU that is not busy at all is in the root.
    pub(crate) cgroups: Vec<u64>,
    pub(crate) next_phase: Box<dyn FnMut() -> Phase + Send>,
}

impl Workload {
    pub fn new(profiles: Vec<Profile>, next_phase: impl FnMut() -> Phase + Send + 'static) -> Self {
        Self {
            cgroups: vec![ROOT_CGROUP; profiles.len()],
            profiles,
            next_phase: Box::new(next_phase),
        }
    }

    /// With one cgroup for each profile.
    pub fn in_cgroups(self, cgroups: Vec<u64>) -> Self {
        assert_eq!(cgroups.len(), self.profiles.len());
        Self { cgroups, ..self }
    }

    /// Each cgroup in turn runs its profile for a random time of the given mean. The root idles.
    pub fn taking_turns(seed: u64, tasks: Vec<(u64, Profile, Duration)>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let turns: Vec<_> = tasks
            .iter()
            .map(|(cgroup, _, mean)| (*cgroup != ROOT_CGROUP, mean.as_secs_f64()))
            .collect();
        let mut turns = turns.into_iter().enumerate().cycle();
        let (cgroups, profiles) =
            tasks.into_iter().map(|(cgroup, profile, _)| (cgroup, profile)).unzip();
        let next_phase = move || {
            let (profile, (is_busy, mean)) = turns.next().expect("there is a task");
            Phase { length: exponential(&mut rng, mean), profile, busy: is_busy.into() }
        };
        Self::new(profiles, next_phase).in_cgroups(cgroups)
    }

    pub fn steady(profile: Profile) -> Self {
        Self::new(vec![profile], || Phase { length: Duration::MAX, profile: 0, busy: 1.0 })
    }

    pub fn idle() -> Self {
        let halted = Phase { length: Duration::MAX, profile: 0, busy: 0.0 };
        Self::new(vec![Profile::compute()], move || halted)
    }

    /// Busy a quarter of the time, in bursts of mean length `burst`, each of any profile.
    pub fn bursty(seed: u64, burst: Duration) -> Self {
        Self::on_and_off(seed, Profile::all(), burst, 3.0, 0.0)
    }

    /// Busy a twentieth of the time, over a faint background. Each burst is of one of `profiles`.
    pub fn mostly_idle(seed: u64, burst: Duration, profiles: Vec<Profile>) -> Self {
        Self::on_and_off(seed, profiles, burst, 19.0, 0.002)
    }

    /// Always busy, with a quite different kind of code about every two seconds.
    pub fn phase_changing(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let profiles = Profile::all();
        let kinds = profiles.len();
        Self::new(profiles, move || Phase {
            length: exponential(&mut rng, 2.0),
            profile: rng.usize(..kinds),
            busy: 1.0,
        })
    }

    fn on_and_off(
        seed: u64,
        profiles: Vec<Profile>,
        burst: Duration,
        pause_in_bursts: f64,
        background: f64,
    ) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (mean_on, mean_off) = (burst.as_secs_f64(), burst.as_secs_f64() * pause_in_bursts);
        let kinds = profiles.len();
        let mut on = rng.bool();
        Self::new(profiles, move || {
            on = !on;
            let (mean, busy) = if on { (mean_on, 1.0) } else { (mean_off, background) };
            Phase { length: exponential(&mut rng, mean), profile: rng.usize(..kinds), busy }
        })
    }
}

fn exponential(rng: &mut Rng, mean_seconds: f64) -> Duration {
    Duration::from_secs_f64(mean_seconds * (1.0 - rng.f64()).ln().abs())
}
