"""The rules under `promtool test rules`. Each case is one host; the alerts must name its faults."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from lab.process import run
from lab.tools import PROMETHEUS
from system.cluster import render
from system.project import CHART, ROOT, RULES

ALERTS_TEXT = (CHART / "rules/alerts.yaml").read_text()
ALERTS = {r["alert"]: r for group in yaml.safe_load(ALERTS_TEXT)["groups"] for r in group["rules"]}
Series = dict[str, str]


@dataclass(frozen=True)
class Case:
    """After `minutes`, `alert` fires for exactly these values of `label`."""

    name: str
    alert: str
    series: Series
    label: str
    firing: Sequence[str]
    minutes: int = 40


def series(name: str, values: str, **labels: object) -> Series:
    """Return values in promtool's notation, one a minute."""
    pairs = ",".join(f'{key}="{value}"' for key, value in {"instance": "a", **labels}.items())
    return {f"uarch_{name}{{{pairs}}}": values}


def counter(name: str, per_second: float, **labels: object) -> Series:
    return series(name, f"0+{per_second * 60:.0f}x1500", **labels)


def joined(*parts: Series) -> Series:
    return {name: values for part in parts for name, values in part.items()}


def ccx(cache: int, cycles: float = 0, socket: int = 0, host: str = "a", **fills: float) -> Series:
    at = {"instance": host, "socket": socket, "die": socket, "cache_level": 3, "cache_id": cache}
    rates = [counter("cache_demand_fills_total", n, level=lv, **at) for lv, n in fills.items()]
    return joined(*rates, counter("cache_cycles_total", cycles, **at) if cycles else {})


def workload(cgroup: str, l3_caches: int, loads: float, contended: float, level: str) -> Series:
    samples = "cgroup_memory_samples_total"
    return joined(
        series("cgroup_l3_caches", f"{l3_caches}x60", cgroup=cgroup),
        counter(samples, loads - contended, cgroup=cgroup, op="load", level="l1", snoop="none"),
        counter(samples, contended, cgroup=cgroup, op="load", level=level, snoop="hitm"),
        counter(samples, 100 * loads, cgroup=cgroup, op="store", level="l1", snoop="none"),
    )


def dram(socket: int, **fills: float) -> Series:
    name = "socket_demand_fills_total"
    return joined(*(counter(name, n, socket=socket, level=level) for level, n in fills.items()))


def latency(socket: int, p90: str, samples: float = 100) -> Series:
    gauge = "socket_load_latency_percentile_cycles"
    return joined(
        series(gauge, p90, socket=socket, level="beyond_l1", percentile=90),
        counter("socket_memory_samples_total", samples, socket=socket, op="load", level="l3"),
        counter("socket_memory_samples_total", 1000, socket=socket, op="load", level="l1"),
    )


def collector(name: str, up: str, reason: str) -> Series:
    problem = series("collector_problem", "1x60", collector=name, reason=reason)
    return series("collector_up", up, collector=name) | problem


def coverage(host: str, cycles: float, **ratios: float) -> Series:
    rows = [
        series("coverage_ratio", f"{r}x60", instance=host, collector=c) for c, r in ratios.items()
    ]
    return joined(*rows, counter("socket_cycles_total", cycles, instance=host, socket=0))


def losses(host: str, lost: float, taken: float) -> Series:
    kept = counter("socket_memory_samples_total", taken, instance=host, socket=0, op="load")
    return kept | counter("samples_lost_total", lost, instance=host)


