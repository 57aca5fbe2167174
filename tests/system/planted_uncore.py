"""What the PMUs outside the cores are given, and what must come out. Socket n runs at n + 1."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from lab import pmus
from lab.machines import Machine
from lab.model import ModelPmu

CACHE_LINE = 64
MEBIBYTE = 2**20
# A watt, in RAPL's counts a microsecond.
WATT = 2**32 / 1e6


@dataclass(frozen=True)
class Flow:
    """A series, and its increase a microsecond in the first unit.

    The sum of `perf_events`, times `per_perf_unit`, is the same by perf.
    """

    scope: str
    measure: str
    labels: Mapping[str, str]
    rate: float
    perf_events: Sequence[str]
    per_perf_unit: int = 1


@dataclass(frozen=True)
class Uncore:
    pmus: Sequence[ModelPmu]
    flows: Sequence[Flow]

    def perf_events(self, scope: str) -> list[str]:
        return [event for flow in self.flows if flow.scope == scope for event in flow.perf_events]

    def __add__(self, other: "Uncore") -> "Uncore":
        return Uncore([*self.pmus, *other.pmus], [*self.flows, *other.flows])


_TSC, _APERF, _MPERF = range(3)
_TSC_MEGAHERTZ = 2000
# Each CPU has a load and a frequency of its own, so a mean without weights shows.
MSR = ModelPmu(pmus.MSR, {_APERF: 250, _MPERF: 200}, flat_rates={_TSC: _TSC_MEGAHERTZ, _APERF: 200})


def busy_cpus(cpus: Iterable[int]) -> float:
    return sum(0.1 * (cpu + 1) for cpu in cpus)


def hertz(cpus: Sequence[int]) -> float:
    """Return the cycles of these CPUs in a second, over the time for which they run."""
    return sum(250e6 * (cpu + 1) + 200e6 for cpu in cpus) / busy_cpus(cpus)


def _dram(direction: str, lines: int, perf_events: Sequence[str], per_perf_unit: int) -> Flow:
    labels = {"direction": direction}
    return Flow("socket", "dram_bytes", labels, lines * CACHE_LINE, perf_events, per_perf_unit)


def _energy(machine: Machine, kind: pmus.Pmu) -> Uncore:
    domains = {"package": ("energy-pkg", 0x02, 100), "dram": ("energy-ram", 0x03, 20)}
    rates, flows = {}, []
    for domain, (event, config, watts) in domains.items():
        if event in kind.events:
            rates[config] = round(watts * WATT)
            labels = {"domain": domain}
            flows.append(Flow("socket", "energy_joules", labels, watts / 1e6, [f"power/{event}/"]))
    return Uncore([ModelPmu(kind, rates, units=machine.socket_cpus())], flows)


def _channels(machine: Machine, kind: pmus.Pmu, read: int, write: int) -> list[ModelPmu]:
    """Two channels, which read 160 lines a microsecond and write 50."""
    return [
        ModelPmu(kind.instance(n), {read: reads, write: writes}, units=machine.socket_cpus())
        for n, (reads, writes) in enumerate([(100, 40), (60, 10)])
    ]


def _intel_dram(event: str) -> list[Flow]:
    lines = {"read": 160, "write": 50}
    return [_dram(way, count, [event.format(way)], MEBIBYTE) for way, count in lines.items()]


def xeon(machine: Machine) -> Uncore:
    """The free-running counters see the same traffic again."""
    channels = _channels(machine, pmus.INTEL_IMC, 0x0F04, 0x3004)
    channels += _channels(machine, pmus.INTEL_IMC_FREE_RUNNING, 0x20FF, 0x21FF)
    dram = Uncore(channels, _intel_dram("uncore_imc/cas_count_{}/"))
    return dram + _energy(machine, pmus.INTEL_POWER)


def intel_client(machine: Machine) -> Uncore:
    channels = _channels(machine, pmus.CLIENT_IMC_FREE_RUNNING, 0x20FF, 0x21FF)
    dram = Uncore(channels, _intel_dram("uncore_imc_free_running/data_{}/"))
    return dram + _energy(machine, pmus.INTEL_POWER)


def _l3(machine: Machine, accesses: str, misses: str) -> Uncore:
    flows = [
        Flow("cache", "l3_accesses", {}, 80, [accesses]),
        Flow("cache", "l3_misses", {}, 24, [misses]),
    ]
    return Uncore([ModelPmu(pmus.AMD_L3, {0xFF04: 80, 0x104: 24}, units=machine.die_cpus())], flows)


def zen3(machine: Machine) -> Uncore:
    """Eight channels, of 10 to 80 lines a microsecond, and four counters."""
    codes = [0x07 + 0x40 * channel for channel in range(8)]
    rates = {(c >> 8) << 32 | 0x3800 | c & 0xFF: 10 * (n + 1) for n, c in enumerate(codes)}
    events = [f"dram_channel_data_controller_{channel}" for channel in range(8)]
    dram = Uncore(
        [ModelPmu(pmus.ZEN3_DF, rates, units=machine.socket_cpus())],
        [_dram("unknown", 360, events, CACHE_LINE)],
    )
    l3 = _l3(machine, "l3_lookup_state.all_l3_req_typs", "l3_misses")
    return dram + l3 + _energy(machine, pmus.AMD_POWER)


def zen4(machine: Machine) -> Uncore:
    """Unlike Intel's, each memory controller is a PMU of one socket only."""
    controllers = [
        ModelPmu(
            pmus.AMD_UMC.instance(2 * socket + n),
            {0x10A: reads * (socket + 1), 0x20A: writes * (socket + 1)},
            units=[cpus],
        )
        for socket, cpus in enumerate(machine.socket_cpus())
        for n, (reads, writes) in enumerate([(100, 40), (60, 10)])
    ]
    flows = [
        _dram("read", 160, ["umc_cas_cmd.rd"], CACHE_LINE),
        _dram("write", 50, ["umc_cas_cmd.wr"], CACHE_LINE),
    ]
    l3 = _l3(machine, "l3_lookup_state.all_coherent_accesses_to_l3", "l3_lookup_state.l3_miss")
    return Uncore(controllers, flows) + l3 + _energy(machine, pmus.AMD_POWER)
