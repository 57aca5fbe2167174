//! One connection to the receiver: HTTP/1.1, or HTTP/2 for gRPC.

use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper::rt::Executor;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;

use super::{Credentials, Endpoint, Protocol};
use crate::export::Duplex;

/// The rest of a longer answer is thrown away.
pub const MAX_ANSWER_BYTES: usize = 64 * 1024;

pub type Failure = Box<dyn Error + Send + Sync>;

pub struct Connection {
    sender: Sender,
    /// Dropping these closes the socket, even if the receiver has stopped reading.
    _tasks: Arc<Mutex<JoinSet<()>>>,
}

enum Sender {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

#[derive(Clone)]
struct Spawner(Weak<Mutex<JoinSet<()>>>);

impl<F: Future + Send + 'static> Executor<F> for Spawner {
    fn execute(&self, task: F) {
        let Some(tasks) = self.0.upgrade() else { return };
        let mut tasks = tasks.lock().unwrap_or_else(PoisonError::into_inner);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(async { _ = task.await });
    }
}

impl Connection {
    pub async fn open(endpoint: &Endpoint, credentials: &Credentials) -> Result<Self, Failure> {
        let is_grpc = endpoint.protocol == Protocol::Grpc;
        let tcp = TcpStream::connect((endpoint.host.as_str(), endpoint.port)).await?;
        tcp.set_nodelay(true)?;
        let stream: Box<dyn Duplex> = if endpoint.is_tls {
            let mut config = credentials.tls()?;
            config.alpn_protocols = vec![if is_grpc { "h2" } else { "http/1.1" }.into()];
            let name = ServerName::try_from(endpoint.host.clone())?;
            Box::new(TlsConnector::from(Arc::new(config)).connect(name, tcp).await?)
        } else {
            Box::new(tcp)
        };
        let tasks = Arc::default();
        let (spawner, stream) = (Spawner(Arc::downgrade(&tasks)), TokioIo::new(stream));
        let sender = if is_grpc {
            let (sender, driver) = http2::handshake(spawner.clone(), stream).await?;
            spawner.execute(driver);
            Sender::Http2(sender)
        } else {
            let (sender, driver) = http1::handshake(stream).await?;
            spawner.execute(driver);
            Sender::Http1(sender)
        };
        Ok(Self { sender, _tasks: tasks })
    }

    pub async fn is_usable(&mut self) -> bool {
        match &mut self.sender {
            Sender::Http1(sender) => sender.ready().await.is_ok(),
            Sender::Http2(sender) => sender.ready().await.is_ok(),
        }
    }

    /// Trailers are returned among the headers.
    pub async fn send(&mut self, request: Request<Bytes>) -> Result<Response<Vec<u8>>, Failure> {
        let response = match &mut self.sender {
            Sender::Http1(sender) => sender.send_request(request.map(Full::new)).await?,
            Sender::Http2(sender) => sender.send_request(request.map(Full::new)).await?,
        };
        let ((mut head, mut body), mut bytes) = (response.into_parts(), Vec::new());
        while let Some(frame) = body.frame().await {
            match frame?.into_data() {
                Ok(data) => bytes.extend(data.iter().take(MAX_ANSWER_BYTES - bytes.len())),
                Err(frame) => head.headers.extend(frame.into_trailers().unwrap_or_default()),
            }
        }
        Ok(Response::from_parts(head, bytes))
    }
}
