//! A snapshot as OTLP requests.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use prost::Message;

use super::messages::{
    AnyValue, Attribute, Buckets, CUMULATIVE, Data, ExportRequest, HistogramPoint,
    InstrumentationScope, Metric, NumberPoint, Resource, ResourceMetrics, ScopeMetrics,
};
use super::names::name_and_unit;
use crate::model::{Family, Histogram, Kind, Point, Snapshot, Value};

/// Well under gRPC's usual 4 MiB, and also under nginx's 1 MiB.
const MAX_BYTES: usize = 1_000_000;
/// More than the tags and lengths around a point, and around a metric or a request.
const POINT_FRAME: usize = 4;
const FRAME: usize = 128;

/// One encoded `ExportMetricsServiceRequest`.
pub struct Batch {
    pub message: Bytes,
    pub points: u64,
}

pub struct Encoder {
    resource: Resource,
    /// When the counters began at zero.
    start: SystemTime,
}

impl Encoder {
    pub fn new(resource: &BTreeMap<String, String>, start: SystemTime) -> Self {
        let attributes = resource.iter().map(|(key, value)| attribute(key.clone(), value));
        Self { resource: Resource { attributes: attributes.collect() }, start }
    }

    /// Each is made only when it is asked for, so a large host holds one at a time.
    pub fn batches(&self, snapshot: &Snapshot) -> impl Iterator<Item = Batch> {
        let time = snapshot.taken.unwrap_or_else(SystemTime::now);
        let mut points = (snapshot.families.iter().enumerate())
            .flat_map(move |(index, family)| {
                family.points.iter().map(move |point| (index, self.point(family, point, time)))
            })
            .peekable();
        std::iter::from_fn(move || {
            let (mut metrics, mut count) = (Vec::new(), 0);
            let mut size = FRAME + self.resource.encoded_len();
            while let Some(&(index, _)) = points.peek() {
                let (family, mut taken) = (&snapshot.families[index], Vec::new());
                let mut metric = described(family);
                size += FRAME + metric.encoded_len();
                while let Some((_, point)) = points.next_if(|(of, point)| {
                    *of == index && (count == 0 || size + POINT_FRAME + point.len() <= MAX_BYTES)
                }) {
                    (size, count) = (size + POINT_FRAME + point.len(), count + 1);
                    taken.push(point);
                }
                if taken.is_empty() {
                    break;
                }
                fill(&mut metric, family.metric.definition().kind, taken);
                metrics.push(metric);
            }
            (count > 0).then(|| Batch { message: self.request(metrics), points: count })
        })
    }

    fn request(&self, metrics: Vec<Metric>) -> Bytes {
        let (name, version) = (env!("CARGO_PKG_NAME").into(), env!("CARGO_PKG_VERSION").into());
        let scope_metrics = ScopeMetrics { scope: InstrumentationScope { name, version }, metrics };
        let resource_metrics = ResourceMetrics { resource: self.resource.clone(), scope_metrics };
        ExportRequest { resource_metrics }.encode_to_vec().into()
    }

    fn point(&self, family: &Family, point: &Point, time: SystemTime) -> Vec<u8> {
        // To Prometheus an empty label is no label.
        let labels = point.labels(family.metric).filter(|(_, value)| !value.is_empty());
        let attributes = labels.map(|(name, value)| attribute(name, value)).collect();
        let start = match family.metric.definition().kind {
            Kind::Gauge => 0,
            _ => nanoseconds(point.subject.since.unwrap_or(self.start).min(time)),
        };
        let time = nanoseconds(time);
        let as_int = match &point.value {
            Value::Integer(number) => i64::try_from(*number).ok(),
            Value::Float(_) => None,
            Value::Histogram(histogram) => {
                let (first, counts) = histogram.buckets();
                // OTLP numbers a bucket by its lower edge, and Prometheus by its upper one.
                let positive = Buckets { offset: first as i32 - 1, counts: counts.into() };
                let (count, sum) = (histogram.count(), histogram.sum() as f64);
                let scale = Histogram::SCHEMA as i32;
                return HistogramPoint { attributes, start, time, count, sum, scale, positive }
                    .encode_to_vec();
            }
        };
        let as_double = as_int.is_none().then(|| point.value.as_f64());
        NumberPoint { attributes, start, time, as_double, as_int }.encode_to_vec()
    }
}

