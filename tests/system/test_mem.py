"""`mem` on the corpus' real recording, beside perf."""

import csv
import os
import pty
import re
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from lab.process import run
from lab.tools import USERLAND
from system.perf_script import LEVELS, SNOOPS
from system.project import MEMORY_RECORDING

TLBS = {"L1 or L2 hit": "l1_or_l2_hit", "L2 miss": "miss", "N/A": ""}
LOCKS = {"Yes": "yes", "No": "no", "N/A": ""}
SCRIPT_ROW = re.compile(
    r" *(\d+)/(\d+) +\[(\d+)\] +([\d.]+): +(\w+) +(\w+) \|OP (\w+)\|LVL ([^|]*)\|SNP ([^|]*)"
    r"\|TLB ([^|]*)\|LCK ([^|]*)\|BLK +\S+ +(\d+) +(\w+)"
)


@pytest.fixture
def recording() -> Path:
    path = MEMORY_RECORDING
    if not path.exists():
        assert "CI" not in os.environ, f"CI needs {path}"
        pytest.skip(f"there is no {path}")
    return path


def perf(recording: Path, *words: str) -> str:
    return run(*USERLAND.command("perf"), *words, "--force", "-i", recording)


def test_totals_and_lines_agree_with_c2c(binary: Path, recording: Path) -> None:
    c2c, report = perf(recording, "c2c", "report", "--stdio"), run(binary, "mem", recording)
    theirs = {name.strip(): int(n) for name, n in re.findall(r"^  ([^:]+): +(\d+)$", c2c, re.M)}
    ours = {name: int(n) for name, n in re.findall(r"^  ([a-z]\w+) +[a-z]* +(\d+) ", report, re.M)}
    loads, stores = theirs["Load Operations"], theirs["Store Operations"]
    assert report.startswith(f"{loads} loads and {stores} stores ")
    assert ours.pop("total") == loads == sum(ours.values())
    names = ("Load Fill Buffer Hit", "Load L2D hit", "Load LLC hit", "Load Local DRAM")
    assert [ours[n] for n in ("fill_buffer", "l2", "l3", "local_dram")] == [
        theirs[n] for n in names
    ]
    # c2c gives no level to a load without an address.
    rest = theirs["Load L1D hit"] + theirs["Loads - no mapping"] + theirs["Loads - Miss"]
    assert ours["l1"] + ours["unknown"] == rest

    table = re.findall(r"^ +\d+ +(0x\w+) .*?% +(\d+) +\d+ +\d+ +\d+ +(\d+) +(\d+)", c2c, re.M)
    lines = []
    for text in report.split("\nLine ")[1:]:
        rows = re.findall(r"^  0x\w\w +(\d+) +(\d+) +(\d+)", text, re.M)
        lines.append((text.split()[0], *(str(sum(map(int, c))) for c in zip(*rows, strict=True))))
    assert len(table) == 5
    assert (lines[:2], sorted(lines)) == (table[:2], sorted(table))
    assert "reader.out" in report


def test_raw_rows_agree_with_perf_script(binary: Path, recording: Path) -> None:
    fields = "pid,tid,cpu,time,addr,data_src,weight,ip"
    theirs = []
    for line in perf(recording, "script", "--ns", "-F", fields).splitlines():
        found = SCRIPT_ROW.match(line)
        assert found, line
        pid, tid, cpu, at, address, bits, op, level, snoop, tlb, lock, weight, ip = found.groups()
        ip, address, bits = (f"0x{digits}" * (digits != "0") for digits in (ip, address, bits))
        words = (LEVELS[level], (SNOOPS | {"Miss": "miss"})[snoop], TLBS[tlb], LOCKS[lock])
        latencies = (weight * (weight != "0"), "")
        theirs.append(
            (at, str(int(cpu)), pid, tid, ip, address, op.lower(), *latencies, *words, bits)
        )
    _, *ours = map(tuple, csv.reader(run(binary, "mem", "--raw", recording).splitlines()))
    assert len(ours) == 21_953
    assert Counter(ours) == Counter(theirs)
    assert [row[0] for row in ours] == [row[0] for row in theirs]


def test_a_closed_pipe_is_quiet(binary: Path, recording: Path) -> None:
    script = f"set -o pipefail; {binary} mem --raw {recording} | head -1"
    done = subprocess.run(["bash", "-c", script], capture_output=True, check=True)
    assert (done.stdout[:9], done.stderr) == (b"time,cpu,", b"")


def test_a_slow_input_shows_progress_on_a_terminal(binary: Path, tmp_path: Path) -> None:
    record = ("record", "-q", "-e", "cpu-clock", "-o", "-", "--", "true")
    stream = subprocess.check_output([*USERLAND.command("perf"), *record], cwd=tmp_path)
    screen, terminal = pty.openpty()
    variables = os.environ | {"TERM": "xterm"}
    command = [str(binary), "mem", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=terminal, env=variables) as mem:
        assert mem.stdin
        os.write(mem.stdin.fileno(), stream[:-8])
        time.sleep(1)
        mem.communicate(stream[-8:])
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while piece := os.read(screen, 4096):
            shown += piece
    assert re.search(rb"[\d.]+ KiB.*no memory samples", shown, re.S), shown
