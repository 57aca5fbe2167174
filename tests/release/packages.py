"""Builds the .deb around an image's binary."""

from pathlib import Path

from lab.process import run
from release.images import Images
from system.project import ROOT, VERSION


def build_deb(images: Images, architecture: str, folder: Path) -> Path:
    binary, native = images.binary(architecture), images.binary("amd64")
    run(ROOT / "packaging/build-deb", architecture, binary, folder, native)
    return folder / f"uarch-exporter_{VERSION}_{architecture}.deb"
