//! Replaying, and looking at the result.

use std::fs;
use std::path::Path;

use uarch_exporter::measure;
use uarch_exporter::model::{Histogram, Metric, Point, Scope, Settings, Snapshot, Value};

pub fn settings(scopes: &[Scope]) -> Settings {
    Settings { scopes: scopes.iter().copied().collect(), ..Settings::default() }
}

/// The snapshot, or the message for the user.
pub fn replay_path(path: &Path, settings: &Settings) -> Result<Snapshot, String> {
    measure::replay(path, settings).map_err(|error| {
        let message = error.to_string();
        assert!(message.contains(path.to_str().unwrap()) && !message.contains('\n'), "{message}");
        message
    })
}

pub fn replay_with(bytes: &[u8], settings: &Settings) -> Result<Snapshot, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    replay_path(file.path(), settings)
}

pub fn replay(bytes: &[u8]) -> Result<Snapshot, String> {
    replay_with(bytes, &settings(&[Scope::Host]))
}

#[track_caller]
pub fn assert_refused(outcome: Result<Snapshot, String>, words: &str) {
    let Err(message) = outcome else { panic!("accepted, but {words:?} was due") };
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}

/// The points that have all `labels`, written as `op=load level=l1`.
pub fn select<'a>(
    snapshot: &'a Snapshot,
    scope: Option<Scope>,
    metric: Metric,
    labels: &str,
) -> Vec<&'a Point> {
    let has_all = |point: &&Point| {
        let mut wanted = labels.split_whitespace().map(|label| label.split_once('=').unwrap());
        wanted.all(|wanted| point.labels(metric).any(|label| label == wanted))
    };
    snapshot.points(scope, metric).iter().filter(has_all).collect()
}

pub fn sum(snapshot: &Snapshot, scope: Option<Scope>, metric: Metric, labels: &str) -> f64 {
    select(snapshot, scope, metric, labels).iter().map(|point| point.value.as_f64()).sum()
}

pub fn samples(snapshot: &Snapshot, scope: Scope, labels: &str) -> u64 {
    sum(snapshot, Some(scope), Metric::MemorySamples, labels) as u64
}

/// The host's histograms that have all `labels`, merged.
pub fn histogram(snapshot: &Snapshot, metric: Metric, labels: &str) -> Histogram {
    let mut merged = Histogram::default();
    for point in select(snapshot, Some(Scope::Host), metric, labels) {
        let Value::Histogram(histogram) = &point.value else { panic!("not a histogram") };
        merged.merge(histogram);
    }
    merged
}

#[track_caller]
pub fn assert_within_5_percent(found: f64, expected: u32) {
    assert!((found / f64::from(expected) - 1.0).abs() < 0.05, "{found} is not near {expected}");
}
