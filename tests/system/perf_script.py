"""Compares the memory samples that `perf script -F data_src,weight` lists with the exporter's."""

import re
from collections import Counter

from system.metrics import Metrics

# perf's words for a level and a snoop result, in the exporter's.
LEVELS = {
    "L1 hit": "l1",
    "L1 miss": "l1_miss",
    "LFB/MAB hit": "fill_buffer",
    "L2 hit": "l2",
    "L3 hit": "l3",
    "RAM hit": "local_dram",
    "L2 miss": "unknown",
    "L3 miss": "unknown",
    "N/A": "unknown",
}
SNOOPS = {"None": "none", "Hit": "hit", "HitM": "hitm", "Peer": "peer", "N/A": "unknown"}
ROW = re.compile(
    r"(\w+) \|OP (LOAD|STORE)\|LVL ([^|]*)\|SNP (?:N/A or )?([^|]*)\|.*\s(\d+)\s*$", re.M
)
# perf's words do not always show this bit.
REMOTE = 1 << 37


def assert_same_accesses(listing: str, metrics: Metrics) -> int:
    """Return the number of samples."""
    samples: Counter[tuple[str, ...]] = Counter()
    latencies: Counter[str] = Counter()
    for bits, op, words, snoop, weight in ROW.findall(listing):
        level = "remote_unknown" if int(bits, 16) & REMOTE else LEVELS[words]
        samples[op.lower(), level, SNOOPS[snoop]] += 1
        if op == "LOAD":
            latencies[level] += int(weight)

    ours: Counter[tuple[str, ...]] = Counter()
    for labels, count in metrics.select("uarch_host_memory_samples_total").items():
        op, level, snoop = (dict(labels)[name] for name in ("op", "level", "snoop"))
        ours[op, level, snoop] += int(count)
    assert ours == samples
    assert metrics.by("level", "uarch_host_load_latency_cycles_sum") == latencies
    return samples.total()
