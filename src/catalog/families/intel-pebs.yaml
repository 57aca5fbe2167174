# Memory samples on an Intel core of which only sysfs tells.
when_sysfs_has: [core/mem-loads, core/mem-stores]

sampler:
  method: pebs
  latency: unknown
  split_weight: true
  events:
    - { terms: mem-loads, op: load, period: 100003, behind: mem-loads-aux }
    - { terms: mem-stores, op: store, period: 2000003 }
