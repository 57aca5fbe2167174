"""The CPUs of the slower suite, planted as those of planted.py are."""

from dataclasses import replace

from lab import machines, pmus
from lab.model import ModelPmu, Sample
from system import planted, planted_uncore
from system.planted import LOAD_SAMPLING, SAMPLING_RATE, Fill, Load, Planted, Share, ibs, raw

_ZEN3_RATES = {c: planted.ZEN4_RATES[c] for c in (0x76, 0xC0, 0xC2, 0xC3)}
_ZEN3_RATES |= {0x143: 40, 0x243: 20, 0x443: 6, 0x843: 10, 0x1043: 3, 0x4043: 2}
_SOURCE = "ls_dmnd_fills_from_sys"
# IBS does not tell its own CCX from another, and never reports HitM.
_ZEN3_LOADS = [
    *(load for load in planted.ZEN4_LOADS if load.level not in ("l3", "peer_cache")),
    *[
        Load(
            Sample(0x81629088842, 90, 110), "l3_or_peer", "unknown", "core, same node Any cache hit"
        )
    ]
    * 3,
]

ZEN3 = Planted(
    machine=machines.ZEN3,
    core=ModelPmu(pmus.ZEN, _ZEN3_RATES, held=1),
    beside_core=[ibs(_ZEN3_LOADS)],
    uncore=planted_uncore.zen3(machines.ZEN3),
    topdown={},
    topdown_detail={},
    fills={
        "l2": Fill(40, [f"{_SOURCE}.lcl_l2"]),
        "l3": Fill(20, [f"{_SOURCE}.int_cache"]),
        "peer_cache": Fill(6, [f"{_SOURCE}.ext_cache_local"]),
        "local_dram": Fill(10, [f"{_SOURCE}.mem_io_local"]),
        "remote_cache": Fill(3, [f"{_SOURCE}.ext_cache_remote"]),
        "remote_dram": Fill(2, [f"{_SOURCE}.mem_io_remote"]),
    },
    loads=_ZEN3_LOADS,
    perf_events=raw(_ZEN3_RATES),
    problems=frozenset({("topdown", "unsupported_cpu"), ("memory", "ambiguous_level")}),
)

# Zen 4's shares of 8 slots a cycle. Its codes for fetch latency and restarts count nothing here.
_ZEN5_RATES = {c: rate for c, rate in planted.ZEN4_RATES.items() if c not in (0x1060001A0, 0x96)}
_ZEN5_RATES |= {0x1000001A0: 1200, 0x100001EA0: 3200, 0x1000060A0: 400, 0xC1: 2400, 0x7AA: 3200}
_ZEN5_RATES |= {0x1080001A0: 110, 0x1000000C2: 480, 0x19F: 3}
_ZEN5_METRICS = {
    "heavy_operations": "retiring_from_microcode",
    "light_operations": "retiring_from_fastpath",
    "branch_mispredicts": "bad_speculation_from_mispredicts",
    "machine_clears": "bad_speculation_from_pipeline_restarts",
    "fetch_latency": "frontend_bound_by_latency",
    "fetch_bandwidth": "frontend_bound_by_bandwidth",
    "memory_bound": "backend_bound_by_memory",
    "core_bound": "backend_bound_by_cpu",
}

ZEN5 = replace(
    planted.ZEN4,
    machine=machines.ZEN5,
    core=ModelPmu(pmus.ZEN, _ZEN5_RATES, held=1),
    topdown_detail={
        (category, detail): Share(share.value, _ZEN5_METRICS[detail])
        for (category, detail), share in planted.ZEN4.topdown_detail.items()
    },
    perf_events=raw(_ZEN5_RATES),
    slots_per_cycle=8,
)

# Of 4 slots a cycle. The threads of a core run at different speeds and share its slots evenly, so
# these shares hold for a core and for neither of its threads.
_SKYLAKE_TOPDOWN = {
    0x2C2: 1600,  # slots retired
    0x10E: 1880,  # slots issued
    0x10D: 50,  # cycles of recovery
    0x19C: 720,  # fetch bubbles
}

