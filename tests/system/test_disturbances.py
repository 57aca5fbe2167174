"""One running exporter, while CPUs come and go and others take its counters."""

from itertools import pairwise

import pytest
from pytest import approx

from lab.results import Results
from system import checks, guests
from system.checks import MULTIPLEXED, ONE_POINT
from system.guests import Lab
from system.metrics import HARDWARE_COLLECTORS, Scrape, recorded_rates, shares
from system.planted import ZEN4

CPUS = range(ZEN4.machine.cpus)
SPANS = (
    "offline",
    "online",
    "blinked",
    "multiplexed",
    "alone-again",
    "squeezed",
    "starved",
    "recovered",
)


@pytest.fixture
def results(lab: Lab) -> Results:
    return lab.results(guests.ZEN4)


def test_counters_never_fall(results: Results) -> None:
    """A series may be absent for a while, but never return lower."""
    names = ["undisturbed", *(f"{span}.{edge}" for span in SPANS for edge in ("start", "end"))]
    scrapes = {name: Scrape.recorded(results, name) for name in names}
    assert scrapes["undisturbed"].rising
    for key in frozenset().union(*(scrape.rising for scrape in scrapes.values())):
        values = {name: s.series[key] for name, s in scrapes.items() if key in s.series}
        assert all(a <= b for a, b in pairwise(values.values())), (key, values)


def test_the_other_cpus_count_on_while_one_is_offline(results: Results) -> None:
    online = [cpu for cpu in CPUS if cpu != 2]
    rates = recorded_rates(results, "offline")
    checks.assert_cycles_on(online, rates)
    checks.assert_fills(ZEN4, online, rates)
    # CPU 2 held the events of its L3.
    checks.assert_uncore(ZEN4, rates)


def test_a_cache_keeps_its_id_while_its_first_cpu_is_offline(results: Results) -> None:
    cpus = Scrape.recorded(results, "offline.end").by("cache_id", "uarch_cache_cpus")
    assert cpus == {"0": 2, "2": 1, "4": 2, "6": 2}


@pytest.mark.parametrize("span", ["online", "blinked", "alone-again", "recovered"])
def test_all_is_measured_again_afterwards(results: Results, span: str) -> None:
    scrape, rates = Scrape.recorded(results, f"{span}.end"), recorded_rates(results, span)
    assert scrape.problems() == set()
    assert scrape.collectors_up() >= set(HARDWARE_COLLECTORS)
    checks.assert_cycles_on(CPUS, rates)
    checks.assert_fills(ZEN4, CPUS, rates)
    checks.assert_topdown(ZEN4, rates)
    checks.assert_uncore(ZEN4, rates)


@pytest.mark.parametrize("span", ["online", "blinked"])
def test_a_returned_cpu_is_sampled_again(results: Results, span: str) -> None:
    """All CPUs sample at the model's highest rate, so one that is missing halves its cache."""
    samples = recorded_rates(results, span).by("cache_id", "uarch_cache_memory_samples_total")
    assert shares(samples) == approx(dict.fromkeys(("0", "2", "4", "6"), 0.25), abs=0.03)


def test_counts_are_scaled_beside_a_multiplexing_perf_stat(results: Results) -> None:
    rates = recorded_rates(results, "multiplexed")
    checks.assert_cycles_on(CPUS, rates, within=MULTIPLEXED)
    checks.assert_fills(ZEN4, CPUS, rates, within=MULTIPLEXED)
    checks.assert_topdown(ZEN4, rates)


def test_coverage_shows_the_multiplexing(results: Results) -> None:
    before, during = (
        Scrape.recorded(results, f"multiplexed.{edge}").by("collector", "uarch_coverage_ratio")
        for edge in ("start", "end")
    )
    assert 0 < during["fills"] < 0.9 * before["fills"]


def test_groups_are_split_when_more_counters_are_held(results: Results) -> None:
    rates = recorded_rates(results, "squeezed")
    checks.assert_cycles_on(CPUS, rates)
    checks.assert_fills(ZEN4, CPUS, rates)


def test_ratios_stay_right_or_absent_when_more_counters_are_held(results: Results) -> None:
    scrape = Scrape.recorded(results, "squeezed.end")
    if ratios := scrape.by("category", "uarch_host_topdown_ratio"):
        assert ratios == approx(checks.topdown_shares(ZEN4), abs=ONE_POINT)
    else:
        assert ("topdown", "counters_busy") in scrape.problems()


def test_nothing_is_invented_while_all_counters_are_held(results: Results) -> None:
    scrape, rates = Scrape.recorded(results, "starved.end"), recorded_rates(results, "starved")
    assert scrape.problems() >= {("topdown", "counters_busy"), ("fills", "counters_busy")}
    assert scrape.names("topdown_ratio") == set()
    assert not any(rates.select("uarch_host_demand_fills_total").values())
    # These need no counter.
    assert rates.total("uarch_host_context_switches_total") > 0
    assert rates.total("uarch_host_memory_samples_total") > 0
