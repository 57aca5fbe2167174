from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("release.checks", "system.metrics")

from lab.process import run  # noqa: E402
from release import node as guest  # noqa: E402
from release.images import ARCHITECTURES, BUSYBOX, Images, exporter_tag  # noqa: E402
from system.cluster import Cluster, api_server  # noqa: E402
from system.project import ROOT, VERSION  # noqa: E402


@pytest.fixture(scope="session")
def images(tmp_path_factory: pytest.TempPathFactory) -> Images:
    images = Images(tmp_path_factory.mktemp("images"))
    images.build_stand_in()
    images.build_busybox()
    for architecture in ARCHITECTURES:
        images.build_exporter(architecture)
    return images


@pytest.fixture(scope="session")
def debs(images: Images, tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    folder = tmp_path_factory.mktemp("debs")
    binaries = {name: images.files(exporter_tag(name)) / "uarch-exporter" for name in ARCHITECTURES}
    for name, binary in binaries.items():
        run(ROOT / "packaging/build-deb", name, binary, folder, binaries["amd64"])
    return {name: folder / f"uarch-exporter_{VERSION}_{name}.deb" for name in ARCHITECTURES}


@pytest.fixture(scope="session")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    with api_server(tmp_path_factory.mktemp("cluster")) as cluster:
        for program in ("kube-controller-manager", "kube-scheduler"):
            alone = ("--secure-port=0", "--leader-elect=false")
            cluster.start(program, f"--kubeconfig={cluster.kubeconfig}", *alone)
        yield cluster


@pytest.fixture(scope="session")
def node(
    images: Images,
    debs: dict[str, Path],
    cluster: Cluster,
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[guest.Node]:
    payload = {
        "exporter.deb": debs["amd64"].read_bytes(),
        "exporter.tar": images.archive(exporter_tag("amd64")),
        "busybox.tar": images.archive(BUSYBOX),
        "kubeconfig": cluster.kubeconfig_for(guest.API_ADDRESS).encode(),
    }
    with guest.boot(payload, cluster.address, tmp_path_factory.mktemp("node")) as node:
        yield node
