"""The guests of the test run. Each boots once, when the first test asks for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from lab.boot import Guest
from lab.kernels import LINUX_5_10, LINUX_6_12, LINUX_7, Kernel
from lab.results import Results
from system import planted
from system.planted import Planted

SCENARIOS = Path(__file__).with_name("scenarios")


@dataclass(frozen=True)
class Boot:
    """A guest, and the scenarios that run in it one after the other."""

    name: str
    planted: Planted
    scenarios: tuple[str, ...]
    kernel: Kernel = LINUX_6_12
    kernel_arguments: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.name


class Lab:
    def __init__(self, exporter: Path, folder: Path) -> None:
        self._exporter = exporter
        self._folder = folder
        self._outcomes: dict[str, Results | Exception] = {}

    def results(self, boot: Boot) -> Results:
        """Return what the guest recorded. One that failed is not booted again either."""
        if boot.name not in self._outcomes:
            try:
                self._outcomes[boot.name] = self._run(boot)
            except Exception as error:
                self._outcomes[boot.name] = error
        outcome = self._outcomes[boot.name]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _run(self, boot: Boot) -> Results:
        guest = Guest(
            boot.planted.machine,
            boot.kernel,
            boot.kernel_arguments,
            programs={"uarch-exporter": self._exporter},
            variables={**_variables(boot.planted), **boot.variables},
        )
        folder = self._folder / boot.name
        folder.mkdir()
        return guest.run([SCENARIOS / f"{s}.sh" for s in ("functions", *boot.scenarios)], folder)


def _variables(cpu: Planted) -> dict[str, str]:
    topdown = [*cpu.topdown.values(), *cpu.topdown_detail.values()]
    return {
        "PMU": cpu.pmu.parameters(),
        "ALL_EVENTS": cpu.perf_events,
        "FILL_EVENTS": " ".join(event for fill in cpu.fills.values() for event in fill.perf_events),
        "TOPDOWN_METRICS": ",".join(share.perf_metric for share in topdown),
        # IBS cannot sample loads alone.
        "MEM_OPTIONS": "" if cpu.pmu.mode == "amd" else "-t load",
    }


SAPPHIRE_RAPIDS = Boot("spr", planted.SAPPHIRE_RAPIDS, ("perf", "planted"))
ZEN4 = Boot("zen4", planted.ZEN4, ("perf", "planted", "disturbances"))
ICE_LAKE = Boot("icx", planted.ICE_LAKE, ("perf", "planted"))
OLD_KERNEL = Boot("linux5", planted.SAPPHIRE_RAPIDS, ("planted",), LINUX_5_10)
NEW_KERNEL = Boot("linux7", planted.ZEN4, ("planted", "throttling"), LINUX_7)

# One instruction a microsecond, where the emulated CPU executes 250.
_IMPLAUSIBLE = replace(planted.ICE_LAKE.pmu, rates=dict.fromkeys(planted.ICE_LAKE.pmu.rates, 1))
RESTRICTED = Boot(
    "restricted",
    planted.ICE_LAKE,
    ("restrictions",),
    kernel_arguments="isolcpus=3",
    variables={"IMPLAUSIBLE_PMU": _IMPLAUSIBLE.parameters()},
)
