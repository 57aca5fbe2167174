"""What counting by cgroup adds to a switch between two cgroups, beside `perf stat`."""

import os
import re
from pathlib import Path
from statistics import median

from lab.process import run
from lab.tools import USERLAND
from system.servers import serve
from system.tenants import by_tenant, cgroup_v2, scratch_cgroup

ROUNDS = 9
ROUND_TRIPS = 500_000
# Those that the exporter gives for each cgroup.
EVENTS = "cpu-clock,context-switches,cpu-migrations,page-faults,cycles,instructions"
NAMES = ("ping", "pong")


def ping_pong(cgroups: str, *wrapper: str) -> float:
    """Pass a byte back and forth on one CPU. Return the microseconds a switch."""
    pin = ("taskset", "-c", str(max(os.sched_getaffinity(0))))
    game = ("bench", "sched", "pipe", "--cgroups", cgroups, "--loop", str(ROUND_TRIPS))
    output = run(*wrapper, *pin, *USERLAND.command("perf"), *game)
    return float(re.findall(r"([\d.]+) usecs/op", output)[0]) / 2


def with_exporter(binary: Path, cgroups: str) -> tuple[float, float, float]:
    """Also return the exported share of the true switches, and the estimated seconds of cost."""
    with serve([str(binary), "--log.level=error"]) as exporter:
        microseconds = ping_pong(cgroups)
        scrape = exporter.scrape()
    counted = by_tenant(scrape, "context_switches_total")
    estimate = scrape.total("uarch_overhead_seconds_total", activity="cgroup_samples")
    return microseconds, sum(counted[name] for name in NAMES) / (2 * ROUND_TRIPS), estimate


def measure(binary: Path) -> None:
    with scratch_cgroup() as top:
        for name in NAMES:
            (top / name).mkdir()
        cgroups = ",".join(str((top / name).relative_to(cgroup_v2())) for name in NAMES)
        stat = ("stat", "-a", "-e", EVENTS, "--for-each-cgroup", cgroups, "-o", os.devnull, "--")
        # Interleaved, so that a drift of the machine's speed meets all three alike.
        rounds = [
            (
                ping_pong(cgroups),
                ping_pong(cgroups, *USERLAND.command("perf"), *stat),
                *with_exporter(binary, cgroups),
            )
            for _ in range(ROUNDS)
        ]
    alone, perf, ours, counted, estimate = zip(*rounds, strict=True)
    base = median(alone)
    added_by_perf, added_by_us = median(perf) - base, median(ours) - base
    print(f"a switch alone                {base:6.3f} µs ({min(alone):.3f} to {max(alone):.3f})")
    print(f"perf stat --for-each-cgroup   {added_by_perf:+6.3f} µs")
    print(f"uarch-exporter                {added_by_us:+6.3f} µs", end="")
    print(f" (by its own estimate {median(estimate) / (2 * ROUND_TRIPS) * 1e6:+.3f})")
    print(f"ratio                         {added_by_us / added_by_perf:6.2f}")
    print(f"exported / true switches      {min(counted):6.3f} to {max(counted):.3f}")
