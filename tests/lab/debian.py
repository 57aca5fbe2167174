"""Unpacks packages of any Debian suite into a folder, and installs nothing on this machine."""

import os
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lab.cache import cached
from lab.process import run

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def mirror() -> str:
    """Return the Debian mirror that this machine's apt uses, unless DEBIAN_MIRROR names one."""
    if chosen := os.environ.get("DEBIAN_MIRROR"):
        return chosen
    sources = run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
    for uri in sources.split():
        if uri.rstrip("/").endswith("/debian"):
            return uri
    raise RuntimeError("apt has no Debian mirror configured: set DEBIAN_MIRROR")


@dataclass(frozen=True)
class Suite:
    """A Debian suite, seen through private apt lists in which nothing is installed."""

    name: str
    arch: str = "amd64"

    def closure(self, *packages: str) -> list[str]:
        """Return `name=version` for these packages and all that they depend on."""
        plan = self._apt("install", "--simulate", "--no-install-recommends", *packages)
        installs = re.findall(r"^Inst (\S+) \((\S+)", plan, re.MULTILINE)
        return [f"{name}={version}" for name, version in installs]

    def unpack(self, packages: Iterable[str], root: Path) -> None:
        """Unpack exactly these packages into `root`, with /usr merged."""
        for name in ("bin", "sbin", "lib", "lib64"):
            (root / "usr" / name).mkdir(parents=True)
            (root / name).symlink_to(f"usr/{name}")
        # `dpkg-deb --extract` would replace those links with folders.
        extract = 'dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink -C "$2"'
        with tempfile.TemporaryDirectory(dir=root) as downloads:
            self._apt("download", *packages, cwd=Path(downloads))
            for deb in sorted(Path(downloads).glob("*.deb")):
                run("bash", "-o", "pipefail", "-c", extract, "bash", deb, root)

    def _apt(self, *arguments: str, cwd: Path | None = None) -> str:
        state = cached(f"apt-{self.name}-{self.arch}", self._fetch_lists)
        return run(*self._apt_get(state), "--target-release", self.name, *arguments, cwd=cwd)

    def _apt_get(self, state: Path) -> list[str]:
        settings = {
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": state / "empty",
            "Dir::Etc::PreferencesParts": state / "empty",
            "Dir::State::Lists": state / "lists",
            "Dir::State::status": state / "status",
            "Dir::Cache": state / "cache",
            "APT::Architecture": self.arch,
            "APT::Architectures": self.arch,
            "APT::Sandbox::User": "root",
            "Acquire::Retries": 3,
            "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled": "false",
        }
        return ["apt-get", "-q", *(f"-o{key}={value}" for key, value in settings.items())]

    def _fetch_lists(self, state: Path) -> None:
        for folder in ("lists/partial", "cache/archives/partial", "empty"):
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        source = f"deb [arch={self.arch} signed-by={KEYRING}] {mirror()}"
        suites = sorted({self.name, self.name.removesuffix("-backports")})
        (state / "sources.list").write_text("".join(f"{source} {s} main\n" for s in suites))
        run(*self._apt_get(state), "update", "--error-on=any")
