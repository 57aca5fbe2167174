"""The files that the project ships besides the program."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm"
EXAMPLES = ROOT / "examples"
RULES = sorted((CHART / "rules").glob("*.yaml"))
DASHBOARDS = sorted((ROOT / "dashboards").glob("*.json"))
VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
# Other people's data, which lies beside the checkout.
MEMORY_RECORDING = ROOT / "../shared/corpus/recordings/mem-cometlake-i5-10210u-c2c.perf.data"