# Published for a two-socket Zen 3: ls_dmnd_fills_from_sys.ext_cache_remote of each L3 over 5 s.
ZEN3_COUNTS = (
    *(12_644_599, 13_847_598, 223_592, 7_775, 31_302, 17_722, 8_272, 5_765),
    *(18_227_173, 20_926_878, 13_705, 24_062, 27_891, 13_480, 12_656, 21_881),
)
ZEN3 = joined(*(ccx(8 * i, socket=i // 8, remote_cache=n / 5) for i, n in enumerate(ZEN3_COUNTS)))
ZEN3_HOT = ["0", "8", "64", "72"]
SHARES = joined(
    ccx(0, l2=80e6, peer_cache=6e6, remote_cache=6e6),
    ccx(1, l2=95e6, peer_cache=3e6, remote_cache=3e6),
    ccx(2, l2=1e3, peer_cache=9e5),
    ccx(3, l2=1e6, l3_or_peer=90e6),
    ccx(4, l2=0, peer_cache=0),
)
NEIGHBOURS = joined(
    *(ccx(cache, 1e9, peer_cache=2e5) for cache in range(5)),
    ccx(5, 1e9, peer_cache=3e6),
    ccx(6, 1e9, peer_cache=1.5e6),
    ccx(7, 15e9, peer_cache=3e6),
    *(ccx(cache, 1e9, host="all-alike", peer_cache=50e6) for cache in range(8, 24)),
)
WORKLOADS = joined(
    workload("/contended", 3, 100, 2, "peer_cache"),
    workload("/two-sockets", 2, 100, 2, "remote_cache"),
    workload("/pinned", 1, 100, 2, "peer_cache"),
    workload("/sharing-little", 3, 100, 0.5, "peer_cache"),
    workload("/sharing-within-an-l3", 3, 100, 20, "l3"),
    workload("/idle", 3, 5, 2, "peer_cache"),
    workload("other", 3, 100, 2, "peer_cache"),
)
DRAM = joined(
    dram(0, l2=1e9, local_dram=6e6, remote_dram=4e6),
    dram(1, local_dram=8e6, remote_dram=2e6),
    dram(2, local_dram=1e3, remote_dram=5e5),
)
LATENCIES = joined(
    latency(0, "200x1440 320x59"),
    latency(1, "200x1440 280x59"),
    latency(2, "200x1440 320x59", samples=5),
    latency(3, "400x120 200x1319 400x59"),
    latency(4, "_x1440 900x59"),
)
COLLECTORS = joined(
    collector("core", "1x19 0x40", "counters_busy"),
    collector("topdown", "0x60", "no_pmu"),
    collector("fills", "1x60", "ambiguous_level"),
    collector("cgroups", "1x19 0x40", "paused"),
    collector("memory", "1 0x59", "implausible_counts"),
)
COVERAGE = joined(
    coverage("starved", 5e9, fills=0.02),
    coverage("taking-turns", 5e9, fills=0.14, memory=0.01, cgroups=0.01),
    coverage("idle", 1e8, fills=0.02),
)
LOSSES = joined(
    losses("many", 60, 900),
    losses("few", 40, 1000),
    losses("idle", 0.5, 1),
    counter("samples_lost_total", 60, instance="no-pmu"),
)
CASES = [
    Case("published-share", "UarchCrossCcxShareHigh", ZEN3, "cache_id", ZEN3_HOT),
    Case("published-neighbours", "UarchCcxAboveNeighbours", ZEN3, "cache_id", ZEN3_HOT),
    Case("share", "UarchCrossCcxShareHigh", SHARES, "cache_id", ["0"]),
    Case("share-too-early", "UarchCrossCcxShareHigh", SHARES, "cache_id", [], minutes=5),
    Case("neighbours", "UarchCcxAboveNeighbours", NEIGHBOURS, "cache_id", ["5"]),
    Case(
        *("workloads", "UarchWorkloadContendedAcrossCcxs", WORKLOADS),
        *("cgroup", ["/contended", "/two-sockets"]),
    ),
    Case("dram", "UarchRemoteDramShareHigh", DRAM, "socket", ["0"]),
    Case("latency", "UarchLoadLatencyRegression", LATENCIES, "socket", ["0"], minutes=1480),
    Case("collectors", "UarchCollectorDown", COLLECTORS, "reason", ["counters_busy"]),
    Case("coverage", "UarchCoverageLow", COVERAGE, "instance", ["starved"]),
    Case("losses", "UarchSamplesLost", LOSSES, "instance", ["many", "no-pmu"]),
]


def check(case: Case, rules: Sequence[Path], folder: Path) -> None:
    firing = f'ALERTS{{alertname="{case.alert}", alertstate="firing"}}'
    expectation = {
        "expr": f"count by ({case.label}) ({firing})",
        "eval_time": f"{case.minutes}m",
        "exp_samples": [{"labels": f'{{{case.label}="{v}"}}', "value": 1} for v in case.firing],
    }
    given = [{"series": name, "values": values} for name, values in case.series.items()]
    test = {"interval": "1m", "input_series": given, "promql_expr_test": [expectation]}
    suite: Mapping[str, object] = {"rule_files": list(map(str, rules)), "tests": [test]}
    (folder / "test.yml").write_text(json.dumps(suite))
    assert "SUCCESS" in run(*PROMETHEUS.command("promtool"), "test", "rules", folder / "test.yml")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_an_alert_names_the_faults_and_nothing_else(case: Case, tmp_path: Path) -> None:
    check(case, RULES, tmp_path)


def test_the_chart_has_the_same_rules() -> None:
    plain = [group for path in RULES for group in yaml.safe_load(path.read_text())["groups"]]
    rendered = render("--set=prometheusRule.enabled=true")["PrometheusRule"]["spec"]["groups"]
    assert {group["name"]: group for group in rendered} == {group["name"]: group for group in plain}


def test_the_chart_sets_thresholds_and_labels(tmp_path: Path) -> None:
    settings = {
        "enabled": True,
        "thresholds": {"crossCcxShare": 0.05, "crossCcxMinFills": 5_000_000},
        "disabled": ["UarchCoverageLow"],
        "alertLabels": {"team": "platform"},
        "runbookUrl": "https://wiki.example.com/uarch",
    }
    spec = render(f"--set-json=prometheusRule={json.dumps(settings)}")["PrometheusRule"]["spec"]
    (rules := tmp_path / "rules.yml").write_text(json.dumps(spec))
    check(Case("", "UarchCrossCcxShareHigh", SHARES, "cache_id", ["0", "1"]), [rules], tmp_path)
    check(Case("", "UarchCcxAboveNeighbours", NEIGHBOURS, "cache_id", []), [rules], tmp_path)
    check(Case("", "UarchCoverageLow", COVERAGE, "instance", []), [rules], tmp_path)
    check(Case("", "UarchRemoteDramShareHigh", DRAM, "team", ["platform"]), [rules], tmp_path)
    assert "https://wiki.example.com/uarch#uarchsampleslost" in rules.read_text()


def test_each_alert_has_a_case_settings_and_a_runbook_entry() -> None:
    assert {case.alert for case in CASES} == set(ALERTS)
    schema = json.loads((CHART / "values.schema.json").read_text())
    assert set(schema["definitions"]["alert"]["enum"]) == set(ALERTS)
    settable = schema["properties"]["prometheusRule"]["properties"]["thresholds"]["properties"]
    assert set(settable) == set(re.findall(r"\d # (\w+)", ALERTS_TEXT))
    entries = (ROOT / "docs/runbook.md").read_text().split("\n## ")
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{name.lower()}"
        (entry,) = [entry for entry in entries if entry.startswith(f"{name}\n")]
        for value, threshold in re.findall(r"(\S+) # (\w+)", rule["expr"]):
            assert f"| `{threshold}` | {value} |" in entry
