use std::time::Duration;

/// Long enough to program counters twenty times less often than the kernel's own rotation does.
const TURN: Duration = Duration::from_millis(120);
/// The part of each CPU's budget that goes to the calls that change turns.
const TURN_SHARE_OF_BUDGET: f64 = 0.4;
/// The most that changing turns may take of the CPU that runs the collector, in budgets.
const COLLECTOR_BUDGETS: f64 = 10.0;
const LONGEST_TURN: Duration = Duration::from_secs(60);

/// Chooses the length of turns from what changing them costs.
pub struct Pace {
    budget: f64,
    /// Smoothed, in seconds for all CPUs.
    cost: Option<f64>,
    /// The share of each CPU's time that changing turns takes at the present pace.
    pub load: f64,
    random: fastrand::Rng,
}

impl Pace {
    pub fn new(budget: f64, seed: u64) -> Self {
        Self { budget, cost: None, load: 0.0, random: fastrand::Rng::with_seed(seed) }
    }

    pub fn record_change(&mut self, cost: Duration) {
        let cost = cost.as_secs_f64();
        self.cost = Some(self.cost.map_or(cost, |smoothed| smoothed + (cost - smoothed) / 8.0));
    }

    /// The shortest turn, so that the first round ends soon.
    pub fn first_turn(&mut self) -> Duration {
        TURN.mul_f64(self.jitter())
    }

    pub fn turn(&mut self, cpus: usize) -> Duration {
        let shares = (cpus as f64 * TURN_SHARE_OF_BUDGET).min(COLLECTOR_BUDGETS);
        let affordable = self.cost.unwrap_or(0.0) / (self.budget * shares);
        let length = affordable.max(TURN.as_secs_f64()).min(LONGEST_TURN.as_secs_f64());
        self.load = self.cost.unwrap_or(0.0) / length / cpus.max(1) as f64;
        Duration::from_secs_f64(length * self.jitter())
    }

    /// Keeps periodic loads from falling into step with the round.
    fn jitter(&mut self) -> f64 {
        0.75 + self.random.f64() / 2.0
    }
}

/// Spaces out attempts that may keep failing.
pub struct Backoff {
    last: Duration,
    wait: Duration,
}

impl Backoff {
    const SHORTEST: Duration = Duration::from_secs(1);
    const LONGEST: Duration = Duration::from_secs(16);

    pub fn new(now: Duration) -> Self {
        Self { last: now, wait: Duration::ZERO }
    }

    pub fn is_due(&self, now: Duration) -> bool {
        now >= self.last + self.wait
    }

    pub fn is_due_if_urgent(&self, now: Duration) -> bool {
        now >= self.last + self.wait.min(Self::SHORTEST)
    }

    pub fn attempted(&mut self, now: Duration) {
        let was_calm = now >= self.last + self.wait + Self::LONGEST;
        let wait = if was_calm { Duration::ZERO } else { self.wait * 2 };
        *self = Self { last: now, wait: wait.clamp(Self::SHORTEST, Self::LONGEST) };
    }
}
