//! Picks a format and a coding from a request's headers (RFC 9110, section 12.5).

use hyper::HeaderMap;
use hyper::header::{ACCEPT, ACCEPT_ENCODING, HeaderName};

use super::{Coding, Format, Syntax};

/// Classic text also goes to a client that accepts none of ours: it is more use than a 406.
pub fn syntax(headers: &HeaderMap) -> Syntax {
    let versioned = |names: &[&str], versions: &[&str]| {
        let is_served =
            |wish: &Wish| wish.parameter("version").is_none_or(|v| versions.contains(&v));
        rank(wishes(headers, ACCEPT).filter(is_served), names)
    };
    let text = versioned(&["*/*", "text/*", "text/plain"], &["0.0.4", "1.0.0"]);
    let open_metrics =
        versioned(&["*/*", "application/*", "application/openmetrics-text"], &["0.0.1", "1.0.0"]);
    let is_ours = |wish: &Wish| {
        wish.parameter("proto") == Some("io.prometheus.client.MetricFamily")
            && wish.parameter("encoding") == Some("delimited")
    };
    let protobuf =
        rank(wishes(headers, ACCEPT).filter(is_ours), &["application/vnd.google.protobuf"]);
    if protobuf.weight >= text.weight.max(open_metrics.weight).max(1) {
        Syntax::Protobuf
    } else if open_metrics.weight > 0 && open_metrics > text {
        Syntax::Text(Format::OpenMetrics)
    } else {
        Syntax::Text(Format::Text)
    }
}

pub fn coding(headers: &HeaderMap) -> Coding {
    let weight = |names: &[&str]| rank(wishes(headers, ACCEPT_ENCODING), names).weight;
    if weight(&["*", "x-gzip", "gzip"]) >= weight(&["*", "identity"]).max(1) {
        Coding::Gzip
    } else {
        Coding::Identity
    }
}

/// One entry of an `Accept` or `Accept-Encoding` list.
struct Wish<'a> {
    name: &'a str,
    parameters: &'a str,
    /// The q-value in thousandths.
    weight: u16,
}

#[derive(Default, PartialEq, PartialOrd)]
struct Rank {
    weight: u16,
    precision: usize,
}

/// How much an offer is wanted. Its `names` go from vague to precise; the most precise wish counts.
fn rank<'a>(wishes: impl Iterator<Item = Wish<'a>>, names: &[&str]) -> Rank {
    wishes
        .filter_map(|wish| {
            let precision = names.iter().position(|name| name.eq_ignore_ascii_case(wish.name))?;
            Some(Rank { weight: wish.weight, precision })
        })
        .max_by_key(|rank| (rank.precision, rank.weight))
        .unwrap_or_default()
}

fn wishes(headers: &HeaderMap, header: HeaderName) -> impl Iterator<Item = Wish<'_>> {
    let lists = headers.get_all(header).into_iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).filter_map(parse_wish)
}

fn parse_wish(entry: &str) -> Option<Wish<'_>> {
    let (name, parameters) = entry.split_once(';').unwrap_or((entry, ""));
    let mut wish = Wish { name: name.trim(), parameters, weight: 1000 };
    if let Some(q) = wish.parameter("q") {
        wish.weight = (q.parse::<f32>().ok()?.clamp(0.0, 1.0) * 1000.0).round() as u16;
    }
    Some(wish)
}

impl<'a> Wish<'a> {
    fn parameter(&self, name: &str) -> Option<&'a str> {
        let mut pairs = self.parameters.split(';').filter_map(|part| part.split_once('='));
        let (_, value) = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
        Some(value.trim().trim_matches('"'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(name: HeaderName, lines: &str) -> HeaderMap {
        lines.lines().map(|line| (name.clone(), line.parse().unwrap())).collect()
    }

    #[test]
    fn open_metrics_goes_to_those_who_prefer_it() {
        for accept in [
            "application/openmetrics-text;version=1.0.0;q=0.5,application/openmetrics-text;\
             version=0.0.1;q=0.4,text/plain;version=0.0.4;q=0.3,*/*;q=0.2",
            "application/openmetrics-text; version=0.0.1,text/plain;version=0.0.4;q=0.5",
            "*/*, Application/OpenMetrics-Text; version=\"1.0.0\"",
            "text/plain;q=0, */*",
            "text/plain;Q=0.1\napplication/openmetrics-text;q=0.101",
        ] {
            assert_eq!(
                syntax(&headers(ACCEPT, accept)),
                Syntax::Text(Format::OpenMetrics),
                "{accept}"
            );
        }
    }

    #[test]
    fn protobuf_goes_only_to_those_who_name_its_message_and_prefer_it() {
        let is_sent = |parameters: &str| {
            let accept = format!("application/vnd.google.protobuf;{parameters},text/plain;q=0.5");
            syntax(&headers(ACCEPT, &accept)) == Syntax::Protobuf
        };
        assert!(is_sent("proto=io.prometheus.client.MetricFamily;encoding=delimited;q=0.6"));
        assert!(!is_sent("proto=io.prometheus.client.MetricFamily;encoding=delimited;q=0.4"));
        assert!(!is_sent("proto=io.prometheus.client.MetricFamily;encoding=text"));
        assert!(!is_sent("proto=other.Message;encoding=delimited"));
    }

    #[test]
    fn everyone_else_gets_classic_text() {
        for accept in [
            "",
            "*/*",
            "application/json",
            "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
            "application/openmetrics-text;q=0",
            "application/openmetrics-text;q=0.3, text/plain;version=0.0.4;q=0.9",
            "application/openmetrics-text;q=0.3, */*",
            "application/openmetrics-text;version=2.0.0",
            "application/openmetrics-text;q=high,;;,=",
        ] {
            assert_eq!(syntax(&headers(ACCEPT, accept)), Syntax::Text(Format::Text), "{accept}");
        }
    }

    #[test]
    fn gzip_goes_only_to_those_who_want_it() {
        for wanted in ["gzip", "br, GZIP;q=0.5", "*", "identity, gzip", "zstd\nx-gzip"] {
            assert_eq!(coding(&headers(ACCEPT_ENCODING, wanted)), Coding::Gzip, "{wanted}");
        }
        for other in ["", "br", "gzip;q=0", "*, gzip;q=0.0", "identity, gzip;q=0.5", "gzipped"] {
            assert_eq!(coding(&headers(ACCEPT_ENCODING, other)), Coding::Identity, "{other}");
        }
    }
}