SKYLAKE = Planted(
    machine=machines.SKYLAKE,
    core=ModelPmu(
        pmus.SKYLAKE,
        rates=planted.INTEL_CORE
        | _SKYLAKE_TOPDOWN
        | planted.INTEL_FILL_RATES
        | {LOAD_SAMPLING: SAMPLING_RATE, 0x82D0: SAMPLING_RATE},
        samples=[load.sample for load in planted.ICE_LAKE_LOADS],
    ),
    uncore=planted_uncore.xeon(machines.SKYLAKE),
    topdown=planted.SAPPHIRE_RAPIDS.topdown,
    topdown_detail={},
    fills={level: fill for level, fill in planted.INTEL_FILLS.items() if level != "pmem"},
    loads=planted.ICE_LAKE_LOADS,
    perf_events=f"{raw(planted.INTEL_CORE | _SKYLAKE_TOPDOWN)},r2d1,r4d1,r40d1,r1d3,r2d3,rcd3",
    slots_per_cycle=4,
    # The scenario asks for the scope `cpu`.
    problems=frozenset({("topdown", "whole_core_only")}),
)

CORE_TYPES = {"performance": range(2), "efficiency": range(2, 4)}
# Of 5 slots a cycle.
EFFICIENCY_TOPDOWN = {
    "retiring": Share(0.20, "tma_retiring"),
    "bad_speculation": Share(0.06, "tma_bad_speculation"),
    "frontend_bound": Share(0.26, "tma_frontend_bound"),
    "backend_bound": Share(0.48, "tma_backend_bound"),
}
EFFICIENCY_FILLS = {
    "l2": Fill(50, ["cpu_atom/mem_load_uops_retired.l2_hit/"]),
    "l3": Fill(14, ["cpu_atom/mem_load_uops_retired.l3_hit/"]),
    "local_dram": Fill(8, ["cpu_atom/mem_load_uops_retired.dram_hit/"]),
}
EFFICIENCY_LOADS = [load for load in planted.INTEL_LOADS if load.level in ("l1", "local_dram")]
_PERFORMANCE = replace(
    planted.SAPPHIRE_RAPIDS.core,
    kind=pmus.ALDER_LAKE_CORE,
    rates={**planted.SAPPHIRE_RAPIDS.core.rates, 0x20D1: 12},
    units=[CORE_TYPES["performance"]],
)
_EFFICIENCY = ModelPmu(
    pmus.ALDER_LAKE_ATOM,
    rates=planted.INTEL_CORE
    | {0xC2: 1000, 0x73: 300, 0x71: 1300, 0x74: 2400}
    | {0x2D1: 50, 0x4D1: 14, 0x80D1: 8}
    | {0x5D0: SAMPLING_RATE, 0x6D0: SAMPLING_RATE},
    samples=[load.sample for load in EFFICIENCY_LOADS],
    units=[CORE_TYPES["efficiency"]],
)

# The expected values are those of its performance cores.
ALDER_LAKE = replace(
    planted.SAPPHIRE_RAPIDS,
    machine=machines.ALDER_LAKE,
    core=_PERFORMANCE,
    beside_core=[_EFFICIENCY],
    uncore=planted_uncore.intel_client(machines.ALDER_LAKE),
    fills={
        "fill_buffer": Fill(30, ["cpu_core/mem_load_retired.fb_hit/"]),
        "l2": Fill(40, ["cpu_core/mem_load_retired.l2_hit/"]),
        "l3": Fill(20, ["cpu_core/mem_load_retired.l3_hit/"]),
        "local_dram": Fill(12, ["cpu_core/mem_load_retired.l3_miss/"]),
    },
)

_NO_LOADS = {name: text for name, text in _PERFORMANCE.kind.events.items() if name != "mem-loads"}
ALDER_LAKE_WITHOUT_LOADS = replace(
    ALDER_LAKE, core=replace(_PERFORMANCE, kind=replace(_PERFORMANCE.kind, events=_NO_LOADS))
)
