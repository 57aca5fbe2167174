"""Crowds and stalled clients, on loopback."""

import asyncio
import resource
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from system.servers import Server, serve

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@pytest.fixture
def exporter(binary: Path) -> Iterator[Server]:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with serve([str(binary)]) as server:
        yield server


async def connect(exporter: Server) -> Connection:
    return await asyncio.open_connection("127.0.0.1", exporter.port)


async def scrape_until(deadline: float, exporter: Server, *, keep_alive: bool) -> int:
    """Return the number of scrapes. Any failure raises: nothing is tried twice."""
    scrapes, connection = 0, None
    while time.monotonic() < deadline:
        async with asyncio.timeout(10):  # Prometheus' default
            reader, writer = connection = connection or await connect(exporter)
            writer.write(b"GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n")
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200 ")
            length = int(head.partition(b"content-length:")[2].split()[0])
            assert b"\nuarch_build_info{" in await reader.readexactly(length)
        scrapes += 1
        if not keep_alive or b"connection: close" in head:
            writer.close()
            connection = None
        await asyncio.sleep(0.02)
    if connection:
        connection[1].close()
    return scrapes


def test_200_scrapers_get_no_error(exporter: Server) -> None:
    async def crowd() -> list[int]:
        end = time.monotonic() + 10
        scrapers = (scrape_until(end, exporter, keep_alive=n % 2 == 0) for n in range(200))
        return await asyncio.gather(*scrapers)

    scrapes = asyncio.run(crowd())
    print(f"{sum(scrapes)} scrapes, peak memory {exporter.peak_memory_mib():.1f} MiB")
    assert min(scrapes) > 0


def test_strangers_who_wait_for_the_hasher_keep_no_probe_out(binary: Path, tmp_path: Path) -> None:
    config = tmp_path / "web.yaml"
    config.write_text(f"basic_auth_users: {{user: $2y$20${'.' * 53}}}")  # about a minute a hash
    guess = b"GET /metrics HTTP/1.1\r\nHost: test\r\nAuthorization: Basic YTpi\r\n\r\n"
    with serve([str(binary), f"--web.config.file={config}"]) as server, ExitStack() as strangers:
        for _ in range(300):
            strangers.enter_context(socket.create_connection(("127.0.0.1", server.port))).send(
                guess
            )
        assert server.get("/-/healthy") == "healthy\n"


@pytest.mark.parametrize(
    "header_lengths",
    [[0] * 1000 + [1_000_000] * 200, [16_000] * 1200],
    ids=["idle-and-huge", "just-under-the-limit"],
)
def test_stalled_clients_keep_no_scrape_out_and_take_little_memory(
    exporter: Server, header_lengths: list[int]
) -> None:
    async def stall(length: int) -> asyncio.StreamWriter:
        _, writer = await connect(exporter)
        if length:
            with suppress(ConnectionError):
                writer.write(b"GET /metrics HTTP/1.1\r\nCookie: " + b"x" * length)
                await writer.drain()
        return writer

    async def siege() -> int:
        end = time.monotonic() + 3
        # On a thread of its own, or the crowd would hold up its requests in this process.
        scraping = scrape_until(end, exporter, keep_alive=False)
        bystander = asyncio.get_running_loop().run_in_executor(None, asyncio.run, scraping)
        stalled = await asyncio.gather(*map(stall, header_lengths))
        scrapes = await bystander
        scrapes += await scrape_until(time.monotonic() + 0.5, exporter, keep_alive=True)
        for writer in stalled:
            writer.close()
        return scrapes

    scrapes = asyncio.run(siege())
    print(f"{scrapes} scrapes, peak memory {exporter.peak_memory_mib():.1f} MiB")
    assert scrapes >= 2
    assert exporter.peak_memory_mib() < 32
