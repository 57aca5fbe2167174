"""The package under a real systemd."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from release.checks import assert_confined, assert_refused_with_remedy, measuring
from release.node import PATIENCE_SECONDS, Node
from system.certificates import Identity
from system.servers import wait_for

UNIT = "uarch-exporter.service"


@pytest.fixture
def installed(node: Node) -> Iterator[Node]:
    node.set_paranoid(2)
    node.sh("dpkg --install /root/exporter.deb")
    yield node
    node.sh(f"rm -rf /etc/systemd/system/{UNIT}.d; dpkg --purge uarch-exporter")


def main_pid(node: Node) -> str:
    return node.sh(f"systemctl show --value --property=MainPID {UNIT}").strip()


def test_it_starts_confined_and_measures_all(installed: Node) -> None:
    measuring(installed, "127.0.0.1", cgroup="/system.slice/control.service")
    assert_confined(installed, main_pid(installed), "PERFMON")
    assert installed.sh(f"systemctl is-enabled {UNIT}") == "enabled\n"
    # systemd's scale runs to 100, and calls an exposure below 50 "OK".
    installed.sh(f"systemd-analyze security --threshold=25 {UNIT}")


def test_at_paranoid_3_it_names_the_remedy_which_works(installed: Node) -> None:
    installed.set_paranoid(3)
    installed.sh(f"systemctl restart {UNIT}")
    assert_refused_with_remedy(installed, "127.0.0.1", f"journalctl --unit={UNIT}")
    override = "[Service]\nAmbientCapabilities=CAP_SYS_ADMIN\nCapabilityBoundingSet=CAP_SYS_ADMIN"
    installed.sh(f"echo '{override}' | systemctl edit --stdin {UNIT}; systemctl restart {UNIT}")
    measuring(installed, "127.0.0.1", cgroup="/system.slice/control.service")


def test_it_gets_a_private_key_as_a_credential(installed: Node, tmp_path: Path) -> None:
    own = Identity.authority(tmp_path / "ca").issue("tls")
    key = f"/run/credentials/{UNIT}/tls.key"
    installed.sh(
        f"""
        cd /etc/uarch-exporter
        echo '{own.cert.read_text()}' >tls.crt
        (umask 077; echo '{own.key.read_text()}' >tls.key)
        echo 'tls_server_config: {{cert_file: tls.crt, key_file: {key}}}' >web.yaml
        echo "web.config.file: $PWD/web.yaml" >config.yaml
        echo "[Service]\nLoadCredential=tls.key:$PWD/tls.key" | systemctl edit --stdin {UNIT}
        systemctl restart {UNIT}
        """
    )
    log = f"journalctl --unit={UNIT}"
    wait_for(lambda: "listening on https:" in installed.sh(log), "TLS", PATIENCE_SECONDS)
    installed.sh("cd /etc/uarch-exporter; rm tls.crt tls.key web.yaml")


def test_an_upgrade_keeps_the_config_and_a_purge_leaves_nothing(installed: Node) -> None:
    before = main_pid(installed)
    installed.sh("echo 'window: 2m' >/etc/uarch-exporter/config.yaml; dpkg -i /root/exporter.deb")
    assert main_pid(installed) not in (before, "0")
    assert installed.sh("cat /etc/uarch-exporter/config.yaml") == "window: 2m\n"
    installed.sh("dpkg --purge uarch-exporter")
    assert main_pid(installed) == "0"
    assert installed.sh("find /etc /usr/bin /usr/lib/systemd -name 'uarch-exporter*'") == ""
