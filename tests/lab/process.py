"""Runs programs, and keeps what they said when they fail."""

import shlex
import subprocess
from pathlib import Path


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Return the standard output of a command that must succeed."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        line = shlex.join(map(str, command))
        raise RuntimeError(f"{line}: exit status {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout
