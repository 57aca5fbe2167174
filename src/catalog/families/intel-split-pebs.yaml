# Memory samples with two latencies, on Intel's cores of both kinds since Alder Lake.
sampler:
  method: pebs
  latency: cache_access
  split_weight: true
  events:
    - { terms: mem-loads, op: load, period: 100003, behind: mem-loads-aux }
    - { terms: mem-stores, op: store, period: 2000003 }
