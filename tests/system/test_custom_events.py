"""`--event` on a real kernel, beside `perf stat -e` with the same words."""

import pytest
from pytest import approx

from lab.results import Results
from system import checks, custom_events, guests, perf_output
from system.checks import ESTIMATED, MULTIPLEXED, ONE_POINT
from system.guests import Boot, Lab
from system.metrics import Scrape, recorded_rates, shares
from system.planted_families import CORE_TYPES

on_either_pmu = guests.each(guests.GROUPS, guests.ALDER_LAKE)
EVENTS = "uarch_socket_events_total"


def groups_of(boot: Boot) -> custom_events.Groups:
    return custom_events.ON_CPU_CORE if boot is guests.ALDER_LAKE else custom_events.ON_CPU


def planted_rates(boot: Boot, group: dict[str, int]) -> dict[str, int]:
    hybrid = boot is guests.ALDER_LAKE
    cpus = CORE_TYPES["performance"] if hybrid else range(boot.planted.machine.cpus)
    return {event: rate * checks.speed(cpus) for event, rate in group.items()}


def perf_rates(results: Results, name: str) -> dict[str, float]:
    counts = perf_output.counts(results[f"perf-{name}"], "socket", multiplexed=True)
    return {c.event: sum(other.rate for other in counts if other.event == c.event) for c in counts}


@on_either_pmu
def test_an_oversized_weak_group_counts_in_full(lab: Lab, boot: Boot) -> None:
    results = lab.results(boot)
    measured = recorded_rates(results, "weak").by("event", EVENTS)
    assert measured == approx(planted_rates(boot, groups_of(boot).oversized), rel=ESTIMATED)
    assert measured == approx(perf_rates(results, "weak"), rel=MULTIPLEXED)
    assert Scrape.recorded(results, "weak.end").problems() == set()


@on_either_pmu
def test_a_weak_group_keeps_topdown_under_slots(lab: Lab, boot: Boot) -> None:
    """The model refuses a topdown event under any other leader, as Intel's driver does."""
    results = lab.results(boot)
    rates = recorded_rates(results, "weak")
    ours, perfs = (
        shares({event: rate for event, rate in by_event.items() if "topdown" in event})
        for by_event in (rates.by("event", EVENTS), perf_rates(results, "weak"))
    )
    assert len(ours) == 4
    assert ours == approx(perfs, abs=0.002)
    # There is one `slots` counter, and the exporter's own topdown needs it too.
    match = {"core_type": "performance"} if boot is guests.ALDER_LAKE else {}
    slots = rates.by("category", "uarch_socket_topdown_slots_total", **match)
    assert shares(slots) == approx(checks.topdown_shares(boot.planted), abs=ONE_POINT)


@on_either_pmu
def test_four_loads_fit_a_strict_group(lab: Lab, boot: Boot) -> None:
    results = lab.results(boot)
    measured = recorded_rates(results, "four-loads").by("event", EVENTS)
    assert measured == approx(planted_rates(boot, groups_of(boot).with_loads(4)), rel=ESTIMATED)
    assert measured == approx(perf_rates(results, "four-loads"), rel=ESTIMATED)


@on_either_pmu
@pytest.mark.parametrize("name", ["strict", "five-loads"])
def test_a_strict_group_that_does_not_fit_is_refused(lab: Lab, boot: Boot, name: str) -> None:
    results = lab.results(boot)
    assert "<not supported>" in results[f"perf-{name}"]
    scrape = Scrape.recorded(results, f"{name}.end")
    assert scrape.problems() == {("events", "group_too_large")}
    # Those under `slots` take no counter from the others, and count whatever becomes of them.
    under_slots = map(groups_of(boot).spelling.format, custom_events.TOPDOWN)
    assert set(scrape.by("event", EVENTS)) == (set(under_slots) if name == "strict" else set())
    assert scrape.collectors_up() >= {"core", "topdown", "fills"}
    assert "group_too_large" in results[f"{name}.log"]
    assert ":W" in results[f"{name}.log"]


def test_events_of_each_kind_match_perf_stat(lab: Lab) -> None:
    results = lab.results(guests.ICE_LAKE)
    rates = recorded_rates(results, "events")
    counts = perf_output.merged_counts(results["perf-events"], "socket")
    assert len({count.event for count in counts}) == 7
    for count in counts:
        measured = rates.total(EVENTS, event=count.event, **dict(count.labels))
        assert 0 < measured == approx(count.rate, rel=ESTIMATED), count


def test_an_uncore_event_has_its_unit_and_no_share_of_a_core(lab: Lab) -> None:
    scrape = Scrape.recorded(lab.results(guests.ICE_LAKE), "events.end")
    labels = [dict(labels) for labels in scrape.select(EVENTS)]
    units = {row["event"]: row["unit"] for row in labels if row.get("unit")}
    assert units == {"uncore_imc/cas_count_read/": "MiB", "power/energy-pkg/": "Joules"}
    in_cores = set(scrape.by("event", "uarch_core_events_total"))
    assert in_cores == {row["event"] for row in labels} - set(units)


def test_a_tracepoint_counts_what_the_software_event_does(lab: Lab) -> None:
    rates = recorded_rates(lab.results(guests.ICE_LAKE), "events")
    switches = rates.total("uarch_socket_context_switches_total")
    assert 0 < rates.total(EVENTS, event="sched:sched_switch") == approx(switches, rel=ESTIMATED)


@pytest.mark.parametrize(
    ("run", "reason"), [("no-tracefs", "no_tracefs"), ("other-vendor", "unsupported_event")]
)
def test_an_event_that_this_host_lacks_is_named(lab: Lab, run: str, reason: str) -> None:
    scrape = Scrape.parse(lab.results(guests.ICE_LAKE)[run])
    assert {p for p in scrape.problems() if p[1] != "warming_up"} == {("events", reason)}
    assert scrape.names("events_total") == set()
    assert "core" in scrape.collectors_up()