fn described(family: &Family) -> Metric {
    let ((name, unit), help) = (name_and_unit(family), family.metric.definition().help);
    Metric { name, description: help.into(), unit: unit.into(), ..Metric::default() }
}

fn fill(metric: &mut Metric, kind: Kind, points: Vec<Vec<u8>>) {
    let (place, temporality) = match kind {
        Kind::Gauge => (&mut metric.gauge, 0),
        Kind::Counter => (&mut metric.sum, CUMULATIVE),
        Kind::Histogram => (&mut metric.exponential_histogram, CUMULATIVE),
    };
    *place = Some(Data { points, temporality, is_monotonic: kind == Kind::Counter });
}

fn attribute(key: impl Into<Bytes>, value: &str) -> Attribute {
    Attribute { key: key.into(), value: AnyValue { text: value.into() } }
}

fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;
    use crate::model::{self, Scope, Subject};

    fn at(seconds: u64) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(seconds)
    }

    /// The size of each request, and all points of sums.
    fn sent(snapshot: Snapshot) -> (Vec<usize>, Vec<NumberPoint>) {
        let (mut sizes, mut points) = (Vec::new(), Vec::new());
        let snapshot = Snapshot { taken: Some(at(9)), ..snapshot };
        for batch in Encoder::new(&BTreeMap::new(), at(1)).batches(&snapshot) {
            sizes.push(batch.message.len());
            let request = ExportRequest::decode(batch.message).unwrap();
            let metrics = request.resource_metrics.scope_metrics.metrics.into_iter();
            let encoded: Vec<_> = metrics.flat_map(|metric| metric.sum.unwrap().points).collect();
            assert_eq!(encoded.len() as u64, batch.points);
            points.extend(encoded.iter().map(|point| NumberPoint::decode(&point[..]).unwrap()));
        }
        (sizes, points)
    }

    #[test]
    fn a_large_snapshot_is_split_and_loses_nothing() {
        let (mut snapshot, subject) =
            (Snapshot::default(), Subject::new([("cgroup", "x".repeat(500))]));
        for number in 0..10_000 {
            let metric =
                if number < 7000 { model::Metric::Cycles } else { model::Metric::PageFaults };
            snapshot.add(
                Some(Scope::Cgroup),
                metric,
                Point::new(&subject, &[], Value::Integer(number)),
            );
        }
        let (sizes, points) = sent(snapshot);
        assert!(sizes.len() == 6 && sizes.iter().all(|&size| size <= 1_000_000), "{sizes:?}");
        assert!(points.iter().map(|point| point.as_int.unwrap()).eq(0..10_000));
        assert!(sent(Snapshot::default()).0.is_empty());
    }

    #[test]
    fn a_late_subject_has_its_own_start_and_a_huge_count_stays_positive() {
        let mut snapshot = Snapshot::default();
        for (since, count) in [(None, 0), (Some(at(5)), u64::MAX)] {
            let subject = Arc::new(Subject { since, ..Subject::default() });
            let point = Point::new(&subject, &[], Value::Integer(count));
            snapshot.add(Some(Scope::Cgroup), model::Metric::Cycles, point);
        }
        let found: Vec<_> =
            sent(snapshot).1.iter().map(|p| (p.start, p.time, p.as_int, p.as_double)).collect();
        let early = (1_000_000_000, 9_000_000_000, Some(0), None);
        assert_eq!(found, [early, (5_000_000_000, 9_000_000_000, None, Some(2f64.powi(64)))]);
    }
}
