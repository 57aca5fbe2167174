//! How the push is doing, as metrics.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::answer::Outcome;
use crate::model::{Metric, Point, Snapshot, Value};

/// Written by the pusher, and read by the collector thread for each snapshot.
#[derive(Clone, Default)]
pub struct PushHealth(Arc<Mutex<Tally>>);

#[derive(Default)]
pub(super) struct Tally {
    /// `None` until the first push has an outcome.
    pub is_up: Option<bool>,
    pub requests: [u64; Outcome::COUNT],
    pub points_dropped: u64,
}

impl PushHealth {
    pub(super) fn tally(&self) -> MutexGuard<'_, Tally> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn report(&self, snapshot: &mut Snapshot) {
        let (tally, subject) = (self.tally(), Arc::default());
        let mut add = |metric, own: &[_], value| {
            snapshot.add(None, metric, Point::new(&subject, own, Value::Integer(value)));
        };
        if let Some(is_up) = tally.is_up {
            add(Metric::OtlpUp, &[], is_up.into());
        }
        for (outcome, count) in Outcome::ALL.iter().zip(tally.requests) {
            add(Metric::OtlpRequests, &[outcome.name()], count);
        }
        add(Metric::OtlpPointsDropped, &[], tally.points_dropped);
    }
}
