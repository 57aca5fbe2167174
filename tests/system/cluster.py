"""A real Kubernetes control plane on loopback, and helm."""

import json
import secrets
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from lab.conda import KUBERNETES
from lab.process import run
from system.certificates import Identity
from system.project import CHART
from system.servers import free_address, wait_for

Object = dict[str, Any]


def render(*arguments: str | Path) -> dict[str, Object]:
    """Return the chart's objects by kind, the last of each. No cluster is asked."""
    helm = (KUBERNETES.program("helm"), "--kubeconfig=/dev/null")
    objects = yaml.safe_load_all(run(*helm, "template", "uarch-exporter", CHART, *arguments))
    return {found["kind"]: found for found in objects if found}


@dataclass(frozen=True)
class Cluster:
    folder: Path
    address: str
    authority: Identity
    token: str
    processes: ExitStack

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    def kubeconfig_for(self, address: str) -> str:
        """Return an administrator's kubeconfig, for a client that reaches the API at `address`."""
        authority = run("base64", "--wrap=0", self.authority.cert)
        server = {"server": f"https://{address}", "certificate-authority-data": authority}
        config = {
            "clusters": [{"name": "test", "cluster": {**server, "tls-server-name": "localhost"}}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        return json.dumps({**config, "current-context": "test"})

    def kubectl(self, *arguments: str | Path) -> str:
        return self._client("kubectl", f"--cache-dir={self.folder}/cache", *arguments)

    def helm(self, *arguments: str | Path) -> str:
        return self._client("helm", *arguments)

    def get(self, *arguments: str) -> Object:
        found: Object = json.loads(self.kubectl("get", "--output=json", *arguments))
        return found

    def create(self, body: Mapping[str, object], *arguments: str) -> None:
        (self.folder / "object.json").write_text(json.dumps(body))
        self.kubectl("create", "--filename", self.folder / "object.json", *arguments)

    def start(self, program: str, *flags: str) -> None:
        """Run a component until the cluster ends. Its log is in the cluster's folder."""
        with (self.folder / f"{program}.log").open("wb") as log:
            process = subprocess.Popen([KUBERNETES.program(program), *flags], stderr=log)
        self.processes.enter_context(process)
        self.processes.callback(process.kill)

    def is_ready(self) -> bool:
        with suppress(RuntimeError):
            return bool(self.kubectl("get", "--raw=/readyz") and self.get("namespace", "default"))
        return False

    def _client(self, program: str, *arguments: str | Path) -> str:
        return run(KUBERNETES.program(program), f"--kubeconfig={self.kubeconfig}", *arguments)


@contextmanager
def api_server(folder: Path) -> Iterator[Cluster]:
    """Run etcd and kube-apiserver. With no controller, objects are checked and stored, not run."""
    authority = Identity.authority(folder / "ca")
    server = authority.issue("api")
    etcd, peer = (f"http://{free_address()}" for _ in range(2))
    with ExitStack() as processes:
        cluster = Cluster(folder, free_address(), authority, secrets.token_hex(), processes)
        cluster.kubeconfig.touch(0o600)
        cluster.kubeconfig.write_text(cluster.kubeconfig_for(cluster.address))
        (folder / "tokens").write_text(f"{cluster.token},admin,admin,system:masters\n")
        cluster.start(
            *("etcd", f"--data-dir={folder}/etcd", f"--initial-cluster=default={peer}"),
            *(f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
        )
        host, port = cluster.address.split(":")
        cluster.start(
            *("kube-apiserver", f"--etcd-servers={etcd}", f"--token-auth-file={folder}/tokens"),
            *(f"--bind-address={host}", f"--advertise-address={host}", f"--secure-port={port}"),
            *(f"--tls-cert-file={server.cert}", f"--tls-private-key-file={server.key}"),
            f"--service-account-key-file={server.cert}",
            f"--service-account-signing-key-file={server.key}",
            "--service-account-issuer=test",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
        )
        wait_for(cluster.is_ready, f"the API server, whose log is in {folder}")
        yield cluster
