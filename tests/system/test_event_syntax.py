"""`--event` opens what `perf stat -e` opens for the same words."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from lab import pmus
from lab.tools import NEW_PERF, USERLAND
from system.paper_host import Cpu, PaperHost

IMC = [pmus.INTEL_IMC.instance(n) for n in range(2)]
AMD_UNCORE = [pmus.AMD_L3, pmus.AMD_UMC.instance(0), pmus.AMD_UMC.instance(1)]
HOSTS = {
    "spr": (Cpu("intel", 6, 0x8F), [pmus.SAPPHIRE_RAPIDS, *IMC, pmus.INTEL_POWER, pmus.MSR]),
    "skx": (Cpu("intel", 6, 0x55), [pmus.SKYLAKE]),
    "adl": (Cpu("intel", 6, 0x97), [pmus.ALDER_LAKE_ATOM]),
    "zen3": (Cpu("amd", 0x19, 0x01), [pmus.ZEN, pmus.ZEN3_DF]),
    "zen4": (Cpu("amd", 0x19, 0x11), [pmus.ZEN, *AMD_UNCORE]),
}
SPELLINGS = {
    "spr": """
        cycles cpu-cycles instructions branches branch-instructions branch-misses
        cache-references cache-misses bus-cycles ref-cycles
        stalled-cycles-frontend stalled-cycles-backend idle-cycles-frontend
        L1-dcache-loads L1-dcache-load-misses L1-dcache-stores L1-dcache-prefetches
        L1-icache-load-misses LLC-loads LLC-load-misses LLC-stores LLC-store-misses
        dTLB-loads dTLB-load-misses dTLB-store-misses iTLB-load-misses branch-loads
        branch-load-misses node-loads node-load-misses l1d-loads LLC-misses
        cpu-clock task-clock page-faults faults minor-faults major-faults context-switches cs
        cpu-migrations migrations alignment-faults emulation-faults cgroup-switches
        cycles:u cycles:k instructions:uk cycles:h cycles:I cycles:G cycles:H cycles:uH
        page-faults:u LLC-load-misses:k cycles,instructions:u
        r01c2 r1A8 r00c0:u r5301c2 r20d1:k cpu/r1a8/ cpu/r0x1a8/
        cpu/event=0x3c/ cpu/event=60,umask=0/ cpu/event=0xd1,umask=0x20/u
        cpu/event=0xa3,umask=0x14,cmask=20,name=stalls_mem_any/
        cpu/event=0x0e,umask=0x01,inv,cmask=1/ cpu/event=0xc3,umask=0x1,edge=1,cmask=1/k
        cpu/event=0x2a,umask=0x01,offcore_rsp=0x3fbfc00001/
        cpu/event=0xc6,umask=0x1,frontend=0x11/
        cpu/event=0xc4,name='BR_INST_RETIRED.ALL:cmask=0'/
        cpu/event=0xc0,period=100000/ cpu/config=0x1c2/ cpu/config=0x12a,config1=0x10001/
        slots cpu/slots/ cpu/branch-misses,cmask=2/
        mem_load_retired.l3_miss MEM_LOAD_RETIRED.L2_HIT mem_load_retired.l1_hit:u
        cpu/mem_load_retired.fb_hit/ cpu/int_misc.uop_dropping,cmask=1/
        uncore_imc/cas_count_read/ uncore_imc_1/cas_count_write/ imc/cas_count_read/
        uncore_imc_*/cas_count_read/ uncore_imc_0/event=0x04,umask=0x0f/
        power/energy-pkg/ power/energy-ram/ msr/tsc/ msr/aperf/,msr/mperf/
        sched:sched_switch syscalls:sys_enter_read
        {cycles,r1c2} {cycles,cache-misses}:u {cycles:k,r1c2}:u {r2d1,r4d1}:W {r2d1,r4d1},r8d1:k
        {slots,topdown-retiring,topdown-bad-spec,topdown-fe-bound,topdown-be-bound}
    """,
    "skx": "topdown-total-slots topdown-recovery-bubbles cpu/event=0x3c,any=1/",
    "adl": "cpu_atom/topdown-fe-bound/ cpu_atom/event=0x71/u cpu_atom/r73/ topdown_be_bound.all",
    "zen3": """
        ls_dmnd_fills_from_sys.ext_cache_remote amd_df/event=0x1c7,umask=0x38/
        dram_channel_data_controller_4
    """,
    "zen4": """
        cpu/event=0x1a0,umask=0x1e/ r1000001a0 ex_ret_ucode_ops ls_any_fills_from_sys.far_cache:u
        cpu/de_no_dispatch_per_slot.no_ops_from_frontend,cmask=0x6/
        amd_l3/event=0x04,umask=0xff/ l3_lookup_state.l3_miss amd_umc/event=0xa,rdwrmask=1/
        amd_l3/event=0xac,umask=0x3f,enallcores=1,enallslices=1,sliceid=3,threadmask=3/
    """,
}
CASES = [(host, events) for host, text in SPELLINGS.items() for events in text.split()]


@pytest.mark.parametrize(("name", "events"), CASES)
def test_attrs_are_those_of_perf(binary: Path, tmp_path: Path, name: str, events: str) -> None:
    host = PaperHost(tmp_path, *HOSTS[name])
    # perf 6.12 stops at a leader that does not open. The newer one has other codes for some generic
    # names, as it prefers their aliases in sysfs.
    expected = host.perf_attrs(NEW_PERF if "{" in events else USERLAND, events)
    if not re.search(r":\w*H$", events):
        # Unasked, perf 6.12 leaves out what guests do. A host's exporter must not.
        expected = {replace(attr, excludes=attr.excludes - {"guest"}) for attr in expected}
    assert host.exporter_attrs(binary, events) == expected


@pytest.mark.parametrize(
    ("events", "hint"),
    [
        ("instrucions", "instructions"),
        ("mem_load_retired.l3_mss", "mem_load_retired.l3_miss"),
        ("cpu/evnt=0x3c/", "event"),
        ("cpu/event=0x3c,umask=0x100/", "umask"),
        ("mem-loads", "sampl"),
        ("cpu/mem-loads,ldlat=30/", "sampl"),
        ("{cycles,instructions", "}"),
        ("cpu/event=0x3c", "/"),
    ],
)
def test_a_mistake_is_refused_with_a_hint(
    binary: Path, tmp_path: Path, events: str, hint: str
) -> None:
    done = PaperHost(tmp_path, *HOSTS["spr"]).exporter(binary, events)
    assert (done.returncode, done.stdout) == (2, "")
    assert hint in done.stderr.replace(events, "")
