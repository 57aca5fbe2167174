"""An Alder Lake: each core type has its own PMU, events, formulas and health."""

from dataclasses import replace

import pytest
from pytest import approx

from lab.results import Results
from system import checks, guests, perf_output, planted_families, planted_uncore, prometheus
from system.checks import ESTIMATED, EXACT, ONE_POINT
from system.guests import Lab
from system.metrics import HARDWARE_COLLECTORS, Metrics, Scrape, recorded_rates, shares
from system.planted_families import ALDER_LAKE, CORE_TYPES

pytestmark = pytest.mark.families
PLANTED = {
    "performance": ALDER_LAKE,
    "efficiency": replace(
        ALDER_LAKE,
        topdown=planted_families.EFFICIENCY_TOPDOWN,
        topdown_detail={},
        fills=planted_families.EFFICIENCY_FILLS,
        loads=planted_families.EFFICIENCY_LOADS,
        slots_per_cycle=5,
    ),
}
either_type = pytest.mark.parametrize("core_type", CORE_TYPES)


@pytest.fixture
def results(lab: Lab) -> Results:
    return lab.results(guests.ALDER_LAKE)


def only(core_type: str, metrics: Metrics) -> Metrics:
    return Metrics({k: v for k, v in metrics.series.items() if ("core_type", core_type) in k[1]})


def test_all_collectors_are_up(results: Results) -> None:
    scrape = Scrape.recorded(results, "planted.end")
    assert scrape.collectors_up() >= set(HARDWARE_COLLECTORS)
    assert scrape.problems() == set()
    assert prometheus.check_metrics(results["planted.end"]) == ""


@pytest.mark.parametrize("measure", ["cycles", "instructions", "topdown", "fills", "memory_"])
def test_core_types_are_never_merged(results: Results, measure: str) -> None:
    scrape = Scrape.recorded(results, "planted.end")
    series = [labels for name in scrape.names(measure) for labels in scrape.select(name)]
    ours = [dict(labels) for labels in series if labels]
    assert {labels.get("core_type") for labels in ours} == set(CORE_TYPES)


@either_type
def test_counts_are_as_planted(results: Results, core_type: str) -> None:
    rates, planted = only(core_type, recorded_rates(results, "planted")), PLANTED[core_type]
    checks.assert_cycles_on(CORE_TYPES[core_type], rates)
    checks.assert_fills(planted, CORE_TYPES[core_type], rates)
    checks.assert_topdown(planted, rates)
    slots, cycles = (rates.total(f"uarch_host_{n}_total") for n in ("topdown_slots", "cycles"))
    assert slots / cycles == approx(planted.slots_per_cycle, rel=ESTIMATED)


@either_type
def test_cycles_and_fills_match_perf_stat(results: Results, core_type: str) -> None:
    rates = only(core_type, recorded_rates(results, "planted"))
    pmu = "cpu_core/" if core_type == "performance" else "cpu_atom/"
    cycles = {
        count.labels | {("core_type", core_type)}: count.rate
        for count in perf_output.counts(results["perf-per-core"], "core")
        if count.event.startswith(pmu)
    }
    assert rates.select("uarch_core_cycles_total") == approx(cycles, rel=EXACT)
    rate = {count.event: count.rate for count in perf_output.counts(results["perf-fills"], "cache")}
    fills = {level: rate[fill.perf_events[0]] for level, fill in PLANTED[core_type].fills.items()}
    assert rates.by("level", "uarch_cache_demand_fills_total") == approx(fills, rel=ESTIMATED)


@either_type
def test_topdown_matches_perf_metrics(results: Results, core_type: str) -> None:
    rates, planted = only(core_type, recorded_rates(results, "planted")), PLANTED[core_type]
    slots = rates.by("category", "uarch_host_topdown_slots_total")
    measured = {planted.topdown[name].perf_metric: share for name, share in shares(slots).items()}
    for labels, rate in rates.select("uarch_host_topdown_detail_slots_total").items():
        key = (dict(labels)["category"], dict(labels)["detail"])
        measured[planted.topdown_detail[key].perf_metric] = rate / sum(slots.values())
    expected = perf_output.metric_shares(results[f"perf-topdown-{core_type}"])
    assert measured == approx(expected, abs=ONE_POINT)


@either_type
def test_each_type_is_sampled(results: Results, core_type: str) -> None:
    scrape = only(core_type, Scrape.recorded(results, "planted.end"))
    expected = checks.load_shares(PLANTED[core_type])
    assert scrape.by("level", "uarch_host_memory_hit_ratio") == approx(expected, abs=ONE_POINT)
    assert set(scrape.by("op", "uarch_host_memory_samples_total")) == {"load", "store"}


def test_each_type_has_its_frequency(results: Results) -> None:
    hertz = Scrape.recorded(results, "planted.end").by("core_type", "uarch_socket_frequency_hertz")
    assert hertz == approx({t: planted_uncore.hertz(c) for t, c in CORE_TYPES.items()}, rel=EXACT)


def test_busy_counters_of_one_type_show_in_its_health(results: Results) -> None:
    scrape = Scrape.recorded(results, "efficiency-busy.end")
    busy = {("topdown", "counters_busy"), ("fills", "counters_busy")}
    assert only("efficiency", scrape).problems() >= busy
    assert only("efficiency", scrape).names("topdown") == set()
    assert "topdown" not in only("efficiency", scrape).collectors_up()
    assert only("performance", scrape).problems() == set()
    assert only("performance", scrape).collectors_up() >= {"core", "topdown", "fills", "memory"}
    rates = recorded_rates(results, "efficiency-busy")
    checks.assert_topdown(ALDER_LAKE, only("performance", rates))


def test_a_type_that_cannot_be_sampled_shows_in_its_health(results: Results) -> None:
    """perf has been seen to sample the efficiency cores alone, and to say nothing."""
    scrape = Scrape.recorded(results, "performance-unsampled.end")
    assert set(scrape.by("core_type", "uarch_host_memory_samples_total")) == {"efficiency"}
    up = scrape.by("core_type", "uarch_collector_up", collector="memory")
    assert up == {"performance": 0, "efficiency": 1}
    assert {collector for collector, _ in only("performance", scrape).problems()} == {"memory"}
    assert only("efficiency", scrape).problems() == set()
