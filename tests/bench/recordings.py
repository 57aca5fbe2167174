"""Times `replay` and `mem` beside perf, on the corpus' real recording and on many copies of it."""

import struct
import tempfile
from pathlib import Path

from bench.timing import cpu_seconds
from lab.tools import USERLAND
from system.project import MEMORY_RECORDING

SAMPLES, COPIES = 21_953, 46
PAIRS = {
    "replay": "mem report --stdio",
    "mem": "c2c report --stdio",
    "mem --raw": "script -F pid,tid,cpu,time,addr,data_src,weight,ip",
}


def repeated(recording: bytes, times: int) -> bytes:
    """Repeat the data section, and move the sections behind it."""
    data_at, features_at = 40, 72
    start, size = struct.unpack_from("QQ", recording, data_at)
    head, tail = bytearray(recording[:start]), bytearray(recording[start + size :])
    struct.pack_into("QQ", head, data_at, start, size * times)
    for section in range(int.from_bytes(recording[features_at:][:32], "little").bit_count()):
        (offset,) = struct.unpack_from("Q", tail, 16 * section)
        struct.pack_into("Q", tail, 16 * section, offset + size * (times - 1))
    return bytes(head) + recording[start : start + size] * times + tail


def measure(binary: Path) -> None:
    with tempfile.NamedTemporaryFile() as file:
        for copies in (1, COPIES):
            Path(file.name).write_bytes(repeated(MEMORY_RECORDING.read_bytes(), copies))
            print(f"{SAMPLES * copies:,} samples, CPU time")
            for ours, theirs in PAIRS.items():
                own = cpu_seconds([str(binary), *ours.split(), file.name])
                perf = cpu_seconds([*USERLAND.command("perf"), *theirs.split(), "-i", file.name])
                peer = f"perf {theirs.partition(' -')[0]}"
                print(f"  {ours:9} {own:6.3f} s   {peer:15} {perf:6.3f} s   ratio {own / perf:.3f}")
