//! Accepts connections and speaks HTTP on them.

mod connections;
mod watched;

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use connections::{Connections, Phase, Slot};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use watched::Watched;

use super::routes::Routes;
use super::web::Policy;
use super::{Duplex, Feed, WebConfig};

const MAX_HEADER_BYTES: usize = 16 * 1024;

struct Server {
    routes: Routes,
    config: WebConfig,
    connections: Arc<Connections>,
}

/// Serves in the background for as long as the current runtime runs.
pub fn serve(listeners: Vec<TcpListener>, config: WebConfig, feed: Arc<Feed>) {
    let connections = Connections::new(listeners.len()).into();
    let server = Arc::new(Server { routes: Routes::new(feed), config, connections });
    for listener in listeners {
        tokio::spawn(Arc::clone(&server).accept(listener));
    }
}

impl Server {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let mut has_warned = false;
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let (slot, server) = (self.connections.admit().await, Arc::clone(&self));
                    tokio::spawn(async move { server.attend(stream, peer.ip(), slot).await });
                }
                Err(error) => {
                    // It would fail again and again, and must not fill the log.
                    let level = if has_warned { log::Level::Debug } else { log::Level::Warn };
                    log::log!(level, "cannot accept a connection: {error}; trying again");
                    has_warned = true;
                    self.connections.make_room().await;
                }
            }
        }
    }

    async fn attend(&self, stream: TcpStream, peer: IpAddr, slot: Slot) {
        let policy = self.config.policy();
        let conversation = async {
            let stream: Box<dyn Duplex> = match &policy.tls {
                // Boxed, so that plain connections do not carry the room for a handshake.
                Some(tls) => Box::new(Box::pin(tls.accept(stream)).await?),
                None => Box::new(stream),
            };
            self.converse(stream, peer, &slot, &policy).await.map_err(io::Error::other)
        };
        if let Err(cause) = within_limits(conversation, &slot).await {
            log::debug!("a connection from {peer} ended early: {cause}");
        }
    }

    async fn converse(
        &self,
        stream: Box<dyn Duplex>,
        peer: IpAddr,
        slot: &Slot,
        first_policy: &Arc<Policy>,
    ) -> hyper::Result<()> {
        let service = service_fn(|request: hyper::Request<Incoming>| async move {
            let (request, policy) = (request.into_parts().0, self.config.policy());
            // A connection that waits for the hasher can still be made to give up its place.
            let verdict = self.routes.authenticate(&request, &policy, peer).await;
            slot.enter(Phase::Answering);
            let mut response = self.routes.answer(&request, &policy, verdict).await;
            // Under a new policy, the client must show its certificate again.
            if slot.is_wanted() || !Arc::ptr_eq(&policy, first_policy) {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            let body = response.body();
            slot.enter(Phase::Sending { body: body.as_ptr().addr(), length: body.len() });
            Ok::<_, Infallible>(response.map(Full::new))
        });
        http1::Builder::new()
            .header_read_timeout(None)
            .max_header_size(MAX_HEADER_BYTES)
            .max_buf_size(MAX_HEADER_BYTES)
            // `printf ... | nc` closes its side and then waits for the answer.
            .half_close(true)
            .serve_connection(TokioIo::new(Watched { stream, slot }), service)
            .await
    }
}

async fn within_limits(talk: impl Future<Output = io::Result<()>>, slot: &Slot) -> io::Result<()> {
    tokio::select! {
        biased;
        outcome = talk => outcome,
        cause = slot.ended() => Err(io::Error::other(cause)),
    }
}

#[cfg(test)]
mod tests;
