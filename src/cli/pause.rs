//! Lends the counters to someone who wants `perf` to themselves.

use std::io;
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

use crate::export::Feed;

/// From now on SIGUSR1 pauses and SIGUSR2 resumes.
pub fn on_signals(feed: &Arc<Feed>) -> io::Result<()> {
    for (kind, is_paused, message) in [
        (SignalKind::user_defined1(), true, "pausing on SIGUSR1; SIGUSR2 resumes"),
        (SignalKind::user_defined2(), false, "resuming on SIGUSR2"),
    ] {
        let (mut signal, feed) = (signal(kind)?, Arc::clone(feed));
        tokio::spawn(async move {
            while signal.recv().await.is_some() {
                feed.set_paused(is_paused).await;
                log::info!("{message}");
            }
        });
    }
    Ok(())
}
