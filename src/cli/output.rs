//! Standard output.

use std::io::{self, Write};
use std::sync::Arc;

use super::RunError;
use crate::export::Format;
use crate::model::Snapshot;

pub fn print(snapshot: &Arc<Snapshot>) -> Result<(), RunError> {
    let mut text = String::new();
    let encoded = Format::Text.write(snapshot, &mut text).map_err(io::Error::other);
    quiet_if_closed(encoded.and_then(|()| io::stdout().write_all(text.as_bytes())))
}

pub fn text(text: &str) -> Result<(), RunError> {
    quiet_if_closed(io::stdout().write_all(text.as_bytes()))
}

/// A reader such as `head` may leave early; that is no failure.
pub fn quiet_if_closed(written: io::Result<()>) -> Result<(), RunError> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(RunError::Output(error)),
        _ => Ok(()),
    }
}
