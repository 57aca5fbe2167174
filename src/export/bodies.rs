//! The encodings of the latest snapshot, each made at most once.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};

use bytes::Bytes;

use super::filter::Filter;
use super::gzip::Gzip;
use super::{Format, prometheus_protobuf};
use crate::model::Snapshot;

/// Clients choose the filters, and must not be able to make us encode and keep a body for each.
const MAX_FILTERED: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("over {MAX_FILTERED} different filters within a second")]
    TooManyFilters,
    #[error("cannot encode the metrics")]
    Encoding(#[from] fmt::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Syntax {
    Text(Format),
    Protobuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coding {
    Identity,
    Gzip,
}

/// What a scrape asks for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variant {
    pub(super) filter: Filter,
    pub(super) syntax: Syntax,
    pub(super) coding: Coding,
}

#[derive(Default)]
pub struct Bodies {
    latest: BTreeMap<Variant, Body>,
    gzip: Option<Gzip>,
}

struct Body {
    of: Weak<Snapshot>,
    bytes: Bytes,
}

impl Syntax {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Text(format) => format.content_type(),
            Self::Protobuf => {
                "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; \
                 encoding=delimited"
            }
        }
    }
}

impl Variant {
    /// Of all collectors.
    pub fn new(syntax: Syntax, coding: Coding) -> Self {
        Self { filter: Filter::default(), syntax, coding }
    }
}

impl Bodies {
    pub fn get(&mut self, snapshot: &Arc<Snapshot>, variant: Variant) -> Result<Bytes, BodyError> {
        let is_current = |body: &Body| body.of.as_ptr() == Arc::as_ptr(snapshot);
        let old = self.latest.remove(&variant);
        self.latest.retain(|variant, body| variant.filter.is_empty() || is_current(body));
        let filtered = self.latest.keys().filter(|variant| !variant.filter.is_empty()).count();
        let bytes = match old {
            Some(body) if is_current(&body) => body.bytes,
            _ if !variant.filter.is_empty() && filtered >= MAX_FILTERED => {
                return Err(BodyError::TooManyFilters);
            }
            old => {
                // The old buffer serves again unless a slow client is still reading it.
                let old = old.and_then(|body| body.bytes.try_into_mut().ok());
                self.encode(snapshot, &variant, old.map(Vec::from).unwrap_or_default())?
            }
        };
        self.latest.insert(variant, Body { of: Arc::downgrade(snapshot), bytes: bytes.clone() });
        Ok(bytes)
    }

    fn encode(
        &mut self,
        snapshot: &Arc<Snapshot>,
        variant: &Variant,
        mut buffer: Vec<u8>,
    ) -> Result<Bytes, fmt::Error> {
        let filtered = variant.filter.apply(snapshot).map(Arc::new);
        let snapshot = filtered.as_ref().unwrap_or(snapshot);
        buffer.clear();
        match (variant.coding, variant.syntax) {
            (Coding::Identity, Syntax::Text(format)) => {
                let mut text = String::from_utf8(buffer).unwrap_or_default();
                format.write(snapshot, &mut text)?;
                buffer = text.into();
            }
            (Coding::Identity, Syntax::Protobuf) => prometheus_protobuf::write(snapshot, |part| {
                buffer.extend_from_slice(part);
                Ok(())
            })?,
            (Coding::Gzip, syntax) => {
                let mut stream = self.gzip.get_or_insert_default().stream(&mut buffer);
                match syntax {
                    Syntax::Text(format) => format.write(snapshot, &mut stream)?,
                    Syntax::Protobuf => {
                        prometheus_protobuf::write(snapshot, |part| stream.write(part))?
                    }
                }
                stream.finish()?;
            }
        }
        Ok(buffer.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Collector, Metric, Point, Value};

    fn snapshot(fds: u64) -> Arc<Snapshot> {
        let mut snapshot = Snapshot::default();
        let point = Point::new(&Arc::default(), &[], Value::Integer(fds));
        snapshot.add(None, Metric::ProcessOpenFds, point);
        Arc::new(snapshot)
    }

    #[test]
    fn a_body_is_shared_until_the_snapshot_changes_and_outlives_it() {
        let mut bodies = Bodies::default();
        let mut get = |snapshot: &_| {
            bodies
                .get(snapshot, Variant::new(Syntax::Text(Format::Text), Coding::Identity))
                .unwrap()
        };
        let first = snapshot(1);
        let held = get(&first);
        assert_eq!(get(&first).as_ptr(), held.as_ptr());
        drop(first);
        for fds in [22, 3] {
            assert!(
                get(&snapshot(fds))
                    .ends_with(format!("gauge\nprocess_open_fds {fds}\n").as_bytes())
            );
        }
        assert!(held.ends_with(b"process_open_fds 1\n"));
    }

    #[test]
    fn a_snapshot_is_encoded_for_eight_filters_and_always_as_a_whole() {
        let (mut bodies, whole) = (Bodies::default(), Variant::new(Syntax::Protobuf, Coding::Gzip));
        let filters: std::collections::BTreeSet<_> = (Collector::ALL.iter())
            .flat_map(|a| {
                Collector::ALL.iter().map(move |b| format!("exclude[]={a}&exclude[]={b}"))
            })
            .map(|query| Filter::from_query(&query).unwrap())
            .collect();
        let mut served = |snapshot: &Arc<Snapshot>, skipped: usize| {
            let variants =
                filters.iter().skip(skipped).map(|f| Variant { filter: f.clone(), ..whole });
            let count = variants.filter(|v| bodies.get(snapshot, v.clone()).is_ok()).count();
            assert!(bodies.get(snapshot, whole.clone()).is_ok());
            count
        };
        let (first, second) = (snapshot(1), snapshot(2));
        assert_eq!([served(&first, 0), served(&first, 3), served(&second, 9)], [8, 5, 8]);
    }
}
