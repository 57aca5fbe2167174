"""Reads what the real perf printed."""

import json
import re
from dataclasses import dataclass, replace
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


def counts(text: str, scope: str, *, multiplexed: bool = False) -> list[Count]:
    """Return the rows that have a count: a hybrid PMU has none on the other type's cores."""
    key, form = PERF_SCOPES[scope]
    counted = [row for row in _json_rows(text) if not row["counter-value"].startswith("<")]
    rows = []
    for row in counted:
        ids = re.fullmatch(form, row[key])
        assert ids, f"perf printed the unknown id {row[key]}"
        assert multiplexed or row["pcnt-running"] == 100, f"perf multiplexed {row['event']}"
        cpus = row["aggregate-number"]
        # perf cuts the percentage to a whole one, so a multiplexed rate is up to 3 % too low.
        microseconds = row["event-runtime"] / row["pcnt-running"] * 100 / max(cpus, 1) / 1e3
        labels = frozenset(ids.groupdict().items())
        rows.append(Count(labels, row["event"], cpus, float(row["counter-value"]), microseconds))
    assert rows, "perf printed no counts"
    return rows


def merged_counts(text: str, scope: str) -> list[Count]:
    """For runs of equal length: perf adds up the times of the uncore PMUs that it merges."""
    rows = counts(text, scope)
    return [replace(row, microseconds=min(r.microseconds for r in rows)) for row in rows]


def metric_shares(text: str, **match: str) -> dict[str, float]:
    """Return the percentages of `perf stat --json-output -M`, as shares by metric name."""
    return {
        row["metric-unit"].split()[-1]: float(row["metric-value"]) / 100
        for row in _json_rows(text)
        if row.get("metric-unit", "").startswith("%") and match.items() <= row.items()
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
