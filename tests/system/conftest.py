import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite(
    "system.checks", "system.metrics", "system.perf_script", "system.tenants"
)

from system.guests import Lab  # noqa: E402


@pytest.fixture(scope="session")
def binary() -> Path:
    if "UARCH_EXPORTER_BIN" not in os.environ:
        pytest.exit("UARCH_EXPORTER_BIN is not set: use tests/system/run", returncode=2)
    return Path(os.environ["UARCH_EXPORTER_BIN"])


@pytest.fixture(scope="session")
def lab(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> Lab:
    return Lab(binary, tmp_path_factory.mktemp("guests", numbered=False))
