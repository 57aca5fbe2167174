"""Comparisons with what was planted, for tests of a quiet guest and of a disturbed one alike."""

from collections import Counter
from collections.abc import Iterable

from pytest import approx

from system.metrics import Metrics, shares
from system.planted import CYCLES, Planted

ONE_POINT = 0.01
# For an event that is always counted: the guest tells the time to 10 ms.
EXACT = 0.005
# For an event that takes turns.
ESTIMATED = 0.02
# While the kernel multiplexes, an emulated CPU loses some 3 % of its counts to the switching.
MULTIPLEXED = 0.08


def speed(cpus: Iterable[int]) -> int:
    """Return how many times its planted rate an event counts on these CPUs together."""
    return sum(cpu + 1 for cpu in cpus)


def assert_cycles_on(cpus: Iterable[int], rates: Metrics, within: float = EXACT) -> None:
    """Exactly these CPUs count, each at its own rate."""
    counting = {cpu: r for cpu, r in rates.by("cpu", "uarch_cpu_cycles_total").items() if r}
    assert counting == approx({str(cpu): CYCLES * speed([cpu]) for cpu in cpus}, rel=within)


def assert_fills(
    planted: Planted, cpus: Iterable[int], rates: Metrics, within: float = ESTIMATED
) -> None:
    factor = speed(cpus)
    expected = {level: fill.rate * factor for level, fill in planted.fills.items()}
    assert rates.by("level", "uarch_host_demand_fills_total") == approx(expected, rel=within)


def assert_topdown(planted: Planted, rates: Metrics) -> None:
    slots = rates.by("category", "uarch_host_topdown_slots_total")
    assert shares(slots) == approx(topdown_shares(planted), abs=ONE_POINT)


def topdown_shares(planted: Planted) -> dict[str, float]:
    return {category: share.value for category, share in planted.topdown.items()}


def load_shares(planted: Planted) -> dict[str, float]:
    loads = Counter(load.level for load in planted.loads)
    return {level: count / len(planted.loads) for level, count in loads.items()}


def mean_latencies(metrics: Metrics, histogram: str) -> dict[str, float]:
    sums, counts = (metrics.by("level", f"{histogram}_{part}") for part in ("sum", "count"))
    return {level: sums[level] / count for level, count in counts.items() if count}
