//! The keys of the web config file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};
use serde::Deserialize;

use super::{Fault, Policy, Tls, Users};
use crate::export::pem::{Pem, read_small};

/// The file and all that it names. It holds secrets, and so has no `Debug`.
#[derive(PartialEq)]
pub struct Contents {
    tls: Option<TlsContents>,
    http: HttpKeys,
    users: BTreeMap<String, String>,
}

#[derive(PartialEq)]
pub struct TlsContents {
    pub keys: TlsKeys,
    pub cert: Pem,
    pub key: Pem,
    pub client_ca: Option<Pem>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    tls_server_config: Option<TlsKeys>,
    http_server_config: Option<HttpKeys>,
    basic_auth_users: Option<BTreeMap<String, String>>,
    rate_limit: Option<serde::de::IgnoredAny>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsKeys {
    cert: Option<String>,
    cert_file: Option<PathBuf>,
    key: Option<String>,
    key_file: Option<PathBuf>,
    client_ca: Option<String>,
    client_ca_file: Option<PathBuf>,
    pub client_auth_type: Option<String>,
    pub client_allowed_sans: Option<Vec<String>>,
    pub min_version: Option<String>,
    pub max_version: Option<String>,
    pub cipher_suites: Option<Vec<String>>,
    pub prefer_server_cipher_suites: Option<bool>,
    pub curve_preferences: Option<Vec<String>>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct HttpKeys {
    http2: Option<bool>,
    headers: Option<BTreeMap<String, Option<String>>>,
}

impl Contents {
    pub fn read(path: &Path) -> Result<Self, Fault> {
        // A snippet would copy keys and hashes into the log.
        let options = serde_saphyr::options! { with_snippet: false };
        let keys: Option<Keys> =
            serde_saphyr::from_reader_with_options(&read_small(path)?[..], options).map_err(
                |error| {
                    Fault::Yaml(error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
                },
            )?;
        let keys = keys.unwrap_or_default();
        if keys.rate_limit.is_some() {
            return Err(Fault::unsupported(
                "rate_limit",
                "remove it: scrapes share their readings",
            ));
        }
        let folder = path.parent().unwrap_or(path);
        let tls = keys.tls_server_config.filter(|tls| *tls != TlsKeys::default());
        Ok(Self {
            tls: tls.map(|tls| tls.read(folder)).transpose()?,
            http: keys.http_server_config.unwrap_or_default(),
            users: keys.basic_auth_users.unwrap_or_default(),
        })
    }

    pub fn policy(&self) -> Result<Policy, Fault> {
        if self.http.http2 == Some(true) {
            return Err(Fault::unsupported("http2: true", "remove it: scrapers use HTTP/1.1 too"));
        }
        Ok(Policy {
            tls: self.tls.as_ref().map(Tls::new).transpose()?,
            users: Users::new(&self.users)?,
            headers: self.http.headers()?,
        })
    }
}

impl TlsKeys {
    fn read(self, folder: &Path) -> Result<TlsContents, Fault> {
        let pem = |name, inline: &Option<String>, file: &Option<PathBuf>| {
            let inline = inline.as_deref().filter(|text| !text.is_empty());
            match (inline, file.as_ref().filter(|file| !file.as_os_str().is_empty())) {
                (Some(_), Some(_)) => Err(Fault::OneOf(name)),
                (Some(text), None) => {
                    Ok(Some(Pem { origin: format!("tls_server_config.{name}"), text: text.into() }))
                }
                (None, Some(file)) => Ok(Some(Pem::read(&folder.join(file))?)),
                (None, None) => Ok(None),
            }
        };
        Ok(TlsContents {
            cert: pem("cert", &self.cert, &self.cert_file)?.ok_or(Fault::OneOf("cert"))?,
            key: pem("key", &self.key, &self.key_file)?.ok_or(Fault::OneOf("key"))?,
            client_ca: pem("client_ca", &self.client_ca, &self.client_ca_file)?,
            keys: self,
        })
    }
}

impl HttpKeys {
    fn headers(&self) -> Result<HeaderMap, Fault> {
        /// Each header, and its values if they are few.
        const ALLOWED: [(&str, &[&str]); 5] = [
            ("Content-Security-Policy", &[]),
            ("Strict-Transport-Security", &[]),
            ("X-Content-Type-Options", &["nosniff"]),
            ("X-Frame-Options", &["deny", "sameorigin"]),
            ("X-XSS-Protection", &[]),
        ];
        let mut headers = HeaderMap::new();
        for (name, value) in self.headers.iter().flatten() {
            let Some((_, choices)) = ALLOWED.iter().find(|(n, _)| n.eq_ignore_ascii_case(name))
            else {
                let names = ALLOWED.map(|(name, _)| name).join(", ");
                return Err(Fault::unsupported(
                    format!("the header {name}"),
                    format!("use {names}"),
                ));
            };
            let Some(value) = value.as_deref().map(str::trim).filter(|v| !v.is_empty()) else {
                continue;
            };
            let is_choice =
                choices.is_empty() || choices.iter().any(|c| c.eq_ignore_ascii_case(value));
            match (HeaderName::try_from(name), HeaderValue::try_from(value)) {
                (Ok(name), Ok(value)) if is_choice => _ = headers.insert(name, value),
                _ => return Err(Fault::Header(name.clone())),
            }
        }
        Ok(headers)
    }
}
