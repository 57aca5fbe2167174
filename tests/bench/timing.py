"""The CPU time of whole commands."""

import os
import subprocess
from pathlib import Path

RUNS = 3


def cpu_seconds(command: list[str], stdin: Path = Path(os.devnull)) -> float:
    """Return the least user and system time of a few runs."""

    def once() -> float:
        with stdin.open("rb") as source:
            child = subprocess.Popen(
                command, stdin=source, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            raise RuntimeError(f"{command} failed")
        return usage.ru_utime + usage.ru_stime

    return min(once() for _ in range(RUNS))
