//! Accepts connections and speaks HTTP on them.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};

use super::Feed;
use super::routes::Routes;

/// The pause after a failed accept, which would fail again at once while descriptors are short.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long a connection may take over its next request. Scrapers keep theirs between scrapes.
const REQUEST_DEADLINE: Duration = Duration::from_secs(90);
const MAX_HEADER_BYTES: usize = 16 * 1024;

/// Serves in the background for as long as the current runtime runs.
pub fn serve(listeners: Vec<TcpListener>, feed: Arc<Feed>) {
    let routes = Arc::new(Routes::new(feed));
    for listener in listeners {
        tokio::spawn(accept(listener, Arc::clone(&routes)));
    }
}

async fn accept(listener: TcpListener, routes: Arc<Routes>) {
    let mut has_warned = false;
    loop {
        match listener.accept().await {
            Ok((stream, _)) => _ = tokio::spawn(converse(stream, Arc::clone(&routes))),
            Err(error) => {
                // Clients can cause this at will, so they must not be able to fill the log.
                let level = if has_warned { log::Level::Debug } else { log::Level::Warn };
                log::log!(level, "cannot accept a connection: {error}; trying again");
                has_warned = true;
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn converse(stream: TcpStream, routes: Arc<Routes>) {
    let routes = &routes;
    let service = service_fn(|request: hyper::Request<Incoming>| async move {
        let (request, _) = request.into_parts();
        Ok::<_, Infallible>(routes.answer(&request).await)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_DEADLINE)
        .max_header_size(MAX_HEADER_BYTES)
        // `printf ... | nc` closes its side and then waits for the answer.
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service);
    if let Err(error) = connection.await {
        log::debug!("a connection ended early: {error}");
    }
}
