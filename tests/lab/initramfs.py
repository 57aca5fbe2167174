"""The guest's only file system, packed as the kernel unpacks it."""

import re
import stat
from pathlib import Path, PurePosixPath

from lab.process import run


class Initramfs:
    def __init__(self, libraries: Path) -> None:
        """Start empty. Programs will get their shared libraries from `libraries`."""
        self._libraries = libraries
        self._entries: dict[str, tuple[int, bytes]] = {}

    def add(self, path: str, content: bytes) -> None:
        for folder in reversed(PurePosixPath(path).parents[:-1]):
            self._entries[str(folder)] = (stat.S_IFDIR | 0o755, b"")
        self._entries[path] = (stat.S_IFREG | 0o755, content)

    def add_program(self, path: str, source: Path) -> None:
        """Add an ELF file and all the libraries that it needs."""
        self.add(path, source.read_bytes())
        # Unlike ldd, readelf works for any architecture.
        for name in re.findall(r"\(NEEDED\).*\[(.+)\]", run("readelf", "--dynamic", source)):
            if f"lib/{name}" not in self._entries:
                self.add_program(f"lib/{name}", self._libraries / name)

    def write(self, target: Path) -> None:
        """Write a `newc` cpio archive, uncompressed because an emulated CPU inflates slowly."""
        entries = [*self._entries.items(), ("TRAILER!!!", (0, b""))]
        with target.open("wb") as archive:
            for inode, (path, (mode, content)) in enumerate(entries, start=1):
                name = path.encode() + b"\0"
                fields = (inode, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name), 0)
                header = b"070701" + b"".join(b"%08x" % field for field in fields) + name
                for part in (header, content):
                    archive.write(part + b"\0" * (-len(part) % 4))
