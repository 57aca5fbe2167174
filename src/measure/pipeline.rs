use std::time::Duration;

use super::measurer::Measurer;
use crate::collect::{Session, StartError};
use crate::model::{Settings, Snapshot};
use crate::perf::Kernel;

/// The collector joined to its sink. One thread drives it.
pub struct Pipeline<K: Kernel> {
    session: Session<K>,
    measurer: Measurer,
}

impl<K: Kernel> Pipeline<K> {
    pub fn start(kernel: K, settings: &Settings) -> Result<Self, StartError> {
        let (session, measurer) = Session::start(kernel, settings, |host, family, now| {
            Measurer::new(settings, host, family, K::SOURCE, now)
        })?;
        Ok(Self { session, measurer })
    }

    /// Does what is due, and returns how long nothing else is.
    pub fn step(&mut self) -> Duration {
        self.session.step(&mut self.measurer)
    }

    /// Reads afresh, and returns all measures and the collectors' health.
    pub fn snapshot(&mut self) -> Snapshot {
        self.session.read(&mut self.measurer);
        self.measurer.snapshot(self.session.now(), self.session.problems())
    }
}
