"""Reads what the real perf printed."""

import json
import re
from dataclasses import dataclass
from typing import Any

from system.metrics import Labels

# For each scope of the exporter: its name in `perf stat --per-…`, and the form of its ids there.
PERF_SCOPES = {
    "core": ("core", r"S(?P<socket>\d+)-D(?P<die>\d+)-C(?P<core>\d+)"),
    "cache": ("cache", r"S(?P<socket>\d+)-D(?P<die>\d+)-L(?P<cache_level>\d)-ID(?P<cache_id>\d+)"),
    "die": ("die", r"S(?P<socket>\d+)-D(?P<die>\d+)"),
    "socket": ("socket", r"S(?P<socket>\d+)"),
    "numa": ("node", r"N(?P<numa_node>\d+)"),
}


@dataclass(frozen=True)
class Count:
    """A row of `perf stat --json-output --per-…`, with its id as the exporter's labels."""

    labels: Labels
    event: str
    cpus: int
    value: float
    microseconds: float

    @property
    def rate(self) -> float:
        return self.value / self.microseconds


@dataclass(frozen=True)
class MemoryRow:
    """A row of `perf mem report -n --sort mem,local_weight,local_ins_lat`."""

    samples: int
    level: str
    latency: int
    instruction_latency: int


def counts(text: str, scope: str) -> list[Count]:
    key, form = PERF_SCOPES[scope]
    rows = []
    for row in _json_rows(text):
        ids = re.fullmatch(form, row[key])
        assert ids, f"perf printed the unknown id {row[key]}"
        cpus = row["aggregate-number"]
        assert row["pcnt-running"] == 100, f"perf multiplexed {row['event']}"
        microseconds = row["event-runtime"] / cpus / 1e3
        labels = frozenset(ids.groupdict().items())
        rows.append(Count(labels, row["event"], cpus, float(row["counter-value"]), microseconds))
    assert rows, "perf printed no counts"
    return rows


def metric_shares(text: str) -> dict[str, float]:
    """Return the percentages of `perf stat --json-output -M`, as shares by metric name."""
    return {
        row["metric-unit"].split()[-1]: float(row["metric-value"]) / 100
        for row in _json_rows(text)
        if row.get("metric-unit", "").startswith("%")
    }


def memory_rows(text: str) -> list[MemoryRow]:
    """Return the rows that have a level: IBS also samples ops that touch no memory."""
    lines = [[field.strip() for field in line.split(";")] for line in text.splitlines() if line]
    return [
        MemoryRow(int(samples), level, int(latency), int(instruction_latency))
        for _, samples, level, latency, instruction_latency in lines
        if level != "N/A"
    ]


def _json_rows(text: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]
