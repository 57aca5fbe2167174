"""The exporter of the Compose example, under a real Docker."""

import shlex

import yaml

from release.checks import measuring
from release.images import exporter_tag
from release.node import Node
from system.project import EXAMPLES


def test_the_compose_service_measures_all(node: Node) -> None:
    compose = yaml.safe_load((EXAMPLES / "compose/compose.yaml").read_text())
    service = compose["services"]["uarch-exporter"]
    flags = {"cap_drop": "--cap-drop", "cap_add": "--cap-add", "volumes": "--volume"}
    assert set(service) == {"build", "command", "read_only", *flags}
    options = [f"{flag}={value}" for key, flag in flags.items() for value in service[key]]
    # The guest has no bridge.
    options += [f"--read-only={service['read_only']}", "--network=host", "--name=exporter"]
    words = shlex.join([*options, exporter_tag("amd64"), *service["command"]])
    node.set_paranoid(2)
    try:
        node.sh(f"docker load --input /root/exporter.tar; docker run --detach {words}")
        container = node.sh("docker ps --quiet").strip()
        # Not loopback: the image widens the address.
        scrape = measuring(node, "10.0.2.15", cgroup="/system.slice/control.service")
        assert scrape.select("uarch_cgroup_cycles_total", container=container)
        node.sh("docker stop exporter")
        assert node.sh("docker wait exporter") == "0\n"
    finally:
        node.sh("docker rm --force exporter; systemctl stop docker.socket docker")
