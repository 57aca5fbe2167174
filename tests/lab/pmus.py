"""PMUs as the kernel's drivers present them: their files in sysfs, and their rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Flag, auto


class Trait(Flag):
    # A core with fixed counters for cycles and instructions.
    INTEL = auto()
    AMD = auto()
    # Serves some of the CPUs, and takes its type in the config of a generic event.
    HYBRID = auto()
    # Events D0 to DF fit only counters 0 to 3.
    LOW_COUNTERS = auto()
    # The topdown events need no counter, and `slots` as their leader.
    METRICS = auto()
    # `mem-loads` needs `mem-loads-aux` as its leader.
    NEEDS_AUX = auto()
    IBS = auto()
    # Counts for a unit, from whichever of its CPUs it is opened.
    UNCORE = auto()
    MSR = auto()


@dataclass(frozen=True)
class Pmu:
    """In a file's text, `A|B` reads as A without SMT and as B with it."""

    name: str
    traits: Trait
    counters: int
    formats: Mapping[str, str]
    events: Mapping[str, str] = field(default_factory=dict)
    caps: Mapping[str, str] = field(default_factory=dict)

    def files(self) -> dict[str, str]:
        folders = {"format": self.formats, "events": self.events, "caps": self.caps}
        return {f"{f}/{name}": text for f, files in folders.items() for name, text in files.items()}

    def cpu_list(self) -> str | None:
        """Return the name of the file that lists its CPUs."""
        if Trait.UNCORE in self.traits:
            return "cpumask"
        return "cpus" if Trait.HYBRID in self.traits else None

    def instance(self, number: int) -> "Pmu":
        return replace(self, name=f"{self.name}_{number}")


def _scaled(events: Mapping[str, str], scale: str, unit: str) -> dict[str, str]:
    parts = {".scale": scale, ".unit": unit}
    return {**events, **{name + end: text for name in events for end, text in parts.items()}}


_EVENT_AND_UMASK = {"event": "config:0-7", "umask": "config:8-15"}
_X86_FORMATS = _EVENT_AND_UMASK | {"edge": "config:18", "inv": "config:23", "cmask": "config:24-31"}
_INTEL_FORMATS = _X86_FORMATS | {
    "pc": "config:19",
    "ldlat": "config1:0-15",
    "offcore_rsp": "config1:0-63",
    "frontend": "config1:0-23",
}
_INTEL_EVENTS = {
    "cpu-cycles": "event=0x3c",
    "instructions": "event=0xc0",
    "branch-instructions": "event=0xc4",
    "branch-misses": "event=0xc5",
    "mem-loads": "event=0xcd,umask=0x1,ldlat=3",
    "mem-stores": "event=0xd0,umask=0x82",
}
_P_CORE = Trait.INTEL | Trait.LOW_COUNTERS
_PEBS = {"max_precise": "3"}

