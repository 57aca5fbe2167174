"""Each example is run, or read by the program that it is for, where that can be had."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from lab.conda import CHECKERS
from lab.process import run
from lab.tools import PROMETHEUS
from system.metrics import Scrape
from system.project import EXAMPLES, ROOT
from system.servers import example

COMPOSE = EXAMPLES / "compose"


def check_config(path: Path) -> str:
    return run(*PROMETHEUS.command("promtool"), "check", "config", path)


@pytest.mark.parametrize(
    ("name", "present", "absent"),
    [
        ("config", "uarch_core_cycles_total", "uarch_core_demand_fills_total"),
        ("otlp", "uarch_core_cycles_total", "uarch_core_demand_fills_total"),
        ("large-host", "uarch_cache_demand_fills_total", "uarch_core_cycles_total"),
        ("investigation", "uarch_core_demand_fills_total", "uarch_cpu_cycles_total"),
    ],
)
def test_the_exporter_obeys_its_configs(name: str, present: str, absent: str) -> None:
    text = run(example("demo"), f"--config.file={EXAMPLES}/{name}.yaml", "--once=3s")
    assert Scrape.parse(text).select(present)
    assert not Scrape.parse(text).select(absent)


def test_prometheus_takes_its_configs() -> None:
    assert check_config(EXAMPLES / "prometheus/static.yaml").count("rules found") == 2
    assert "SUCCESS" in check_config(EXAMPLES / "prometheus/kubernetes.yaml")


def test_the_compose_stack_fits_together(tmp_path: Path) -> None:
    compose = (CHECKERS.program("docker-compose"), "--file", COMPOSE / "compose.yaml")
    services = json.loads(run(*compose, "config", "--format=json"))["services"]
    assert services["uarch-exporter"]["build"]["context"] == str(ROOT)
    # Lay the files out as the containers see them.
    for volume in (*services["prometheus"]["volumes"], *services["grafana"]["volumes"]):
        source, target = Path(volume["source"]), tmp_path / volume["target"].lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if source.is_dir() else shutil.copy)(source, target)

    config = services["prometheus"]["command"][0].partition("=/")[2]
    assert check_config(tmp_path / config).count("rules found") == 2
    provisioning = tmp_path / "etc/grafana/provisioning"
    sources, boards = (
        yaml.safe_load(next((provisioning / kind).iterdir()).read_text())
        for kind in ("datasources", "dashboards")
    )
    assert sources["datasources"][0]["url"] == "http://prometheus:9090"
    home = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert Path(home).parent == Path(boards["providers"][0]["options"]["path"])
    assert (tmp_path / home.lstrip("/")).exists()


def test_the_collector_listens_where_the_exporter_pushes() -> None:
    collector = yaml.safe_load((EXAMPLES / "opentelemetry-collector.yaml").read_text())
    for kind, used in collector["service"]["pipelines"]["metrics"].items():
        assert used == list(collector[kind])
    listener = collector["receivers"]["otlp"]["protocols"]["http"]["endpoint"]
    exporter = yaml.safe_load((EXAMPLES / "otlp.yaml").read_text())
    assert exporter["otlp"]["endpoint"] == f"http://{listener}"


def test_the_workflows_pass_actionlint() -> None:
    workflows = sorted((ROOT / ".github/workflows").iterdir())
    assert workflows
    assert run(CHECKERS.program("actionlint"), *workflows) == ""
