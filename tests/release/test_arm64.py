"""The arm64 build in an arm64 guest: on the kernel's PMUv3 driver, and on a model of SPE."""

import json
from pathlib import Path

import pytest

from lab import arm
from lab.results import Results
from release.images import Images
from system.guests import SCENARIOS
from system.metrics import Scrape
from system.perf_script import assert_same_accesses

SAMPLES = "uarch_host_memory_samples_total"
CGROUP_SAMPLES = "uarch_cgroup_memory_samples_total"


@pytest.fixture(scope="module")
def results(images: Images, tmp_path_factory: pytest.TempPathFactory) -> Results:
    scripts = [SCENARIOS / "functions.sh", SCENARIOS / "tenants.sh"]
    scripts.append(Path(__file__).with_name("scenarios") / "arm64.sh")
    guest = arm.guest({"uarch-exporter": images.binary("arm64")})
    return guest.run(scripts, tmp_path_factory.mktemp("arm64"))


@pytest.mark.parametrize("event", ["cycles", "instructions"])
def test_counts_agree_with_perf_stat(results: Results, event: str) -> None:
    assert int(results["driver"]) > 0
    start, end = (
        Scrape.parse(results[f"counted.{edge}"]).by("cpu", f"uarch_cpu_{event}_total")
        for edge in ("start", "end")
    )
    rows = [json.loads(line) for line in results["perf-stat"].splitlines() if line.startswith("{")]
    by_perf = {row["cpu"]: float(row["counter-value"]) for row in rows if row["event"] == event}
    counted = {cpu: end[cpu] - start[cpu] for cpu in end}
    print(event, counted, by_perf)
    assert len(by_perf) == arm.NEOVERSE_N1.cpus
    assert min(by_perf.values()) > 1e8
    assert counted == pytest.approx(by_perf, rel=0.01)


def test_a_cpu_without_spe_says_so(results: Results) -> None:
    scrape = Scrape.parse(results["counted.end"])
    assert scrape.total("uarch_cpu_info", vendor="arm", model=str(0xD0C)) == 1
    assert ("memory", "no_spe") in scrape.problems()
    assert not scrape.names("memory_samples")


def test_every_record_of_a_window_is_counted(results: Results) -> None:
    scrape = Scrape.parse(results["steady"])
    assert scrape.total(SAMPLES) == int(results["steady.written"]) > 1000
    assert scrape.total("uarch_samples_lost_total") == 0
    assert not [reason for collector, reason in scrape.problems() if collector == "memory"]


def test_samples_get_the_cgroup_that_ran_at_their_time(results: Results) -> None:
    scrape = Scrape.parse(results["steady"])
    for cgroup, level in (("/near", "l2"), ("/far", "local_dram")):
        assert scrape.by("level", CGROUP_SAMPLES, cgroup=cgroup).keys() == {level}
        found = scrape.by("cgroup", CGROUP_SAMPLES, level=level, snoop="none")
        print(found)
        assert found.keys() <= {cgroup, "unattributed"}
        assert found[cgroup] > 0.97 * scrape.total(SAMPLES, level=level, snoop="none") > 50


def test_a_full_ring_is_a_loss_and_sampling_goes_on(results: Results) -> None:
    scrape = Scrape.parse(results["flooded"])
    # A CPU that was not enabled again would have one gap.
    assert int(results["flooded.gaps"]) > arm.NEOVERSE_N1.cpus
    assert scrape.total("uarch_samples_lost_total") == int(results["flooded.gaps"])
    # Samples at a longer period count more than once.
    assert scrape.total(SAMPLES) > 2 * int(results["flooded.written"])
    assert "unknown" not in scrape.by("level", SAMPLES, op="load")


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_replay_agrees_with_the_perf_that_recorded(results: Results, form: str) -> None:
    replayed = Scrape.parse(results[f"{form}.replay"])
    assert assert_same_accesses(results[f"{form}.perf"], replayed) > 500


def test_an_injected_recording_gives_the_same_samples(results: Results) -> None:
    traced, injected = (Scrape.parse(results[f"{form}.replay"]) for form in ("file", "injected"))
    assert injected.select(SAMPLES) == traced.select(SAMPLES)
