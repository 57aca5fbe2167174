"""What the model PMU is told to count and sample. `module/model_pmu.c` does it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Sample:
    data_src: int
    latency: int = 0
    instruction_latency: int = 0


@dataclass(frozen=True)
class ModelPmu:
    """The parameters of the module.

    On CPU n an event counts `rates[config] * (n + 1)` a microsecond. One that is not planted counts
    0, so a wrong event code shows. Each sampling event walks `samples` in a loop; `mem-loads` and
    IBS take their rate from config 0x1cd. A watchdog holds `held` of the general `counters`.
    """

    mode: Literal["intel", "spr", "hybrid", "amd"]
    counters: int
    rates: Mapping[int, int]
    samples: Sequence[Sample] = ()
    held: int = 0

    def parameters(self) -> str:
        """Return the arguments for `load_pmu` in a scenario."""
        rates = ",".join(f"{config:#x},{rate}" for config, rate in self.rates.items())
        samples = ",".join(
            f"{s.data_src:#x},{s.instruction_latency << 32 | s.latency}" for s in self.samples
        )
        words = f"mode={self.mode} counters={self.counters} held={self.held} rates={rates}"
        return f"{words} samples={samples}" if samples else words
