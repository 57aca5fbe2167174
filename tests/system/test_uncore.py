"""DRAM bandwidth, L3, energy and frequency: as planted, as perf has them, and counted once."""

from collections import defaultdict

import pytest
from pytest import approx

from system import checks, guests, perf_output, planted_uncore
from system.checks import ESTIMATED, EXACT
from system.guests import Boot, Lab
from system.metrics import Labels, Scrape, recorded_rates

every_guest = guests.each(
    *guests.WITH_PERF, guests.ALDER_LAKE, guests.OLD_KERNEL, guests.NEW_KERNEL
)
with_hotplug = guests.each(guests.ZEN3, guests.ZEN5, guests.SKYLAKE)
SOCKET_1 = range(4, 8)


def tolerance(boot: Boot) -> float:
    """Zen 3's eight channels take turns on four counters."""
    return ESTIMATED if boot is guests.ZEN3 else EXACT


@every_guest
def test_each_unit_counts_once(lab: Lab, boot: Boot) -> None:
    checks.assert_uncore(
        boot.planted, recorded_rates(lab.results(boot), "planted"), tolerance(boot)
    )


@every_guest
def test_nothing_else_is_served(lab: Lab, boot: Boot) -> None:
    """No direction or domain that the PMUs lack, and no part of a unit."""
    scrape = Scrape.recorded(lab.results(boot), "planted.end")
    flows = boot.planted.uncore.flows
    for measure, label in (("dram_bytes", "direction"), ("energy_joules", "domain")):
        planted = {flow.labels[label] for flow in flows if flow.measure == measure}
        assert set(scrape.by(label, f"uarch_socket_{measure}_total")) == planted
        smaller = ["cpu", "core", *(["cache"] if boot.planted.machine.dies > 1 else [])]
        assert not any(scrape.names(f"uarch_{scope}_{measure}") for scope in smaller)
    assert bool(scrape.names("_l3_")) == any(flow.scope == "cache" for flow in flows)


@guests.each(*guests.WITH_PERF, guests.ALDER_LAKE)
def test_flows_match_perf_stat(lab: Lab, boot: Boot) -> None:
    results = lab.results(boot)
    rates = recorded_rates(results, "planted")
    for flow in boot.planted.uncore.flows:
        expected: defaultdict[Labels, float] = defaultdict(float)
        for count in perf_output.merged_counts(results[f"perf-uncore-{flow.scope}"], flow.scope):
            if count.event in flow.perf_events:
                expected[count.labels.union(flow.labels.items())] += count.rate * flow.per_perf_unit
        measured = rates.select(f"uarch_{flow.scope}_{flow.measure}_total", **flow.labels)
        assert expected
        assert measured == approx(dict(expected), rel=tolerance(boot)), flow


@guests.each(*guests.WITH_PERF, guests.OLD_KERNEL, guests.NEW_KERNEL)
def test_frequency_is_weighted_by_the_time_that_each_cpu_runs(lab: Lab, boot: Boot) -> None:
    results, caches = lab.results(boot), boot.planted.machine.die_cpus()
    hertz = Scrape.recorded(results, "planted.end").by("cache_id", "uarch_cache_frequency_hertz")
    assert hertz == approx({str(c[0]): planted_uncore.hertz(c) for c in caches}, rel=EXACT)
    busy = recorded_rates(results, "planted").by("cache_id", "uarch_cache_unhalted_seconds_total")
    expected = {str(c[0]): planted_uncore.busy_cpus(c) / 1e6 for c in caches}
    assert busy == approx(expected, rel=EXACT)


@guests.each(*guests.WITH_PERF)
def test_frequency_matches_perf_stat(lab: Lab, boot: Boot) -> None:
    results = lab.results(boot)
    counts = perf_output.counts(results["perf-msr"], "socket")
    rate = {(count.labels, count.event): count.rate for count in counts}
    expected = {
        tsc.labels: 1e6
        * tsc.rate
        / tsc.cpus
        * rate[tsc.labels, "msr/aperf/"]
        / rate[tsc.labels, "msr/mperf/"]
        for tsc in counts
        if tsc.event == "msr/tsc/"
    }
    measured = Scrape.recorded(results, "planted.end").select("uarch_socket_frequency_hertz")
    assert measured == approx(expected, rel=EXACT)


@with_hotplug
def test_the_cpumasks_did_move(lab: Lab, boot: Boot) -> None:
    results = lab.results(boot)
    assert "power/cpumask:0,5\n" in results["owner-left.cpumasks"]
    assert "power/cpumask:0,7\n" in results["socket-returned.cpumasks"]


@with_hotplug
@pytest.mark.parametrize("span", ["owner-left", "owner-returned", "socket-returned"])
def test_a_unit_counts_once_whichever_cpu_holds_it(lab: Lab, boot: Boot, span: str) -> None:
    results = lab.results(boot)
    checks.assert_uncore(boot.planted, recorded_rates(results, span), tolerance(boot))
    assert "uncore" not in dict(Scrape.recorded(results, f"{span}.end").problems())


@with_hotplug
def test_little_is_lost_while_a_unit_changes_hands(lab: Lab, boot: Boot) -> None:
    """The exporter notices at its next read, so at most 2 of the 40 seconds go uncounted."""
    checks.assert_uncore(boot.planted, recorded_rates(lab.results(boot), "owner-leaves"), 2 / 40)


@with_hotplug
def test_a_socket_without_cpus_counts_nothing(lab: Lab, boot: Boot) -> None:
    rates = recorded_rates(lab.results(boot), "socket-left")
    checks.assert_uncore(boot.planted, rates, tolerance(boot), without=SOCKET_1)
