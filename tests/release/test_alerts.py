"""The rules as they ship, with their full waiting times."""

from pathlib import Path

from system import demo
from system.project import RULES
from system.servers import wait_for


def test_the_episode_fires_its_alerts_and_no_other(tmp_path: Path) -> None:
    with demo.stack(RULES, tmp_path) as stack:
        wait_for(lambda: stack.named() >= demo.EPISODE, "the episode's alerts", seconds=600)
        assert stack.named() == demo.EPISODE
