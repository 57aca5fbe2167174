"""Cgroups in guests, where the counts of the model PMU are planted."""

from dataclasses import replace

import pytest
from pytest import approx

from lab.kernels import LINUX_5_10
from lab.results import Results
from system import checks, planted
from system.guests import Boot, Lab
from system.metrics import Scrape, recorded_rates
from system.tenants import assert_shares_agree, by_tenant, usage_between

NEW = Boot("cgroups", planted.ZEN4, ("tenants", "cgroups"), variables={"WITH_STORM": "yes"})
OLD = replace(
    NEW, name="cgroups5", planted=planted.SAPPHIRE_RAPIDS, kernel=LINUX_5_10, variables={}
)
either_kernel = pytest.mark.parametrize("boot", [NEW, OLD], ids=str)


@pytest.fixture
def results(lab: Lab) -> Results:
    return lab.results(NEW)


@pytest.mark.parametrize(
    ("boot", "span"), [(NEW, "calm"), (OLD, "calm"), (NEW, "thinned"), (NEW, "overflowed")], ids=str
)
def test_shares_agree_with_cpu_stat(lab: Lab, boot: Boot, span: str) -> None:
    results = lab.results(boot)
    rates = recorded_rates(results, span)
    usage = usage_between(results[f"{span}.start.usage"], results[f"{span}.end.usage"])
    assert_shares_agree(by_tenant(rates, "cpu_seconds_total"), usage)
    cycles = by_tenant(rates, "cycles_total")
    cycles["pinned"] /= checks.speed([1])
    assert_shares_agree(cycles, usage)


def test_the_disturbances_were_real(results: Results) -> None:
    calm, thinned, overflowed = (
        Scrape.recorded(results, f"{span}.end") for span in ("calm", "thinned", "overflowed")
    )
    coverage = [s.total("uarch_coverage_ratio", collector="cgroups") for s in (calm, thinned)]
    assert coverage[0] > 0.99 > coverage[1]
    assert (
        calm.total("uarch_samples_lost_total") == 0 < overflowed.total("uarch_samples_lost_total")
    )
    unattributed = by_tenant(overflowed, "cycles_total")["unattributed"]
    assert unattributed > 0.5e6 * planted.CYCLES


@either_kernel
def test_memory_samples_land_on_the_cgroup_that_ran(lab: Lab, boot: Boot) -> None:
    rates = recorded_rates(lab.results(boot), "calm")
    samples = by_tenant(rates, "memory_samples_total")
    assert samples["pinned"] == approx(rates.total("uarch_cpu_memory_samples_total", cpu="1"), 0.05)
    # Five steps of niceness give three times the CPU.
    assert samples["heavy"] / samples["light"] == approx(3, rel=0.3)
    levels = rates.by("level", "uarch_cgroup_memory_samples_total", cgroup="/pinned", op="load")
    assert set(levels) == set(checks.load_shares(boot.planted))


@either_kernel
def test_topdown_by_cgroup(lab: Lab, boot: Boot) -> None:
    scrape = Scrape.recorded(lab.results(boot), "calm.end")
    for cgroup in ("/heavy", "/pinned"):
        ratios = scrape.by("category", "uarch_cgroup_topdown_ratio", cgroup=cgroup)
        assert ratios == approx(checks.topdown_shares(boot.planted), abs=checks.ONE_POINT)


def test_a_pause_closes_every_event(results: Results) -> None:
    assert "socket" in results["paused.fds"]
    assert "perf_event" not in results["paused.fds"]
    paused = Scrape.recorded(results, "paused")
    assert paused.collectors_up() == paused.names("uarch_cgroup_") == set()
    assert {reason for _, reason in paused.problems()} == {"paused"}


@either_kernel
def test_a_v1_hierarchy_works_and_none_is_a_reason(lab: Lab, boot: Boot) -> None:
    results = lab.results(boot)
    assert by_tenant(Scrape.parse(results["v1"]), "cpu_seconds_total")["old"] > 0.3
    assert ("cgroups", "cgroup_v1") not in Scrape.parse(results["v1"]).problems()
    assert ("cgroups", "cgroup_v1") in Scrape.parse(results["v1-systemd"]).problems()
    unmounted = Scrape.parse(results["unmounted"])
    assert ("cgroups", "no_cgroupfs") in unmounted.problems()
    assert unmounted.names("uarch_cgroup_") == set()


@either_kernel
def test_without_any_controller_nothing_is_blamed_on_the_root(lab: Lab, boot: Boot) -> None:
    scrape = Scrape.parse(lab.results(boot)["no-controller"])
    assert ("cgroups", "no_cgroup_controller") in scrape.problems()
    assert set(by_tenant(scrape, "cycles_total")) == {"unattributed"}
