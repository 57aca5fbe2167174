"""The files that the project ships besides the program."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm"
EXAMPLES = ROOT / "examples"
RULES = sorted((CHART / "rules").glob("*.yaml"))
DASHBOARDS = sorted((ROOT / "dashboards").glob("*.json"))
VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
