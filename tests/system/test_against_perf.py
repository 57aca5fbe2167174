"""The exporter agrees with the real perf, run in the same guest with its own tables."""

from collections import defaultdict

import pytest
from pytest import approx

from lab.results import Results
from system import checks, guests, perf_output
from system.checks import ESTIMATED, EXACT, ONE_POINT
from system.guests import Boot, Lab
from system.metrics import Labels, Scrape, recorded_rates, shares
from system.perf_output import PERF_SCOPES, MemoryRow

pytestmark = guests.each(*guests.WITH_PERF)


@pytest.fixture
def results(lab: Lab, boot: Boot) -> Results:
    return lab.results(boot)


@pytest.fixture
def scrape(results: Results) -> Scrape:
    return Scrape.recorded(results, "planted.end")


@pytest.fixture
def mem_report(boot: Boot, results: Results) -> dict[str, MemoryRow]:
    """The rows of `perf mem report`, by the exporter's name for their level."""
    level = {load.perf_level: load.level for load in boot.planted.loads}
    return {level[row.level]: row for row in perf_output.memory_rows(results["perf-mem"])}


@pytest.fixture
def perf_topdown(boot: Boot, results: Results) -> dict[str, float]:
    return perf_output.metric_shares(results["perf-topdown"]) if boot.planted.topdown else {}


def test_perf_finds_what_is_planted(
    boot: Boot, results: Results, mem_report: dict[str, MemoryRow], perf_topdown: dict[str, float]
) -> None:
    """If this fails, the fault is in the lab and not in the exporter."""
    topdown = [*boot.planted.topdown.values(), *boot.planted.topdown_detail.values()]
    expected = {share.perf_metric: share.value for share in topdown}
    assert perf_topdown == approx(expected, abs=0.003)
    fills = sum(count.rate for count in perf_output.counts(results["perf-fills"], "cache"))
    planted = sum(fill.rate for fill in boot.planted.fills.values())
    assert fills == approx(planted * checks.speed(range(boot.planted.machine.cpus)), rel=EXACT)
    levels = shares({level: row.samples for level, row in mem_report.items()})
    assert levels == approx(checks.load_shares(boot.planted), abs=ONE_POINT)


@pytest.mark.parametrize("scope", PERF_SCOPES)
def test_ids_and_cycles_match_perf_stat(results: Results, scrape: Scrape, scope: str) -> None:
    """Each CPU counts at a rate of its own, so a CPU in the wrong scope shows."""
    counts = perf_output.counts(results[f"perf-per-{PERF_SCOPES[scope][0]}"], scope)
    assert scrape.select(f"uarch_{scope}_cpus") == {count.labels: count.cpus for count in counts}
    cycles = recorded_rates(results, "planted").select(f"uarch_{scope}_cycles_total")
    assert cycles == approx({count.labels: count.rate for count in counts}, rel=EXACT)


def test_fills_match_perf_stat_per_cache(boot: Boot, results: Results) -> None:
    level = {e: level for level, fill in boot.planted.fills.items() for e in fill.perf_events}
    expected: defaultdict[Labels, float] = defaultdict(float)
    for count in perf_output.counts(results["perf-fills"], "cache"):
        expected[count.labels | {("level", level[count.event])}] += count.rate
    fills = recorded_rates(results, "planted").select("uarch_cache_demand_fills_total")
    assert fills == approx(dict(expected), rel=ESTIMATED)


def test_topdown_matches_perf_metrics(
    boot: Boot, results: Results, scrape: Scrape, perf_topdown: dict[str, float]
) -> None:
    if boot is guests.SKYLAKE:
        ratios = scrape.by("category", "uarch_host_topdown_ratio")
    else:
        ratios = scrape.by("category", "uarch_cpu_topdown_ratio", cpu="0")
    measured = {boot.planted.topdown[name].perf_metric: ratio for name, ratio in ratios.items()}
    rates = recorded_rates(results, "planted")
    slots = sum(rates.select("uarch_host_topdown_slots_total").values())
    for (_, detail), share in boot.planted.topdown_detail.items():
        detail_slots = rates.total("uarch_host_topdown_detail_slots_total", detail=detail)
        measured[share.perf_metric] = detail_slots / slots
    assert measured == approx(perf_topdown, abs=ONE_POINT)


def test_levels_match_perf_mem_report(scrape: Scrape, mem_report: dict[str, MemoryRow]) -> None:
    expected = shares({level: row.samples for level, row in mem_report.items()})
    assert scrape.by("level", "uarch_host_memory_hit_ratio") == approx(expected, abs=ONE_POINT)


def test_latencies_match_perf_mem_report(
    boot: Boot, scrape: Scrape, mem_report: dict[str, MemoryRow]
) -> None:
    expected = {level: row.latency for level, row in mem_report.items() if row.latency}
    assert checks.mean_latencies(scrape, "uarch_host_load_latency_cycles") == approx(expected)
    # On IBS this perf asks for the first weight only.
    if boot is guests.SAPPHIRE_RAPIDS:
        expected = {level: row.instruction_latency for level, row in mem_report.items()}
        measured = checks.mean_latencies(scrape, "uarch_host_instruction_latency_cycles")
        assert measured == approx(expected)


def test_programs_counters_a_twentieth_as_often_as_perf_stat(results: Results) -> None:
    exporter, perf = (
        int(results[name]) / int(results[f"{name}.seconds"])
        for name in ("programmings", "perf-programmings")
    )
    assert 0 < exporter <= perf / 20
