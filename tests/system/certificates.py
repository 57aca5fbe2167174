"""Certificates made by OpenSSL, as an operator would make them."""

import ssl
from dataclasses import dataclass
from pathlib import Path

from lab.process import run

P256 = ("ec", "-pkeyopt", "ec_paramgen_curve:P-256")


@dataclass(frozen=True)
class Identity:
    cert: Path
    key: Path

    @classmethod
    def authority(cls, path: Path) -> "Identity":
        return _make(path, *P256, "-addext", "keyUsage=keyCertSign")

    def issue(
        self, name: str, sans: str = "IP:127.0.0.1,DNS:localhost", key: tuple[str, ...] = P256
    ) -> "Identity":
        signer = ("-CA", str(self.cert), "-CAkey", str(self.key))
        leaf = ("-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={sans}")
        return _make(self.cert.with_name(name), *key, *signer, *leaf)

    def trusted_by(self, client: "Identity | None" = None) -> ssl.SSLContext:
        """Return the settings of a client that trusts this authority alone."""
        context = ssl.create_default_context(cafile=self.cert)
        if client:
            context.load_cert_chain(client.cert, client.key)
        return context


def _make(path: Path, *options: str) -> Identity:
    made = Identity(path.with_suffix(".crt"), path.with_suffix(".key"))
    files = ("-out", made.cert, "-keyout", made.key)
    subject = ("-subj", f"/CN={path.name}")
    run("openssl", "req", "-x509", "-noenc", *subject, *files, "-newkey", *options)
    return made
