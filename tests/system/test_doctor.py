"""Each blocker is made for real, and doctor names that one."""

import csv
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

from lab.kernels import LINUX_5_10
from lab.process import run
from lab.results import Results
from system import checks, planted
from system.guests import Boot, Lab
from system.metrics import shares

GUEST = Boot("doctor", planted.SAPPHIRE_RAPIDS, ("doctor",), LINUX_5_10)
HARDWARE = ("core", "topdown", "fills", "memory")
ALL = ("software", *HARDWARE, "cgroups")

# Runs its arguments under a filter that answers perf_event_open with EPERM, as Docker's does.
UNDER_SECCOMP = """
import ctypes, os, struct, sys
LOAD, EQUAL, RETURN, PERF_EVENT_OPEN, EPERM, ALLOW = 0x20, 0x15, 6, 298, 0x50001, 0x7FFF0000
steps = [(LOAD, 0, 0, 0), (EQUAL, 0, 1, PERF_EVENT_OPEN), (RETURN, 0, 0, EPERM)]
steps.append((RETURN, 0, 0, ALLOW))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
PR_SET_SECCOMP, FILTER = 22, 2
program = struct.pack("HP", len(steps), ctypes.addressof(code))
assert ctypes.CDLL(None).prctl(PR_SET_SECCOMP, FILTER, program) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture
def results(lab: Lab) -> Results:
    return lab.results(GUEST)


def blockers(report: dict[str, Any]) -> dict[str, str]:
    rows = report["collectors"]
    return {row["collector"]: row["reason"] for row in rows if row["status"] == "blocked"}


@pytest.mark.parametrize(
    ("name", "reason", "blocked", "cure"),
    [
        ("no-pmu", "no_pmu", HARDWARE, "bare metal"),
        ("paranoid-3", "paranoid_3", ALL, "sysAdmin=true"),
        ("no-capability", "permission_denied", ALL, "AmbientCapabilities=CAP_PERFMON"),
        ("memlock", "memlock_limit", ("memory", "cgroups"), "ulimit -l"),
        ("fd-limit", "fd_limit", (*HARDWARE, "cgroups"), "ulimit -n"),
    ],
)
def test_the_blocker_is_named_with_its_cure(
    results: Results, name: str, reason: str, blocked: tuple[str, ...], cure: str
) -> None:
    assert blockers(json.loads(results[name])) == dict.fromkeys(blocked, reason)
    assert cure in results[name]
    assert int(results[f"{name}.status"]) == (4 if blocked == ALL else 3)


def test_counters_that_others_hold(results: Results) -> None:
    free = [
        [plan["free_counters"] for plan in json.loads(results[name])["plans"]]
        for name in ("old-kernel", "held")
    ]
    assert free == [[None, 8], [None, 0]]
    blocked = blockers(json.loads(results["held"]))
    assert set(blocked.values()) == {"counters_busy"}
    assert "fills" in blocked


def test_an_old_kernel_blocks_only_a_part(results: Results) -> None:
    rows = json.loads(results["old-kernel"])["collectors"]
    flawed = [(r["collector"], r["status"], r["reason"]) for r in rows if r["status"] != "works"]
    assert flawed == [("memory", "partial", "old_kernel")]
    assert int(results["old-kernel.status"]) == 0


def test_mem_shows_the_planted_loads_of_a_live_window(results: Results) -> None:
    expected = pytest.approx(checks.load_shares(GUEST.planted), abs=0.02)
    rows = dict(re.findall(r"^  (\w+) +[a-z]* +(\d+) +[\d.]+ %", results["mem"], re.M))
    total = float(rows.pop("total"))
    assert {level: int(loads) / total for level, loads in rows.items()} == expected
    loads = [row for row in csv.DictReader(results["raw"].splitlines()) if row["op"] == "load"]
    assert shares(dict(Counter(row["level"] for row in loads))) == expected
    assert {row["cpu"] for row in loads} == set("01234567")
    assert [row["time"] for row in loads] == sorted((row["time"] for row in loads), key=float)


def test_seccomp_here(binary: Path) -> None:
    command = [sys.executable, "-c", UNDER_SECCOMP, str(binary), "doctor", "--json"]
    done = subprocess.run(command, capture_output=True, check=False)
    assert blockers(json.loads(done.stdout))["software"] == "seccomp"
    assert (done.returncode, done.stderr) == (4, b"")


def test_the_cpus_here_are_those_of_lscpu(binary: Path) -> None:
    flags = ("--collector.disable-defaults", "--collector.software")
    ours = json.loads(run(binary, "doctor", "--json", *flags))["cpus"]
    theirs = json.loads(run("lscpu", "--json", "--physical", "--online", "-e=cpu,socket,core"))
    rows = [[int(row[key]) for key in ("cpu", "socket", "core")] for row in theirs["cpus"]]
    assert [[cpu["cpu"], cpu["socket"], cpu["core"]] for cpu in ours] == rows
