//! What the server answers to each request.

use std::fmt::Display;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use hyper::header::{
    ALLOW, AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER,
    VARY, WWW_AUTHENTICATE,
};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};

use super::bodies::BodyError;
use super::filter::Filter;
use super::page::Page;
use super::web::{Passwords, Policy, Verdict};
use super::{Bodies, Coding, Feed, Unavailable, Variant, negotiate};

pub type Response = hyper::Response<Bytes>;

enum Route {
    Page,
    Metrics,
    Healthy,
    Ready,
}

pub struct Routes {
    feed: Arc<Feed>,
    bodies: Mutex<Bodies>,
    page: Page,
    passwords: Passwords,
}

impl Routes {
    pub fn new(feed: Arc<Feed>) -> Self {
        Self {
            feed,
            bodies: Mutex::default(),
            page: Page::default(),
            passwords: Passwords::default(),
        }
    }

    pub async fn authenticate(&self, request: &Parts, policy: &Policy, peer: IpAddr) -> Verdict {
        match request.uri.path() {
            // The kubelet's probes have no safe way to hold a password, and learn no measurement.
            "/-/healthy" | "/-/ready" => Verdict::Right,
            _ => {
                self.passwords.check(&policy.users, request.headers.get(AUTHORIZATION), peer).await
            }
        }
    }

    pub async fn answer(&self, request: &Parts, policy: &Policy, verdict: Verdict) -> Response {
        let mut response = match verdict {
            Verdict::Right => self.route(request).await,
            Verdict::Wrong => {
                let response =
                    plain(StatusCode::UNAUTHORIZED, "a user name and password are needed");
                with(response, WWW_AUTHENTICATE, r#"Basic realm="uarch-exporter", charset="UTF-8""#)
            }
            Verdict::Busy => busy("too many passwords to check"),
        };
        response.headers_mut().extend(policy.headers.clone());
        response
    }

    /// HEAD is answered like GET; hyper leaves out the body.
    async fn route(&self, request: &Parts) -> Response {
        let route = match request.uri.path() {
            "/" => Route::Page,
            "/metrics" => Route::Metrics,
            "/-/healthy" => Route::Healthy,
            "/-/ready" => Route::Ready,
            _ => return plain(StatusCode::NOT_FOUND, "not found; the metrics are at /metrics"),
        };
        if !matches!(request.method, Method::GET | Method::HEAD) {
            let response = plain(StatusCode::METHOD_NOT_ALLOWED, "use GET or HEAD");
            return with(response, ALLOW, "GET, HEAD");
        }
        let outcome = match route {
            Route::Page => {
                self.page.get(&self.feed).await.map(|page| typed("text/html; charset=utf-8", page))
            }
            Route::Metrics => self.metrics(request).await,
            Route::Healthy => match self.feed.status() {
                Ok(()) | Err(Unavailable::Starting) => Ok(plain(StatusCode::OK, "healthy")),
                Err(cause) => Err(cause),
            },
            Route::Ready => self.feed.status().map(|()| plain(StatusCode::OK, "ready")),
        };
        outcome.unwrap_or_else(|cause| plain(StatusCode::SERVICE_UNAVAILABLE, cause))
    }

    async fn metrics(&self, request: &Parts) -> Result<Response, Unavailable> {
        let filter = match Filter::from_query(request.uri.query().unwrap_or_default()) {
            Ok(filter) => filter,
            Err(error) => return Ok(plain(StatusCode::BAD_REQUEST, error)),
        };
        let (syntax, coding) =
            (negotiate::syntax(&request.headers), negotiate::coding(&request.headers));
        let snapshot = self.feed.snapshot().await?;
        let mut bodies = self.bodies.lock().unwrap_or_else(PoisonError::into_inner);
        let body = match bodies.get(&snapshot, Variant { filter, syntax, coding }) {
            Ok(body) => body,
            Err(error @ BodyError::TooManyFilters) => return Ok(busy(error)),
            Err(error) => return Ok(plain(StatusCode::INTERNAL_SERVER_ERROR, error)),
        };
        let response = with(typed(syntax.content_type(), body), VARY, "Accept, Accept-Encoding");
        Ok(match coding {
            Coding::Identity => response,
            Coding::Gzip => with(response, CONTENT_ENCODING, "gzip"),
        })
    }
}

fn plain(status: StatusCode, message: impl Display) -> Response {
    let mut response = typed("text/plain; charset=utf-8", format!("{message}\n").into());
    *response.status_mut() = status;
    response
}

fn busy(message: impl Display) -> Response {
    with(plain(StatusCode::TOO_MANY_REQUESTS, message), RETRY_AFTER, "1")
}

fn typed(content_type: &'static str, body: Bytes) -> Response {
    with(Response::new(body), CONTENT_TYPE, content_type)
}

fn with(mut response: Response, header: HeaderName, value: &'static str) -> Response {
    response.headers_mut().insert(header, HeaderValue::from_static(value));
    response
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;
    use crate::export::Source;
    use crate::model::Snapshot;

    impl Source for () {
        fn step(&mut self) -> Duration {
            Duration::MAX
        }

        fn snapshot(&mut self) -> Snapshot {
            Snapshot::default()
        }
    }

    #[tokio::test]
    async fn a_starting_collector_is_healthy_but_not_ready_and_a_stopped_one_is_neither() {
        let (stop, stopped) = mpsc::channel::<()>();
        let (feed, _) = Feed::spawn(move || stopped.recv()).unwrap();
        let routes = Routes::new(feed.into());
        let status = async |path| {
            let (request, ()) = hyper::Request::get(path).body(()).unwrap().into_parts();
            routes.route(&request).await.status().as_u16()
        };
        assert_eq!([status("/-/healthy").await, status("/-/ready").await], [200, 503]);
        drop(stop);
        while routes.feed.status() == Err(Unavailable::Starting) {
            std::thread::yield_now();
        }
        for path in ["/-/healthy", "/-/ready", "/metrics"] {
            assert_eq!(status(path).await, 503, "{path}");
        }
    }
}
