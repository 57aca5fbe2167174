"""Times `replay` beside perf on a made-up trace of Arm's SPE."""

import tempfile
from pathlib import Path

from bench.timing import cpu_seconds
from lab.tools import USERLAND
from system.spe_recording import CPUS, NEOVERSE_N1, recording

OPERATIONS_PER_TRACE, TRACES_PER_CPU = 25_000, 10


def measure(binary: Path) -> None:
    perf = USERLAND.command("perf")
    commands = {
        "replay": [str(binary), "replay", "-"],
        "perf script": [*perf, "script", "--itrace=M", "-F", "data_src,weight", "-i", "-"],
        "perf report": [
            *(*perf, "report", "--itrace=M", "--mem-mode", "--sort=mem,snoop", "--stdio"),
            *("-i", "-"),
        ],
    }
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "perf.data"
        data.write_bytes(recording(NEOVERSE_N1, OPERATIONS_PER_TRACE, TRACES_PER_CPU))
        operations = OPERATIONS_PER_TRACE * TRACES_PER_CPU * CPUS
        print(f"{operations:,} operations in {data.stat().st_size >> 20} MiB; the best of 3 runs")
        for name, command in commands.items():
            seconds = cpu_seconds(command, data)
            print(f"{name:12} {seconds:6.2f} s of CPU time")
