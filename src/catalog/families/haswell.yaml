# Intel Haswell and Broadwell. Their counts of loads by level have errata, so there are no fills.
extends: [intel-bubbles]
cpus:
  - vendor: intel
    family: 6
    models: [[0x3c, 0x3d], [0x3f, 0x3f], [0x45, 0x47], [0x4f, 0x4f], [0x56, 0x56]]

sampler:
  method: pebs
  latency: dispatch_to_completion
  split_weight: false
  events:
    - { terms: mem-loads, op: load, period: 100003 }
    - { terms: mem-stores, op: store, period: 2000003 }
