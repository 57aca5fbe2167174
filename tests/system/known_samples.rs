//! `known-samples FILE --web.listen-address=ADDRESS` serves the latencies that the file lists.
//!
//! For the system tests, which can then compare a quantile with the exact one.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, future};

use uarch_exporter::export::{self, Feed, ListenAddress, Source, WebConfig};
use uarch_exporter::model::{Histogram, Metric, Point, Scope, Snapshot, Value};

struct Known(Histogram);

impl Source for Known {
    fn step(&mut self) -> Duration {
        Duration::MAX
    }

    fn snapshot(&mut self) -> Snapshot {
        let point = Point::new(&Arc::default(), &["l3"], Value::Histogram(self.0.clone().into()));
        let mut snapshot = Snapshot::default();
        snapshot.add(Some(Scope::Host), Metric::LoadLatency, point);
        snapshot
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, file, flag] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: known-samples FILE --web.listen-address=ADDRESS".into());
    };
    let address: ListenAddress = flag.trim_start_matches("--web.listen-address=").parse()?;
    let mut histogram = Histogram::default();
    for cycles in fs::read_to_string(file)?.split_whitespace() {
        histogram.record(cycles.parse()?, 1);
    }
    let (feed, _started) = Feed::spawn(|| Ok::<_, ()>(Known(histogram)))?;
    export::serve(vec![address.bind()?], WebConfig::default(), feed.into());
    future::pending().await
}
