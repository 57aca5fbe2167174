# Intel Ice Lake server. It has no topdown level 2 in hardware.
extends: intel-server
cpus:
  - { vendor: intel, family: 6, models: [[0x6a, 0x6a], [0x6c, 0x6c]] }

events:
  int_misc.uop_dropping: event=0x0d,umask=0x10
  int_misc.clears_count: event=0x0d,umask=0x01,cmask=1,edge
  mem_load_retired.local_pmm: event=0xd1,umask=0x80
  mem_load_l3_miss_retired.remote_pmm: event=0xd3,umask=0x10

topdown:
  backend_bound: slots * topdown-be-bound / level1 + 5 * int_misc.clears_count

fills:
  pmem: mem_load_retired.local_pmm + mem_load_l3_miss_retired.remote_pmm

sampler:
  method: pebs
  latency: dispatch_to_completion
  split_weight: false
  events:
    - { terms: mem-loads, op: load, period: 100003 }
    - { terms: mem-stores, op: store, period: 2000003 }
