"""Groups for `--event` on an Intel core with eight counters, and what their members count."""

from dataclasses import dataclass

from system.planted import ICE_LAKE, INTEL_FILL_RATES

TOPDOWN = {
    "slots": 0x400,
    "topdown-bad-spec": 0x8100,
    "topdown-be-bound": 0x8300,
    "topdown-fe-bound": 0x8200,
    "topdown-retiring": 0x8000,
}
_BRANCHES = {"branch-instructions": 0xC4, "branch-misses": 0xC5}
_LOADS = [(f"r{config:x}", config) for config in INTEL_FILL_RATES]


@dataclass(frozen=True)
class Groups:
    """Each group maps its events, as `spelling` writes them, to their planted rates."""

    spelling: str

    @property
    def oversized(self) -> dict[str, int]:
        return self._group(TOPDOWN | _BRANCHES | dict(_LOADS))

    def with_loads(self, count: int) -> dict[str, int]:
        """Up to six would fit the eight counters, if a load could use any of them."""
        return self._group(_BRANCHES | dict(_LOADS[:count]))

    def variables(self) -> dict[str, str]:
        groups = {
            "OVERSIZED_GROUP": self.oversized,
            "FOUR_LOADS": self.with_loads(4),
            "FIVE_LOADS": self.with_loads(5),
        }
        return {name: f"{{{','.join(events)}}}" for name, events in groups.items()}

    def _group(self, configs: dict[str, int]) -> dict[str, int]:
        return {self.spelling.format(name): ICE_LAKE.core.rates[c] for name, c in configs.items()}


ON_CPU = Groups("{}")
ON_CPU_CORE = Groups("cpu_core/{}/")
