"""The programs that tests run beside the exporter, each from the suite that has its version."""

from dataclasses import dataclass
from pathlib import Path

from lab.cache import cached
from lab.debian import Suite


@dataclass(frozen=True)
class Tool:
    """Debian packages, unpacked with their dependencies on first use."""

    name: str
    suite: Suite
    packages: tuple[str, ...]

    def root(self) -> Path:
        return cached(f"{self.name}-{self.suite.name}-{self.suite.arch}", self._unpack)

    def libraries(self) -> Path:
        return next(self.root().glob("usr/lib/*-linux-gnu"))

    def loader(self) -> Path:
        return next(self.libraries().glob("ld-linux-*.so.?"))

    def program(self, name: str) -> Path:
        return self.root() / "usr/bin" / name

    def command(self, name: str) -> list[str]:
        """Return the start of a command line that runs a program here, on its own libraries."""
        words = (self.loader(), "--library-path", self.libraries(), self.program(name))
        return [str(word) for word in words]

    def _unpack(self, root: Path) -> None:
        self.suite.unpack(self.suite.closure(*self.packages), root)


QEMU = Tool("qemu", Suite("bookworm-backports"), ("qemu-system-x86",))
# perf 6.12: older ones lack --per-cache.
USERLAND = Tool("userland", Suite("bookworm-backports"), ("linux-perf", "busybox-static"))
PROMETHEUS = Tool("prometheus", Suite("trixie"), ("prometheus", "promtool"))
VICTORIA_METRICS = Tool("victoria-metrics", Suite("trixie"), ("victoria-metrics",))
ALERTMANAGER = Tool("alertmanager", Suite("trixie"), ("prometheus-alertmanager",))
NODE_EXPORTER = Tool("node-exporter", Suite("bookworm"), ("prometheus-node-exporter",))
# The newest perf knows the most CPUs. Only its arm64 build has Arm's tables.
NEW_PERF = Tool("perf", Suite("trixie-backports"), ("linux-perf",))
NEW_PERF_ARM64 = Tool("perf", Suite("trixie-backports", "arm64"), ("linux-perf",))
QEMU_USER = Tool("qemu-user", Suite("trixie"), ("qemu-user",))