SKYLAKE = Pmu(
    "cpu",
    _P_CORE,
    counters=4,
    formats=_INTEL_FORMATS | {"any": "config:21"},
    events=_INTEL_EVENTS
    | {
        "topdown-total-slots": "event=0x3c,umask=0x0|event=0x3c,umask=0x0,any=1",
        "topdown-total-slots.scale": "4|2",
        "topdown-recovery-bubbles": "event=0xd,umask=0x1|event=0xd,umask=0x1,any=1",
        "topdown-recovery-bubbles.scale": "4|2",
        "topdown-slots-issued": "event=0xe,umask=0x1",
        "topdown-slots-retired": "event=0xc2,umask=0x2",
        "topdown-fetch-bubbles": "event=0x9c,umask=0x1",
    },
    caps=_PEBS,
)
ICE_LAKE = Pmu(
    "cpu",
    _P_CORE | Trait.METRICS,
    counters=8,
    formats=_INTEL_FORMATS,
    events=_INTEL_EVENTS
    | {
        "slots": "event=0x00,umask=0x4",
        "topdown-retiring": "event=0x00,umask=0x80",
        "topdown-bad-spec": "event=0x00,umask=0x81",
        "topdown-fe-bound": "event=0x00,umask=0x82",
        "topdown-be-bound": "event=0x00,umask=0x83",
    },
    caps=_PEBS,
)
SAPPHIRE_RAPIDS = replace(
    ICE_LAKE,
    traits=ICE_LAKE.traits | Trait.NEEDS_AUX,
    events={
        **ICE_LAKE.events,
        "mem-stores": "event=0xcd,umask=0x2",
        "mem-loads-aux": "event=0x03,umask=0x82",
        "topdown-heavy-ops": "event=0x00,umask=0x84",
        "topdown-br-mispredict": "event=0x00,umask=0x85",
        "topdown-fetch-lat": "event=0x00,umask=0x86",
        "topdown-mem-bound": "event=0x00,umask=0x87",
    },
)
ALDER_LAKE_CORE = replace(
    SAPPHIRE_RAPIDS, name="cpu_core", traits=SAPPHIRE_RAPIDS.traits | Trait.HYBRID
)
ALDER_LAKE_ATOM = Pmu(
    "cpu_atom",
    Trait.INTEL | Trait.HYBRID,
    counters=6,
    formats=_INTEL_FORMATS,
    events=_INTEL_EVENTS
    | {
        "mem-loads": "event=0xd0,umask=0x5,ldlat=3",
        "mem-stores": "event=0xd0,umask=0x6",
        "topdown-fe-bound": "event=0x71,umask=0x0",
        "topdown-retiring": "event=0xc2,umask=0x0",
        "topdown-bad-spec": "event=0x73,umask=0x0",
        "topdown-be-bound": "event=0x74,umask=0x0",
    },
    caps=_PEBS,
)
ZEN = Pmu(
    "cpu",
    Trait.AMD,
    counters=6,
    formats=_X86_FORMATS | {"event": "config:0-7,32-35"},
    events={"cpu-cycles": "event=0x76", "instructions": "event=0xc0"},
    caps={"max_precise": "0"},
)
IBS_OP = Pmu("ibs_op", Trait.AMD | Trait.IBS, counters=1, formats={"cnt_ctl": "config:19"})

INTEL_IMC = Pmu(
    "uncore_imc",
    Trait.INTEL | Trait.UNCORE,
    counters=4,
    formats=_EVENT_AND_UMASK | {"edge": "config:18", "inv": "config:23", "thresh": "config:24-31"},
    events=_scaled(
        {"cas_count_read": "event=0x04,umask=0x0f", "cas_count_write": "event=0x04,umask=0x30"},
        "6.103515625e-5",
        "MiB",
    ),
)
INTEL_IMC_FREE_RUNNING = Pmu(
    "uncore_imc_free_running",
    Trait.INTEL | Trait.UNCORE,
    counters=4,
    formats=_EVENT_AND_UMASK,
    events=_scaled(
        {"read": "event=0xff,umask=0x20", "write": "event=0xff,umask=0x21"}, "6.103515625e-5", "MiB"
    ),
)
CLIENT_IMC_FREE_RUNNING = replace(
    INTEL_IMC_FREE_RUNNING,
    events={f"data_{name}": text for name, text in INTEL_IMC_FREE_RUNNING.events.items()},
)
_AMD_UNCORE = Trait.AMD | Trait.UNCORE
AMD_L3 = Pmu(
    "amd_l3",
    _AMD_UNCORE,
    counters=6,
    formats=_EVENT_AND_UMASK
    | {
        "coreid": "config:42-44",
        "enallslices": "config:46",
        "enallcores": "config:47",
        "sliceid": "config:48-50",
        "threadmask": "config:56-57",
    },
)
ZEN3_DF = Pmu("amd_df", _AMD_UNCORE, 4, _EVENT_AND_UMASK | {"event": "config:0-7,32-35,59-60"})
AMD_UMC = Pmu("amd_umc", _AMD_UNCORE, 4, {"event": "config:0-7", "rdwrmask": "config:8-9"})

_JOULES = ("2.3283064365386962890625e-10", "Joules")
AMD_POWER = Pmu(
    "power",
    Trait.UNCORE,
    counters=64,
    formats={"event": "config:0-7"},
    events=_scaled({"energy-pkg": "event=0x02"}, *_JOULES),
)
INTEL_POWER = replace(
    AMD_POWER, events={**AMD_POWER.events, **_scaled({"energy-ram": "event=0x03"}, *_JOULES)}
)
MSR = Pmu(
    "msr",
    Trait.MSR,
    counters=0,
    formats={"event": "config:0-63"},
    events={"tsc": "event=0x00", "aperf": "event=0x01", "mperf": "event=0x02"},
)
