//! The encodings of the latest snapshot, each made at most once.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};

use bytes::Bytes;

use super::Format;
use super::gzip::Gzip;
use crate::model::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coding {
    Identity,
    Gzip,
}

#[derive(Default)]
pub struct Bodies {
    latest: BTreeMap<(Format, Coding), Body>,
    gzip: Option<Gzip>,
}

#[derive(Default)]
struct Body {
    of: Weak<Snapshot>,
    bytes: Bytes,
}

impl Bodies {
    pub fn get(
        &mut self,
        snapshot: &Arc<Snapshot>,
        format: Format,
        coding: Coding,
    ) -> Result<Bytes, fmt::Error> {
        let body = self.latest.entry((format, coding)).or_default();
        if body.of.as_ptr() != Arc::as_ptr(snapshot) {
            // The old buffer serves again unless a slow client is still reading it.
            let old = std::mem::take(body).bytes;
            let mut buffer = old.try_into_mut().map(Vec::from).unwrap_or_default();
            buffer.clear();
            let bytes = match coding {
                Coding::Identity => {
                    let mut text = String::from_utf8(buffer).unwrap_or_default();
                    format.write(snapshot, &mut text)?;
                    text.into()
                }
                Coding::Gzip => {
                    let mut stream = self.gzip.get_or_insert_default().stream(&mut buffer);
                    format.write(snapshot, &mut stream)?;
                    stream.finish()?;
                    buffer.into()
                }
            };
            *body = Body { of: Arc::downgrade(snapshot), bytes };
        }
        Ok(body.bytes.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Metric, Point, Value};

    fn snapshot(fds: u64) -> Arc<Snapshot> {
        let mut snapshot = Snapshot::default();
        let point = Point::new(&Arc::default(), &[], Value::Integer(fds));
        snapshot.add(None, Metric::ProcessOpenFds, point);
        Arc::new(snapshot)
    }

    #[test]
    fn a_body_is_shared_until_the_snapshot_changes_and_outlives_it() {
        let mut bodies = Bodies::default();
        let mut get = |snapshot: &_| bodies.get(snapshot, Format::Text, Coding::Identity).unwrap();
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
}
