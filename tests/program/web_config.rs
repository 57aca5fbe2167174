//! `--web.config.file` without TLS, which tests/system tries against real peers.

use std::net::SocketAddr;
use std::time::Duration;
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::NamedTempFile;

use crate::client::{get, request};
use crate::exporter::{Exporter, output};

/// Of `pässword`, by Python's bcrypt.
const HASH: &str = "$2b$04$zcV1No0Gtu3XXJQ5.jSHbuTfV4uWj8zMUk.SMrnr0abihgrMai4J6";

fn flags_for(contents: impl AsRef<[u8]>) -> (NamedTempFile, String) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, contents).unwrap();
    let path = file.path().display();
    let flags = format!("--web.listen-address 127.0.0.1:0 --web.config.file {path}");
    (file, flags)
}

fn users(name: &str) -> String {
    format!("basic_auth_users:\n  {name}: {HASH}\n")
}

fn status(address: SocketAddr, login: &str) -> u16 {
    let header = format!("Authorization: Basic {}", BASE64_STANDARD.encode(login));
    request(address, "GET", "/metrics", &[&header]).status
}

#[test]
fn all_but_the_probes_need_the_password() {
    let headers = "http_server_config: {http2: false, headers: {X-Frame-Options: deny}}";
    let (_file, flags) = flags_for(users("scraper") + headers);
    let mut exporter = Exporter::start(&flags);
    let address = exporter.next_address();
    for path in ["/", "/metrics", "/other", "/-/ready/../../metrics"] {
        let answer = get(address, path);
        assert_eq!((answer.status, answer.header("x-frame-options")), (401, Some("deny")));
        assert!(answer.header("www-authenticate").unwrap().starts_with("Basic "));
    }
    assert_eq!(["/-/healthy", "/-/ready"].map(|path| get(address, path).status), [200, 200]);
    let logins = ["scraper:pässword", "scraper:password", "other:pässword"];
    assert_eq!(logins.map(|login| status(address, login)), [200, 401, 401]);
}

#[test]
fn a_changed_file_counts_unless_it_is_broken_or_would_open_the_server() {
    let (file, flags) = flags_for(users("old"));
    let mut exporter = Exporter::start(&flags);
    let address = exporter.next_address();
    assert_eq!(status(address, "old:pässword"), 200);
    for (contents, logged) in
        [(users("new"), "is renewed"), (String::new(), "takes a restart"), ("[".into(), "stays")]
    {
        fs::write(&file, contents).unwrap();
        thread::sleep(Duration::from_secs(1));
        assert_eq!(
            ["old:pässword", "new:pässword"].map(|login| status(address, login)),
            [401, 200]
        );
        exporter.wait_for_log(logged);
    }
}

#[test]
fn a_file_works_however_it_was_saved() {
    let windows = format!("\u{feff}{}", users("1234").replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let empty_sections =
        format!("---\ntls_server_config:\nhttp_server_config: {{}}\n{}", users("1234"));
    for contents in [windows.into(), utf16, empty_sections.into()] {
        let (_file, flags) = flags_for(contents);
        let mut exporter = Exporter::start(&flags);
        let address = exporter.next_address();
        assert_eq!(["1234:pässword", "1234:"].map(|login| status(address, login)), [200, 401]);
    }
}

#[test]
fn what_it_cannot_do_is_refused_by_name_and_no_secret_is_shown() {
    let tls = |keys| format!("tls_server_config: {{cert: x, key: hunter2, {keys}}}");
    let required = "client_auth_type: RequireAndVerifyClientCert";
    for (contents, named) in [
        ("rate_limit: {burst: 1}".into(), "rate_limit is not implemented"),
        ("basic_auth_user: {a: hunter2}".into(), "basic_auth_user`"),
        ("basic_auth_users: {a: hunter2}".into(), "the password of \"a\" is no bcrypt hash"),
        ("basic_auth_users: a:hunter2".into(), "line 1"),
        ("http_server_config: {http2: true}".into(), "http2: true is not implemented"),
        ("http_server_config: {headers: {Server: x}}".into(), "the header Server is not"),
        ("http_server_config: {headers: {X-Frame-Options: x}}".into(), "X-Frame-Options has a"),
        ("tls_server_config: {key: hunter2}".into(), "either cert or cert_file"),
        ("tls_server_config: {cert_file: /dev/zero}".into(), "/dev/zero is larger than 1 MiB"),
        ("tls_server_config: {cert_file: /no/such}".into(), "cannot read /no/such"),
        (tls(""), "tls_server_config.key holds no private key"),
        (tls("key_file: x"), "either key or key_file"),
        (tls("ocsp: true"), "ocsp"),
        (tls("min_version: TLS10"), "min_version: TLS10 is not implemented"),
        (tls("min_version: TLS13, max_version: TLS12"), "leave nothing to use"),
        (tls("cipher_suites: [TLS_RSA_WITH_RC4_128_SHA]"), "TLS_RSA_WITH_RC4_128_SHA is not"),
        (tls("client_auth_type: RequestClientCert"), "RequestClientCert is not implemented"),
        (tls(required), "needs client_ca_file"),
        (tls("client_ca: x"), required),
        (tls("client_allowed_sans: [a]"), required),
    ] {
        let (_file, flags) = flags_for(&contents);
        let done = output(&flags);
        let message = String::from_utf8(done.stderr).unwrap();
        assert_eq!(done.status.code(), Some(1), "{contents}");
        assert!(message.contains(named) && !message.contains("hunter2"), "{contents}: {message}");
    }
}
