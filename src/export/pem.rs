//! Certificates and keys, and the small files that hold them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustls::RootCertStore;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    #[error("{} is larger than 1 MiB; name the right file", .0.display())]
    TooLarge(PathBuf),
    #[error("{0} holds no valid certificate; it needs PEM, from -----BEGIN CERTIFICATE-----")]
    Certificate(String),
    #[error("{0} holds no private key; it needs PEM without a passphrase")]
    Key(String),
    #[error("cannot use the key in {key} with the certificate in {certificate}: {cause}")]
    Pair { key: String, certificate: String, cause: String },
}

#[expect(
    deprecated,
    reason = "it lacks post-quantum key exchange, but is small and easy to cross-build"
)]
pub fn crypto() -> CryptoProvider {
    ring::default_provider()
}

pub fn read_small(path: &Path) -> Result<Vec<u8>, FileError> {
    const MAX_BYTES: u64 = 1 << 20;
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 > MAX_BYTES => Err(FileError::TooLarge(path.into())),
        Ok(_) => Ok(bytes),
        Err(error) => Err(FileError::Read(path.into(), error)),
    }
}

/// PEM text. It may be a secret, so errors tell only where it is from.
#[derive(PartialEq, Eq)]
pub struct Pem {
    pub origin: String,
    pub text: Vec<u8>,
}

impl Pem {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        Ok(Self { origin: path.display().to_string(), text: read_small(path)? })
    }

    fn without_byte_order_mark(&self) -> &[u8] {
        self.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.text)
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, FileError> {
        let found = CertificateDer::pem_slice_iter(self.without_byte_order_mark());
        let found = found.collect::<Result<Vec<_>, _>>().ok().filter(|all| !all.is_empty());
        found.ok_or_else(|| FileError::Certificate(self.origin.clone()))
    }

    pub fn roots(&self) -> Result<RootCertStore, FileError> {
        let mut roots = RootCertStore::empty();
        match roots.add_parsable_certificates(self.certificates()?) {
            (0, _) => Err(FileError::Certificate(self.origin.clone())),
            _ => Ok(roots),
        }
    }

    /// Gives this chain and its `key` to one of rustls' builders.
    pub fn identify<T>(
        &self,
        key: &Self,
        builder: impl FnOnce(
            Vec<CertificateDer<'static>>,
            PrivateKeyDer<'static>,
        ) -> Result<T, rustls::Error>,
    ) -> Result<T, FileError> {
        let secret = PrivateKeyDer::from_pem_slice(key.without_byte_order_mark());
        let secret = secret.map_err(|_| FileError::Key(key.origin.clone()))?;
        builder(self.certificates()?, secret).map_err(|error| FileError::Pair {
            key: key.origin.clone(),
            certificate: self.origin.clone(),
            cause: match error {
                rustls::Error::InconsistentKeys(_) => "they do not belong together".into(),
                other => format!(
                    "{other}; use an X.509 v3 certificate with an RSA, P-256, P-384 or Ed25519 key"
                ),
            },
        })
    }
}
