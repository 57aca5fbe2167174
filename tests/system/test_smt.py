"""Before Ice Lake, topdown with SMT holds for a core and not for its threads."""

import pytest
from pytest import approx

from lab.results import Results
from system import checks, guests, perf_output
from system.checks import ESTIMATED, ONE_POINT
from system.guests import Lab
from system.metrics import Scrape, recorded_rates
from system.planted import CYCLES
from system.planted_families import SKYLAKE

pytestmark = pytest.mark.families
FIRST_THREADS = range(0, SKYLAKE.machine.cpus, 2)


@pytest.fixture
def results(lab: Lab) -> Results:
    return lab.results(guests.SKYLAKE)


def test_the_counts_of_one_thread_would_mislead(results: Results) -> None:
    slots, retired = perf_output.counts(results["perf-one-thread"], "core")
    assert retired.rate / slots.rate < SKYLAKE.topdown["retiring"].value - 10 * ONE_POINT


@pytest.mark.parametrize("span", ["planted", "smt-on"])
def test_a_thread_has_no_topdown(results: Results, span: str) -> None:
    assert Scrape.recorded(results, f"{span}.end").names("uarch_cpu_topdown_ratio") == set()
    rates = recorded_rates(results, span)
    assert not any(rates.select("uarch_cpu_topdown_slots_total").values())
    checks.assert_cycles_on(range(SKYLAKE.machine.cpus), rates)


@pytest.mark.parametrize("span", ["planted", "smt-on"])
def test_each_core_matches_perf_metrics(results: Results, span: str) -> None:
    scrape = Scrape.recorded(results, f"{span}.end")
    cores = [dict(labels) for labels in scrape.select("uarch_core_cpus")]
    assert len(cores) == len(FIRST_THREADS)
    for core in cores:
        ratios = scrape.by("category", "uarch_core_topdown_ratio", **core)
        measured = {SKYLAKE.topdown[name].perf_metric: ratio for name, ratio in ratios.items()}
        perf_id = "S{socket}-D{die}-C{core}".format(**core)
        expected = perf_output.metric_shares(results["perf-topdown-per-core"], core=perf_id)
        assert len(expected) == len(SKYLAKE.topdown)
        assert measured == approx(expected, abs=ONE_POINT), core


@pytest.mark.parametrize(
    ("span", "cpus"), [("smt-off", FIRST_THREADS), ("smt-on", range(SKYLAKE.machine.cpus))]
)
def test_the_scale_follows_smt(results: Results, span: str, cpus: range) -> None:
    rates = recorded_rates(results, span)
    checks.assert_topdown(SKYLAKE, rates)
    slots = SKYLAKE.slots_per_cycle * CYCLES * checks.speed(cpus)
    assert rates.total("uarch_host_topdown_slots_total") == approx(slots, rel=ESTIMATED)


def test_without_smt_each_cpu_has_topdown(results: Results) -> None:
    retiring = Scrape.recorded(results, "smt-off.end").by(
        "cpu", "uarch_cpu_topdown_ratio", category="retiring"
    )
    expected = {str(cpu): SKYLAKE.topdown["retiring"].value for cpu in FIRST_THREADS}
    assert retiring == approx(expected, abs=ONE_POINT)


@pytest.mark.parametrize("span", ["switched-off", "switched-on"])
def test_topdown_planned_for_the_other_state_is_withheld(results: Results, span: str) -> None:
    scrape = Scrape.recorded(results, f"{span}.end")
    assert scrape.problems() == {("topdown", "whole_core_only")}
    assert scrape.names("topdown_ratio") == set()
    assert not any(recorded_rates(results, span).select("uarch_host_topdown_slots_total").values())
