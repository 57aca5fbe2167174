use std::time::Duration;

use crate::model::MemorySettings;

/// A ring holds over 6,000 samples a second at this pace.
const DRAIN_EVERY: Duration = Duration::from_millis(125);
/// Samples a second on one CPU: twice what the periods are chosen for.
const FLOOD: f64 = 4000.0;
/// IBS takes no period much longer than this many times its first.
const MAX_WEIGHT: u64 = 16;
/// Quiet windows before the period is halved again.
const CALM_WINDOWS: u32 = 6;
/// Steps of the golden ratio spread over a period most evenly, and keep time with no job.
const PHASE_STEP: f64 = 0.381_966;

/// When memory is sampled, and at which multiple of the first period.
pub struct Window {
    settings: MemorySettings,
    /// The start of the period of the next window, and where in it that opens, from 0 to 1.
    period: Duration,
    phase: f64,
    open: Option<Open>,
    pub weight: u64,
    calm_windows: u32,
    /// What the last whole window cost the busiest CPU.
    cost: Duration,
}

struct Open {
    closes: Duration,
    last_drain: Duration,
    is_calm: bool,
    cost: Duration,
}

impl Window {
    pub fn new(settings: &MemorySettings, now: Duration) -> Self {
        Self {
            settings: settings.clone(),
            period: now,
            phase: 0.0,
            open: None,
            weight: 1,
            calm_windows: 0,
            cost: Duration::ZERO,
        }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// The time of the next opening, drain or closing.
    pub fn next_step(&self) -> Duration {
        self.open
            .as_ref()
            .map_or(self.opens(), |open| open.closes.min(open.last_drain + DRAIN_EVERY))
    }

    fn opens(&self) -> Duration {
        let MemorySettings { every, window, .. } = self.settings;
        // Narrower for long windows, so that one is over before the next.
        let spread = every.saturating_sub(window).div_f64(1.0 - PHASE_STEP).min(every);
        self.period + spread.mul_f64(self.phase)
    }

    /// The share of its time that sampling takes of the busiest CPU.
    pub fn load(&self) -> f64 {
        self.cost.div_duration_f64(self.settings.every)
    }

    pub fn is_over(&self, now: Duration) -> bool {
        self.open.as_ref().is_some_and(|open| now >= open.closes)
    }

    pub fn opened(&mut self, now: Duration) {
        let MemorySettings { every, window, .. } = self.settings;
        self.open = Some(Open {
            closes: now + window,
            last_drain: now,
            is_calm: true,
            cost: Duration::ZERO,
        });
        // A late window keeps the rhythm, but those missed in a long stall are not made up for.
        self.period = every + if now < self.opens() + every / 2 { self.period } else { now };
        self.phase = (self.phase + PHASE_STEP).fract();
    }

    /// Takes the most records and the highest cost of any CPU since the last drain. Returns whether
    /// the weight rose.
    pub fn drained(
        &mut self,
        now: Duration,
        most_records: u64,
        cost: Duration,
        overflowed: bool,
    ) -> bool {
        let Some(open) = &mut self.open else { return false };
        let span = now.saturating_sub(open.last_drain).max(DRAIN_EVERY / 2);
        let rate = most_records as f64 / span.as_secs_f64();
        open.last_drain = now;
        open.cost += cost;
        open.is_calm &= rate < FLOOD / 4.0 && !overflowed;
        let floods = (rate > FLOOD || overflowed) && self.weight < MAX_WEIGHT;
        self.weight *= if floods { 2 } else { 1 };
        floods
    }

    /// Returns whether the weight fell.
    pub fn closed(&mut self) -> bool {
        self.cost = self.open.as_ref().map_or(Duration::ZERO, |open| open.cost);
        let was_calm = self.open.take().is_some_and(|open| open.is_calm);
        self.calm_windows = if was_calm && self.weight > 1 { self.calm_windows + 1 } else { 0 };
        let relaxes = self.calm_windows == CALM_WINDOWS;
        if relaxes {
            (self.weight, self.calm_windows) = (self.weight / 2, 0);
        }
        relaxes
    }
}
