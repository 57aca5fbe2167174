"""The real Prometheus and promtool."""

import json
import subprocess
import urllib.parse
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from lab.tools import PROMETHEUS
from system.metrics import Labels
from system.servers import Server, serve


def check_metrics(text: str) -> str:
    """Return all that `promtool check metrics` has to say."""
    command = [*PROMETHEUS.command("promtool"), "check", "metrics"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr + (f"exit status {done.returncode}" if done.returncode else "")


def scraping(
    target: Server,
    folder: Path,
    jobs: Mapping[str, Mapping[str, object]] | None = None,
    flags: Sequence[str] = (),
) -> AbstractContextManager[Server]:
    """Run a Prometheus that scrapes the target, and nothing else, each second in each job."""
    common = {"scrape_interval": "1s", "static_configs": [{"targets": [target.address]}]}
    scrapes = [{"job_name": name, **common, **job} for name, job in (jobs or {"uarch": {}}).items()]
    config = folder / "prometheus.yml"
    config.write_text(json.dumps({"scrape_configs": scrapes}))
    paths = [f"--config.file={config}", f"--storage.tsdb.path={folder}/data"]
    return serve([*PROMETHEUS.command("prometheus"), *paths, "--log.level=warn", *flags])


def query(prometheus: Server, expression: str) -> dict[Labels, float]:
    answer = prometheus.get(f"/api/v1/query?{urllib.parse.urlencode({'query': expression})}")
    rows = json.loads(answer)["data"]["result"]
    return {frozenset(row["metric"].items()): float(row["value"][1]) for row in rows}
