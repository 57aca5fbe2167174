"""The arm64 guest. QEMU plays its PMU for the kernel's own driver, and a module plays SPE."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lab.boot import VIRTUAL_TIME, Guest
from lab.debian import Suite
from lab.kernels import BOOT_TOOLS, BUILD_TOOLS, Kernel
from lab.machines import MEMORY_MIB, Machine
from lab.tools import Tool

NATIVE = Suite("bookworm-backports")
ARM64 = Suite(NATIVE.name, "arm64")
QEMU = Tool("qemu-arm", NATIVE, ("qemu-system-arm",))
USERLAND = Tool("userland", ARM64, ("linux-perf", "busybox-static"))
NEOVERSE_N1 = Machine("neoverse-n1", cores=2)
KERNEL_ARGUMENTS = (
    "console=ttyAMA0 quiet panic=-1 nokaslr "
    # These only shorten the boot.
    "mitigations=off cryptomgr.notests initcall_blacklist=jent_mod_init"
)


class _Kernel(Kernel):
    """Debian's kernel and its headers, in a chroot with native tools and a cross compiler."""

    module_source = Path(__file__).with_name("spe_module")
    make_arguments = ("ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-")

    def image(self) -> Path:
        return next(self.root().glob("boot/vmlinuz-*"))

    def _install(self, root: Path) -> None:
        closure = self.suite.closure("linux-image-cloud-arm64", "linux-headers-cloud-arm64")
        kbuild = [package for package in closure if package.startswith("linux-kbuild")]
        tools = NATIVE.closure(*kbuild, "gcc-12-aarch64-linux-gnu", *BUILD_TOOLS.split())
        NATIVE.unpack((p for p in tools if not p.startswith(BOOT_TOOLS)), root)
        foreign = root / "arm64"
        self.suite.unpack((p for p in closure if p.startswith(("linux-im", "linux-he"))), foreign)
        for folder in ("boot", "usr/src"):
            shutil.copytree(foreign / folder, root / folder, symlinks=True, dirs_exist_ok=True)
        shutil.rmtree(foreign)


@dataclass(frozen=True)
class _Guest(Guest):
    def _qemu(self, initramfs: Path, archive: Path) -> list[str]:
        return [
            *QEMU.command("qemu-system-aarch64"),
            *("-M", "virt,gic-version=3", "-cpu", self.machine.cpu),
            *("-smp", str(self.machine.cpus), "-m", str(MEMORY_MIB)),
            # Without it the emulated PMU counts no instructions.
            *VIRTUAL_TIME,
            *self._devices(initramfs, archive),
            *("-append", KERNEL_ARGUMENTS),
        ]


def guest(programs: Mapping[str, Path]) -> Guest:
    return _Guest(
        NEOVERSE_N1, _Kernel(ARM64), programs=programs, userland=USERLAND, time_limit_seconds=900
    )
