"""Comparisons with what was planted, for tests of a quiet guest and of a disturbed one alike."""

from collections import Counter
from collections.abc import Container, Iterable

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


def assert_uncore(
    planted: Planted, rates: Metrics, within: float = EXACT, without: Container[int] = ()
) -> None:
    """Each unit counts once, at its own rate, but for those whose first CPU is in `without`."""
    for flow in planted.uncore.flows:
        by_socket = flow.scope == "socket"
        units = planted.machine.socket_cpus() if by_socket else planted.machine.die_cpus()
        expected = {
            str(n if by_socket else cpus[0]): flow.rate * (n + 1)
            for n, cpus in enumerate(units)
            if cpus[0] not in without
        }
        name = f"uarch_{flow.scope}_{flow.measure}_total"
        measured = rates.by("socket" if by_socket else "cache_id", name, **flow.labels)
        assert {k: r for k, r in measured.items() if r} == approx(expected, rel=within), flow


def topdown_shares(planted: Planted) -> dict[str, float]:
    return {category: share.value for category, share in planted.topdown.items()}


def load_shares(planted: Planted) -> dict[str, float]:
    loads = Counter(load.level for load in planted.loads)
    return {level: count / len(planted.loads) for level, count in loads.items()}


def mean_latencies(metrics: Metrics, histogram: str) -> dict[str, float]:
    sums, counts = (metrics.by("level", f"{histogram}_{part}") for part in ("sum", "count"))
    return {level: sums[level] / count for level, count in counts.items() if count}
