use std::time::{Duration, Instant};

/// Nanoseconds, which are far cheaper to add than a [`Duration`].
pub type Nanos = u64;

/// The scheduler's tick at `HZ=250`. Multiplexing and throttling go by it.
pub const TICK: Nanos = 4_000_000;

pub fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(Nanos::MAX)
}

pub enum Clock {
    Virtual { now: Nanos },
    Real { start: Instant },
}

impl Clock {
    pub fn now(&self) -> Nanos {
        match self {
            Self::Virtual { now } => *now,
            Self::Real { start } => nanos(start.elapsed()),
        }
    }

    /// Accounts for work that was only simulated. Real time passes by itself.
    pub fn charge(&mut self, span: Nanos) {
        if let Self::Virtual { now } = self {
            *now += span;
        }
    }

    pub fn wait(&mut self, span: Nanos) {
        match self {
            Self::Virtual { now } => *now += span,
            Self::Real { .. } => std::thread::sleep(Duration::from_nanos(span)),
        }
    }
}
