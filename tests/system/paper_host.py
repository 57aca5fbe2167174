"""A sysfs and a procfs of any CPU. perf and the exporter encode events by them, with no PMU."""

import json
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lab.pmus import Pmu
from lab.tools import NEW_PERF, NEW_PERF_ARM64, QEMU_USER, Tool
from system.servers import environment

_VENDOR_IDS = {"intel": "GenuineIntel", "amd": "AuthenticAMD"}
# Numbers that mean nothing to this machine's kernel.
_FIRST_TYPE = 10_000
_TRACEPOINTS = {"sched/sched_switch": 60_001, "syscalls/sys_enter_read": 60_002}
_TRACEPOINT_FORMAT = """name: {}
ID: {}
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:int value;\toffset:4;\tsize:4;\tsigned:1;

print fmt: "%d", REC->value"""
_FIXED_TYPES = {"software": 1, "tracepoint": 2, "cpu": 4, "cpu_core": 4}
_EXCLUDES = ("user", "kernel", "hv", "idle", "host", "guest")

Terms = dict[str, int]


@dataclass(frozen=True)
class Cpu:
    """On Arm, `family` is the implementer, `model` the part, `stepping` variant * 16 + revision."""

    vendor: str
    family: int
    model: int
    stepping: int = 0

    def perf_id(self) -> str:
        if self.vendor != "arm":
            return f"{_VENDOR_IDS[self.vendor]}-{self.family}-{self.model:X}-{self.stepping:X}"
        variant, revision = divmod(self.stepping, 16)
        return f"{self.family << 24 | variant << 20 | 0xF << 16 | self.model << 4 | revision:#018x}"

    def x86_cpuinfo(self) -> str:
        fields = {"cpu family": self.family, "model": self.model, "stepping": self.stepping}
        lines = {"vendor_id": _VENDOR_IDS[self.vendor], **fields}
        return "".join(f"{key}\t: {value}\n" for key, value in lines.items())


@dataclass(frozen=True)
class Attr:
    """What a `perf_event_attr` says of the event to count."""

    type: int
    configs: tuple[int, ...]
    excludes: frozenset[str]


def parse_terms(text: str) -> Terms:
    """Return the terms that shape a config: a period does not, and neither does a zero."""
    pairs = (term.partition("=") for term in text.split(","))
    terms = {name: int(value or "1", 0) for name, _, value in pairs}
    return {name: value for name, value in terms.items() if value and name != "period"}


class PaperHost:
    """Has one CPU."""

    def __init__(self, root: Path, cpu: Cpu, pmus: Sequence[Pmu]) -> None:
        self._root, self._cpu = root, cpu
        self._write("sys/devices/system/cpu/online", 0)
        for name in ("physical_package_id", "core_id", "thread_siblings_list"):
            self._write(f"sys/devices/system/cpu/cpu0/topology/{name}", 0)
        for name, number in _TRACEPOINTS.items():
            folder = f"sys/kernel/tracing/events/{name}"
            self._write(f"{folder}/id", number)
            self._write(f"{folder}/format", _TRACEPOINT_FORMAT.format(Path(name).name, number))
        files: dict[str, dict[str, str]] = {"software": {}, "tracepoint": {}}
        files |= {pmu.name: _files(pmu) for pmu in pmus}
        for number, (name, texts) in enumerate(files.items(), _FIRST_TYPE):
            for path, text in {**texts, "type": _FIXED_TYPES.get(name, number)}.items():
                self._write(f"sys/bus/event_source/devices/{name}/{path}", text)
        if cpu.vendor != "arm":
            self._write("proc/cpuinfo", cpu.x86_cpuinfo())

    def perf_table(self) -> dict[tuple[str, str], Terms]:
        """Return the newest perf's events for this CPU, by PMU and name."""
        perf = NEW_PERF.command("perf")
        if self._cpu.vendor == "arm":
            perf = [str(QEMU_USER.program("qemu-aarch64")), *NEW_PERF_ARM64.command("perf")]
        table = {}
        for row in json.loads(self._perf(perf, "list", "--json").stdout):
            # Only the events of the tables have a topic.
            if "Topic" in row and (code := re.fullmatch(r"\w+/(.*)/", row.get("Encoding", ""))):
                name = re.sub(r"\w+/(.*)/", r"\1", row["EventName"])
                table[row["Unit"], name] = parse_terms(code[1])
        return table

    def perf_attrs(self, perf: Tool, events: str) -> set[Attr]:
        """Return what `perf stat` tries to open. That it then fails does not matter."""
        log = self._perf(perf.command("perf"), "stat", "-vv", "-e", events, "true").stderr
        # Before this line perf only probes the kernel.
        opened = log.partition("Control descriptor is not initialized")[2]
        blocks = re.findall(r"^perf_event_attr:\n((?:  .*\n)+)", opened, re.MULTILINE)
        assert blocks, log
        return {_perf_attr(block) for block in blocks}

    def exporter(self, binary: Path, events: str) -> subprocess.CompletedProcess[str]:
        paths = (f"--path.sysfs={self._root}/sys", f"--path.procfs={self._root}/proc")
        only_events = ("--collector.disable-defaults", "--event", events)
        command = [str(binary), "--once=1ms", "--log.level=debug", *paths, *only_events]
        return subprocess.run(
            command, env=environment({}), capture_output=True, text=True, check=False
        )

    def exporter_attrs(self, binary: Path, events: str) -> set[Attr]:
        log = self.exporter(binary, events).stderr
        configs = " ".join(rf"config{n}=(\w+)" for n in ("", 1, 2, 3))
        rows = re.findall(rf"event .* on \S+: type=(\d+) {configs} exclude=([a-z,]+)", log)
        assert rows, log
        return {
            Attr(int(kind), tuple(int(w, 0) for w in words), frozenset(off.split(",")) - {"none"})
            for kind, *words, off in rows
        }

    def _perf(self, perf: Sequence[str], *arguments: str) -> subprocess.CompletedProcess[str]:
        variables = {
            "SYSFS_PATH": f"{self._root}/sys",
            "TRACEFS_PATH": f"{self._root}/sys/kernel/tracing",
            "PERF_CPUID": self._cpu.perf_id(),
            "PERF_CONFIG": "/dev/null",
        }
        return subprocess.run(
            [*perf, *arguments],
            env=environment(variables),
            capture_output=True,
            text=True,
            check=False,
        )

    def _write(self, path: str, text: object) -> None:
        (self._root / path).parent.mkdir(parents=True, exist_ok=True)
        (self._root / path).write_text(f"{text}\n")


def _files(pmu: Pmu) -> dict[str, str]:
    with_smt = {path: text.rpartition("|")[2] for path, text in pmu.files().items()}
    return with_smt | ({name: "0"} if (name := pmu.cpu_list()) else {})


def _perf_attr(block: str) -> Attr:
    """perf leaves out a field that is 0, and prints a union as `{ bp_addr, config1 }`."""
    fields = {
        name: int(value, 0)
        for name, value in re.findall(r"(\w+)(?: \})? +(0x[0-9a-f]+|\d+)\b", block)
    }
    return Attr(
        fields.get("type", 0),
        tuple(fields.get(f"config{n}", 0) for n in ("", 1, 2, 3)),
        frozenset(name for name in _EXCLUDES if fields.get(f"exclude_{name}")),
    )
