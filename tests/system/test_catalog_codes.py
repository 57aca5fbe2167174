"""Each event code of the catalog is the one in perf's table for that CPU."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest
import yaml

from lab import pmus
from system.paper_host import Cpu, PaperHost, Terms, parse_terms
from system.project import ROOT

FILES: dict[str, dict[str, Any]] = {
    path.stem: yaml.safe_load(path.read_text())
    for path in sorted((ROOT / "src/catalog/families").glob("*.yaml"))
}
# perf files the events of cpu_lowpower as those of an uncore PMU.
HYBRID_PMUS = {
    "performance": "cpu_core",
    "efficiency": "cpu_atom",
    "low_power": "uncore_cpu_lowpower",
}
ARM_PMU = pmus.Pmu("armv8_pmuv3_0", pmus.Trait.HYBRID, 6, {"event": "config:0-15"})
AMD_PMUS = [pmus.ZEN, pmus.AMD_L3, pmus.ZEN3_DF, pmus.AMD_UMC.instance(0)]
CORE = "core"
# The models for which perf has no table, or that of another generation.
UNCHECKED = {
    "zen5-AuthenticAMD-26-D0-0": "perf takes it for Zen 6, and the kernel for Zen 5",
    "zen5-AuthenticAMD-26-D7-0": "perf takes it for Zen 6, and the kernel for Zen 5",
}


@dataclass(frozen=True)
class Case:
    family: str
    cpu: Cpu
    core_type: str | None

    def __str__(self) -> str:
        return f"{self.family}-{self.cpu.perf_id()}"

    def pmus(self) -> list[pmus.Pmu]:
        """The core's comes first."""
        if self.core_type:
            return [replace(pmus.ALDER_LAKE_CORE, name=HYBRID_PMUS[self.core_type])]
        return {"intel": [pmus.ICE_LAKE], "amd": AMD_PMUS, "arm": [ARM_PMU]}[self.cpu.vendor]


def cases() -> Iterator[Case]:
    """Each Intel and Arm model, and both ends of each of AMD's long ranges."""
    for family, file in FILES.items():
        for entry in file.get("cpus", []) if codes(family) else []:
            for first, last in entry["models"]:
                models = {first, last} if entry["vendor"] == "amd" else range(first, last + 1)
                for model in sorted(models):
                    stepping = entry.get("steppings", [0])[0]
                    cpu = Cpu(entry["vendor"], entry["family"], model, stepping)
                    yield Case(family, cpu, entry.get("core_type"))


def own_codes(family: str) -> dict[tuple[str, str], str]:
    """Return the terms by PMU and name. An alias of sysfs has no code of ours to be wrong."""
    parts = [{**FILES[family], "pmu": CORE}, *FILES[family].get("uncore", [])]
    events = {(p["pmu"], name): terms for p in parts for name, terms in p.get("events", {}).items()}
    return {key: terms for key, terms in events.items() if "=" in terms}


def codes(family: str) -> dict[tuple[str, str], str]:
    inherited = [codes(parent) for parent in FILES[family].get("extends", [])]
    return {key: terms for part in (*inherited, own_codes(family)) for key, terms in part.items()}


def by_perf(table: dict[tuple[str, str], Terms], pmu: str, name: str) -> Terms | None:
    """`a.x+y` has the umasks of `a.x` and `a.y`, and `a:cmask=6` adds that term."""
    name, _, added = name.partition(":")
    first, *others = name.split("+")
    names = [first, *(f"{first.partition('.')[0]}.{other}" for other in others)]
    if any((pmu, part) not in table for part in names):
        return None
    terms = dict(table[pmu, first])
    for other in (table[pmu, part] for part in names[1:]):
        assert other | {"umask": 0} == terms | {"umask": 0}, f"{name} joins different events"
        terms["umask"] |= other["umask"]
    return terms | (parse_terms(added) if added else {})


def ours_and_perfs(case: Case, folder: Path) -> tuple[object, object]:
    table = PaperHost(folder, case.cpu, case.pmus()).perf_table()
    ours = {
        (case.pmus()[0].name if pmu == CORE else pmu, name): parse_terms(terms)
        for (pmu, name), terms in codes(case.family).items()
    }
    return ours, {key: by_perf(table, *key) for key in ours}


@pytest.mark.parametrize("case", [c for c in cases() if str(c) not in UNCHECKED], ids=str)
def test_codes_are_those_of_perf(case: Case, tmp_path: Path) -> None:
    ours, theirs = ours_and_perfs(case, tmp_path)
    assert ours == theirs


@pytest.mark.parametrize("case", [c for c in cases() if str(c) in UNCHECKED], ids=str)
def test_perf_still_cannot_check_the_unchecked_models(case: Case, tmp_path: Path) -> None:
    ours, theirs = ours_and_perfs(case, tmp_path)
    assert ours != theirs, f"no longer true: {UNCHECKED[str(case)]}"


def test_no_code_escapes_the_comparison() -> None:
    checked = {c.family for c in cases() if str(c) not in UNCHECKED}
    compared = {code for family in checked for code in codes(family).items()}
    assert compared
    assert {code for family in FILES for code in own_codes(family).items()} == compared
