"""In a quiet guest the exporter returns what was planted, on each CPU model and kernel."""

import math
from collections import Counter

import pytest
from pytest import approx

from lab import pmus
from system import checks, guests, prometheus
from system.checks import ESTIMATED, ONE_POINT, speed
from system.guests import Boot, Lab
from system.metrics import HARDWARE_COLLECTORS, Metrics, Scrape, recorded_rates
from system.planted import CORE_RATES

pytestmark = guests.each(*guests.WITH_PERF, guests.OLD_KERNEL, guests.NEW_KERNEL)


@pytest.fixture
def scrape(lab: Lab, boot: Boot) -> Scrape:
    return Scrape.recorded(lab.results(boot), "planted.end")


@pytest.fixture
def rates(lab: Lab, boot: Boot) -> Metrics:
    return recorded_rates(lab.results(boot), "planted")


def all_cpus(boot: Boot) -> range:
    return range(boot.planted.machine.cpus)


def test_all_collectors_are_up(boot: Boot, scrape: Scrape) -> None:
    lacking = set() if boot.planted.topdown else {"topdown"}
    assert {"software", *HARDWARE_COLLECTORS} - scrape.collectors_up() == lacking
    # Linux 5.10 has one weight a sample, and so no instruction latency.
    of_kernel = {("memory", "old_kernel")} if boot is guests.OLD_KERNEL else set()
    assert scrape.problems() == boot.planted.problems | of_kernel


def test_promtool_is_silent(lab: Lab, boot: Boot) -> None:
    assert prometheus.check_metrics(lab.results(boot)["planted.end"]) == ""


def test_each_cpu_has_its_own_cycles(boot: Boot, rates: Metrics) -> None:
    checks.assert_cycles_on(all_cpus(boot), rates)


def test_core_counts(boot: Boot, rates: Metrics) -> None:
    measured = {name: rates.total(f"uarch_host_{name}_total") for name in CORE_RATES}
    expected = {name: rate * speed(all_cpus(boot)) for name, rate in CORE_RATES.items()}
    assert measured == approx(expected, rel=ESTIMATED)


def test_topdown_counters(boot: Boot, rates: Metrics) -> None:
    if not boot.planted.topdown:
        assert rates.names("topdown") == set()
        return
    checks.assert_topdown(boot.planted, rates)
    slots_per_cycle = rates.total("uarch_host_topdown_slots_total") / rates.total(
        "uarch_host_cycles_total"
    )
    assert slots_per_cycle == approx(boot.planted.slots_per_cycle, rel=ESTIMATED)


@pytest.mark.parametrize("scope", ["core", "cache", "socket"])
def test_topdown_ratios(boot: Boot, scrape: Scrape, scope: str) -> None:
    subjects = scrape.select(f"uarch_{scope}_cpus")
    assert subjects
    for labels in subjects:
        ratios = scrape.by("category", f"uarch_{scope}_topdown_ratio", **dict(labels))
        assert ratios == approx(checks.topdown_shares(boot.planted), abs=ONE_POINT), labels


def test_topdown_level_2(boot: Boot, rates: Metrics) -> None:
    """Where the hardware has none, none may be invented."""
    slots = sum(rates.select("uarch_host_topdown_slots_total").values())
    measured = {
        (dict(labels)["category"], dict(labels)["detail"]): rate / slots
        for labels, rate in rates.select("uarch_host_topdown_detail_slots_total").items()
    }
    expected = {key: share.value for key, share in boot.planted.topdown_detail.items()}
    assert measured == approx(expected, abs=ONE_POINT)


def test_fills(boot: Boot, rates: Metrics) -> None:
    checks.assert_fills(boot.planted, all_cpus(boot), rates)


def test_levels_and_snoops_of_loads(boot: Boot, scrape: Scrape) -> None:
    samples = scrape.select("uarch_host_memory_samples_total", op="load")
    measured = {
        (dict(labels)["level"], dict(labels)["snoop"]): count / sum(samples.values())
        for labels, count in samples.items()
    }
    loads = Counter((load.level, load.snoop) for load in boot.planted.loads)
    assert measured == approx({key: n / loads.total() for key, n in loads.items()}, abs=ONE_POINT)
    assert scrape.total("uarch_samples_lost_total") == 0


def test_stores_are_told_from_loads(boot: Boot, scrape: Scrape) -> None:
    """The model's PEBS samples both. Its IBS sees loads, and ops that are neither."""
    ops = scrape.by("op", "uarch_host_memory_samples_total")
    assert set(ops) == ({"load"} if boot.planted.pmu.has(pmus.IBS_OP) else {"load", "store"})


def test_hit_ratios_of_each_cache(boot: Boot, scrape: Scrape) -> None:
    caches = scrape.select("uarch_cache_cpus")
    assert len(caches) == boot.planted.machine.sockets * boot.planted.machine.dies
    for labels in caches:
        ratios = scrape.by("level", "uarch_cache_memory_hit_ratio", **dict(labels))
        assert ratios == approx(checks.load_shares(boot.planted), abs=ONE_POINT), labels


def test_load_latency(boot: Boot, scrape: Scrape) -> None:
    """A weight of 0 is no latency."""
    planted = {load.level: load.sample.latency for load in boot.planted.loads}
    expected = {level: latency for level, latency in planted.items() if latency}
    assert checks.mean_latencies(scrape, "uarch_host_load_latency_cycles") == approx(expected)


def test_load_latency_buckets(boot: Boot, scrape: Scrape) -> None:
    for load in (load for load in boot.planted.loads if load.sample.latency):
        samples = scrape.total("uarch_host_memory_samples_total", op="load", level=load.level)
        buckets = scrape.by("le", "uarch_host_load_latency_cycles_bucket", level=load.level)
        assert "+Inf" in buckets
        assert buckets == {le: samples * (load.sample.latency <= float(le)) for le in buckets}


def test_instruction_latency(boot: Boot, scrape: Scrape) -> None:
    if boot in (guests.SKYLAKE, guests.ICE_LAKE, guests.OLD_KERNEL):
        assert scrape.names("instruction_latency") == set()
    else:
        expected = {load.level: load.sample.instruction_latency for load in boot.planted.loads}
        measured = checks.mean_latencies(scrape, "uarch_host_instruction_latency_cycles")
        assert measured == approx(expected)


@pytest.mark.parametrize("percentile", [50, 90, 99])
def test_latency_percentiles(boot: Boot, scrape: Scrape, percentile: int) -> None:
    loads = [load for load in boot.planted.loads if load.sample.latency]
    expected = {load.level: load.sample.latency for load in loads}
    beyond_l1 = sorted(load.sample.latency for load in loads if load.level != "l1")
    expected["beyond_l1"] = beyond_l1[math.ceil(len(beyond_l1) * percentile / 100) - 1]
    name = "uarch_host_load_latency_percentile_cycles"
    assert scrape.by("level", name, percentile=str(percentile)) == approx(expected, rel=0.05)
