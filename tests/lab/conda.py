"""Programs that Debian lacks, from conda-forge."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from lab.cache import cached
from lab.process import run


@dataclass(frozen=True)
class Environment:
    """Packages, installed into the cache on first use."""

    name: str
    packages: tuple[str, ...]

    def root(self) -> Path:
        version = hashlib.sha256(" ".join(self.packages).encode()).hexdigest()[:12]
        return cached(f"conda-{self.name}-{version}", self._create) / "env"

    def program(self, name: str) -> Path:
        return self.root() / "bin" / name

    def _create(self, folder: Path) -> None:
        if not shutil.which("micromamba"):
            raise RuntimeError(f"{self.name} comes from conda-forge: install micromamba")
        channel = ("--override-channels", "--channel", "conda-forge")
        run("micromamba", "create", "--yes", "--prefix", folder / "env", *channel, *self.packages)


KUBERNETES = Environment(
    "kubernetes",
    ("etcd", "kubernetes-helm=4", "kubernetes-client=1.34", "kubernetes-server=1.34"),
)
CHECKERS = Environment("checkers", ("actionlint", "docker-compose", "nodejs=22"))
