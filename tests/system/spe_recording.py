"""Makes up a recording of Arm's SPE, in the form of `perf record -o -`."""

import random
import struct

NEOVERSE_N1 = 0x413FD0C1
NEOVERSE_N3 = 0x410FD8E0
CPUS = 4

_PMU = 8
_ATTR, _AUXTRACE_INFO, _AUXTRACE, _FEATURE = 64, 70, 71, 80
_LOAD, _STORE, _BRANCH = b"\x49\x00", b"\x49\x01", b"\x4a\x01"
# The event bits and the data source of an access, from L1 to the other chip.
_SERVED = [(0x16, 0x0), (0x1E, 0x8), (0x1E, 0x9), (0x11E, 0xA), (0x11E, 0xB), (0x31E, 0xC)]
_SERVED += [(0x31E, 0xE), (0x71E, 0xD)]
# What later cores add: L2, a line on its way in, and snoops that found it clean or modified.
_DETAILED = [(0x08001E, 0), (0x18001E, 0), (0x40001E, 0), (0x98011E, 0), (0xB8011E, 0)]


def _record(kind: int, body: bytes) -> bytes:
    return struct.pack("<IHH", kind, 0, 8 + len(body)) + body


def _text_feature(number: int, text: str) -> bytes:
    return _record(_FEATURE, struct.pack("<QI60s", number, 60, text.encode()))


def _operation(rng: random.Random, served: list[tuple[int, int]]) -> bytes:
    """Return a record of 64 bytes, laid out as the published ones are."""
    kind = rng.choices([_LOAD, _STORE, _BRANCH], [6, 3, 1])[0]
    events, source = (0x02, 0) if kind == _BRANCH else rng.choice(served)
    # Only perf 7 marks a store as remote.
    events &= ~0x400 if kind == _STORE else ~0
    return b"".join(
        [
            struct.pack("<BQ10x", 0xB0, 0x8000_AAAA_0000_0000 + 4 * rng.randrange(256)),
            kind + struct.pack("<BIBH", 0x62, events, 0x98, rng.randrange(1, 4096)),
            struct.pack("<BQ15x", 0xB2, 0xFFFF_0000_0000 + 8 * rng.randrange(4096)),
            struct.pack("<BBBQ", 0x43, source, 0x71, rng.getrandbits(40)),
        ]
    )


def recording(midr: int, operations_per_cpu: int, repeats: int = 1) -> bytes:
    rng = random.Random(midr)
    served = _SERVED if midr == NEOVERSE_N1 else _SERVED + _DETAILED
    # IP, TID, CPU, DATA_SRC and IDENTIFIER
    sample_type = 0b11 | 1 << 7 | 1 << 15 | 1 << 16
    parts = [
        b"PERFILE2" + struct.pack("<Q", 16),
        _record(_ATTR, struct.pack("<IIQQQ96xQ", _PMU, 128, 0b11 << 33, 4096, sample_type, 1)),
        _text_feature(6, "aarch64"),
        _record(_FEATURE, struct.pack("<QII", 7, CPUS, CPUS)),
        _text_feature(9, f"{midr:#018x}"),
        _record(_AUXTRACE_INFO, struct.pack("<IIQQ", 4, 0, _PMU, 1)),
    ]
    for cpu in range(CPUS):
        trace = b"".join(_operation(rng, served) for _ in range(operations_per_cpu))
        for repeat in range(repeats):
            place = struct.pack("<QQQIiII", len(trace), repeat * len(trace), 0, cpu, -1, cpu, 0)
            parts += [_record(_AUXTRACE, place), trace]
    return b"".join(parts)
