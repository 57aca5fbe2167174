//! Where a push goes.

use std::fmt;

use hyper::Uri;

const HTTP_PATH: &str = "/v1/metrics";
const GRPC_PATH: &str = "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Http,
    Grpc,
}

/// How an OTLP/HTTP URL's path is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathRule {
    AsIs,
    /// `v1/metrics` is appended.
    Base,
    /// A base, unless it already ends so.
    Either,
}

/// None shows the URL, which may hold a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EndpointError {
    #[error("must be a URL such as http://collector:4318 or https://collector:4317")]
    Syntax,
    #[error("must not hold a user or password; send an Authorization header")]
    Login,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Endpoint {
    pub(super) protocol: Protocol,
    pub(super) is_tls: bool,
    /// An IPv6 address has no brackets here.
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) uri: Uri,
}

impl Endpoint {
    /// `is_insecure` applies only to a gRPC address without a scheme.
    pub fn new(
        text: &str,
        protocol: Protocol,
        rule: PathRule,
        is_insecure: bool,
    ) -> Result<Self, EndpointError> {
        let parse = |text: &str| text.parse::<Uri>().map_err(|_| EndpointError::Syntax);
        let text = text.trim();
        let given = match protocol {
            Protocol::Grpc if !text.contains("://") || text.starts_with("dns:///") => {
                let scheme = if is_insecure { "http" } else { "https" };
                parse(&format!("{scheme}://{}", text.trim_start_matches("dns:///")))?
            }
            _ => parse(text)?,
        };
        let (Some(scheme @ ("http" | "https")), Some(authority)) =
            (given.scheme_str(), given.authority())
        else {
            return Err(EndpointError::Syntax);
        };
        if authority.as_str().contains('@') {
            return Err(EndpointError::Login);
        }
        let (is_tls, host) = (scheme == "https", authority.host());
        let port = match authority.as_str().strip_prefix(host) {
            _ if host.is_empty() => None,
            Some("" | ":") => Some(if is_tls { 443 } else { 80 }),
            _ => authority.port_u16().filter(|&port| port > 0),
        };
        let base = given.path().trim_end_matches('/');
        let query = given.query().map(|query| format!("?{query}")).unwrap_or_default();
        let path = match (protocol, rule) {
            (Protocol::Grpc, _) => GRPC_PATH.into(),
            (_, PathRule::AsIs) => format!("{}{query}", given.path()),
            (_, PathRule::Either) if base.ends_with(HTTP_PATH) => format!("{base}{query}"),
            _ => format!("{base}{HTTP_PATH}{query}"),
        };
        Ok(Self {
            protocol,
            is_tls,
            host: host.trim_matches(['[', ']']).into(),
            port: port.ok_or(EndpointError::Syntax)?,
            uri: parse(&format!("{scheme}://{authority}{path}"))?,
        })
    }

    pub(super) fn authority(&self) -> &str {
        self.uri.authority().map_or("", |authority| authority.as_str())
    }
}

/// Leaves out the query, which may hold a token.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = if self.protocol == Protocol::Grpc { " (gRPC)" } else { self.uri.path() };
        write!(f, "{}://{}{path}", self.uri.scheme_str().unwrap_or_default(), self.authority())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_follow_the_specification() {
        for (given, rule, expected) in [
            ("http://c:4318", PathRule::Base, "http://c:4318/v1/metrics"),
            ("http://c:4318/mine/", PathRule::Base, "http://c:4318/mine/v1/metrics"),
            ("http://c/v1/metrics", PathRule::Base, "http://c/v1/metrics/v1/metrics"),
            ("http://c:4318", PathRule::AsIs, "http://c:4318/"),
            ("https://c/v1/metrics/", PathRule::AsIs, "https://c/v1/metrics/"),
            (" http://c/v1/metrics\n", PathRule::Either, "http://c/v1/metrics"),
            ("HTTP://c/otlp?a=b", PathRule::Either, "http://c/otlp/v1/metrics?a=b"),
        ] {
            let endpoint = Endpoint::new(given, Protocol::Http, rule, false).unwrap();
            assert_eq!(endpoint.uri.to_string(), expected);
        }
    }

    #[test]
    fn a_scheme_decides_on_tls_and_without_one_grpc_is_secure_unless_told() {
        for (given, is_insecure, expected) in [
            ("http://c", false, (false, "c", 80)),
            ("https://[::1]", true, (true, "::1", 443)),
            ("c:4317", false, (true, "c", 4317)),
            ("dns:///c:4317", true, (false, "c", 4317)),
        ] {
            let found = Endpoint::new(given, Protocol::Grpc, PathRule::Base, is_insecure).unwrap();
            assert_eq!((found.is_tls, found.host.as_str(), found.port), expected, "{given}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        let error = |given| Endpoint::new(given, Protocol::Http, PathRule::Base, false).err();
        for bad in ["c:4318", "ftp://c", "http://", "http://:1", "http://c:99999", "http://c d"] {
            assert_eq!(error(bad), Some(EndpointError::Syntax), "{bad}");
        }
        assert_eq!(error("https://user:secret@c"), Some(EndpointError::Login));
    }
}
