"""The images and packages of both architectures, from outside."""

import json
from pathlib import Path

import pytest

from lab.process import run
from lab.tools import QEMU_USER
from release.images import ARCHITECTURES, Images
from release.packages import build_deb
from system.project import VERSION

pytestmark = pytest.mark.parametrize("architecture", ARCHITECTURES)


def test_the_image_is_one_static_program_and_not_root(images: Images, architecture: str) -> None:
    tag = images.exporter(architecture)
    described = json.loads(images.buildah("inspect", "--type=image", tag))["OCIv1"]
    assert described["architecture"] == architecture
    assert described["config"]["User"] == "10094:10094"
    root = images.files(tag)
    assert {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()} == {
        *("uarch-exporter", "LICENSE"),
        *("etc/uarch-exporter/config.yaml", "etc/ssl/certs/ca-certificates.crt"),
    }
    program = root / "uarch-exporter"
    assert "INTERP" not in run("readelf", "--program-headers", program)
    assert run("getcap", program).split()[1] == "cap_ipc_lock,cap_sys_admin,cap_perfmon=p"


def test_the_package_holds_a_working_program_and_its_manual(
    images: Images, architecture: str, tmp_path: Path
) -> None:
    deb = build_deb(images, architecture, tmp_path)
    assert run("dpkg-deb", "--field", deb, "Architecture").strip() == architecture
    run("dpkg-deb", "--extract", deb, tmp_path)
    emulator = QEMU_USER.program({"amd64": "qemu-x86_64", "arm64": "qemu-aarch64"}[architecture])
    version = run(emulator, tmp_path / "usr/bin/uarch-exporter", "--version")
    assert version.split()[:2] == ["uarch-exporter", VERSION]
    shared = tmp_path / "usr/share"
    assert "--web.listen-address" in run("man", "--manpath", shared / "man", "uarch-exporter")
    for script in (
        "bash-completion/completions/uarch-exporter",
        "zsh/vendor-completions/_uarch-exporter",
        "fish/vendor_completions.d/uarch-exporter.fish",
    ):
        assert "web.listen-address" in (shared / script).read_text()
