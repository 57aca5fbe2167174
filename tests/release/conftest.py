from collections.abc import Iterator

import pytest

pytest.register_assert_rewrite("release.checks", "system.metrics", "system.perf_script")

from release import node as guest  # noqa: E402
from release.images import BUSYBOX, Images  # noqa: E402
from release.packages import build_deb  # noqa: E402
from system.cluster import Cluster, api_server  # noqa: E402


@pytest.fixture(scope="session")
def images(tmp_path_factory: pytest.TempPathFactory) -> Images:
    images = Images(tmp_path_factory.mktemp("images"))
    images.build_stand_in()
    images.build_busybox()
    return images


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
    cluster: Cluster,
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[guest.Node]:
    folder = tmp_path_factory.mktemp("node")
    payload = {
        "exporter.deb": build_deb(images, "amd64", folder).read_bytes(),
        "exporter.tar": images.archive(images.exporter("amd64")),
        "busybox.tar": images.archive(BUSYBOX),
        "kubeconfig": cluster.kubeconfig_for(guest.API_ADDRESS).encode(),
    }
    with guest.boot(payload, cluster.address, folder) as node:
        yield node
