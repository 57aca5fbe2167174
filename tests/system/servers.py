"""Servers that a test runs on this machine, on loopback only."""

import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

from system.metrics import Scrape

T = TypeVar("T")
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    address: str

    def get(self, path: str) -> str:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.address}{path}", timeout=10) as response:
            body: bytes = response.read()
        return body.decode()

    def scrape(self) -> Scrape:
        return Scrape.parse(self.get("/metrics"))


@contextmanager
def serve(command: Sequence[str]) -> Iterator[Server]:
    """Run a server of the Prometheus family until it is ready. Its log goes to the test's."""
    address = _free_address()
    with subprocess.Popen([*command, f"--web.listen-address={address}"]) as process:
        server = Server(process, address)
        try:
            wait_for(lambda: _is_ready(server), f"{command} to be ready")
            yield server
        finally:
            process.kill()


def wait_for(attempt: Callable[[], T], what: str) -> T:
    """Return the first result that is true."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := attempt()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def _is_ready(server: Server) -> bool:
    assert server.process.poll() is None, f"exit status {server.process.returncode}"
    with suppress(OSError):
        server.get("/-/ready")
        return True
    return False


def _free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"
