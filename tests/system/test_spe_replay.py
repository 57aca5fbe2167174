"""`replay` and the real perf read the same made-up trace of Arm's SPE."""

import subprocess
from pathlib import Path

import pytest

from lab.tools import NEW_PERF, USERLAND, Tool
from system.metrics import Scrape
from system.perf_script import assert_same_accesses
from system.spe_recording import NEOVERSE_N1, NEOVERSE_N3, recording


# perf 6.12 reads fewer of the event bits, which are all that is known of an N3.
@pytest.mark.parametrize(
    ("perf", "midr"),
    [(USERLAND, NEOVERSE_N1), (NEW_PERF, NEOVERSE_N1), (NEW_PERF, NEOVERSE_N3)],
    ids=["6.12-codes", "7-codes", "7-event-bits"],
)
def test_levels_snoops_and_latencies_are_perfs(binary: Path, perf: Tool, midr: int) -> None:
    data = recording(midr, 5000)
    script = [*perf.command("perf"), "script", "--itrace=M", "-F", "data_src,weight", "-i", "-"]
    listing, metrics = (
        subprocess.run(command, input=data, capture_output=True, check=True).stdout.decode()
        for command in (script, [str(binary), "replay", "-"])
    )
    assert assert_same_accesses(listing, Scrape.parse(metrics)) > 17_000
