"""What the model PMUs are told to count and sample. The kernel module in `module/` does it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lab.pmus import Pmu


@dataclass(frozen=True)
class Sample:
    data_src: int
    latency: int = 0
    instruction_latency: int = 0


@dataclass(frozen=True)
class ModelPmu:
    """One PMU of a guest.

    An event counts `rates[config] * (n + 1) + flat_rates[config]` a microsecond on CPU n, or in the
    n-th of the `units` of an uncore PMU. One that is not planted counts 0, so a wrong event code
    shows. Each sampling event walks `samples` in a loop; IBS takes its rate from config 0x1cd. A
    watchdog holds `held` of the general counters. Without `units` it serves all CPUs.
    """

    kind: Pmu
    rates: Mapping[int, int]
    samples: Sequence[Sample] = ()
    held: int = 0
    units: Sequence[range] = ()
    flat_rates: Mapping[int, int] = field(default_factory=dict)

    def words(self) -> Iterator[str]:
        yield from (f"pmu={self.kind.name}", f"counters={self.kind.counters}")
        yield from (f"trait={str(trait.name).lower()}" for trait in self.kind.traits)
        yield from (f"unit={unit[0]}-{unit[-1]}" for unit in self.units)
        yield from (f"file={path}:{text}" for path, text in self.kind.files().items())
        if name := self.kind.cpu_list():
            yield f"file={name}:"
        for config in {**self.rates, **self.flat_rates}:
            yield f"rate={config:x},{self.rates.get(config, 0)},{self.flat_rates.get(config, 0)}"
        for s in self.samples:
            yield f"sample={s.data_src:x},{s.instruction_latency << 32 | s.latency}"


@dataclass(frozen=True)
class Model:
    """All PMUs of a guest. The first is a core PMU."""

    pmus: Sequence[ModelPmu]

    def parameters(self) -> str:
        """Return the arguments for `load_pmu` in a scenario."""
        held = ",".join(str(pmu.held) for pmu in self.pmus)
        return " ".join([f"held={held}", *(word for pmu in self.pmus for word in pmu.words())])

    def has(self, kind: Pmu) -> bool:
        return any(pmu.kind == kind for pmu in self.pmus)

    def with_rate(self, rate: int) -> "Model":
        """Return the same PMUs, with the core counting all that is planted at one rate."""
        core, *others = self.pmus
        return Model([replace(core, rates=dict.fromkeys(core.rates, rate)), *others])
