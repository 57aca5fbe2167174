"""The cost of a fresh gzip scrape, beside node_exporter with only its perf collector."""

import time
import urllib.request
from pathlib import Path

from lab.tools import NODE_EXPORTER
from system.servers import Server, serve

SCRAPES = 30
# Closer scrapes would share one reading.
PAUSE_SECONDS = 1.05


def _microseconds(server: Server) -> float:
    threads = Path(f"/proc/{server.process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e3


def _scrape(server: Server) -> None:
    url, headers = f"http://{server.address}/metrics", {"Accept-Encoding": "gzip"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, headers=headers)) as response:
        response.read()


def measure(binary: Path) -> None:
    flags = ("--collector.disable-defaults", "--collector.perf", "--log.level=error")
    with (
        serve([str(binary), "--log.level=error"]) as ours,
        serve([*NODE_EXPORTER.command("prometheus-node-exporter"), *flags], ready="/") as peer,
    ):
        servers = (ours, peer)
        for scrape in range(-3, SCRAPES):
            if scrape == 0:
                before = [_microseconds(server) for server in servers]
            time.sleep(PAUSE_SECONDS)
            for server in servers:
                _scrape(server)
        spent = [(_microseconds(s) - b) / SCRAPES for s, b in zip(servers, before, strict=True)]
        memory = [server.peak_memory_mib() for server in servers]
    for what, (own, other) in {"µs of CPU a scrape": spent, "MiB at the peak": memory}.items():
        print(f"{what:19} {own:7.1f}   node_exporter {other:7.1f}   ratio {own / other:.2f}")
