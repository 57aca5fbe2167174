# Intel Ice Lake, Tiger Lake and Rocket Lake. They have no topdown level 2 in hardware.
extends: [intel-slots, intel-loads]
cpus:
  - { vendor: intel, family: 6, models: [[0x7d, 0x7e], [0x8c, 0x8d], [0xa7, 0xa7]] }

events:
  int_misc.uop_dropping: event=0x0d,umask=0x10
  int_misc.clears_count: event=0x0d,umask=0x01,cmask=1,edge

topdown:
  frontend_bound: slots * topdown-fe-bound / level1 - int_misc.uop_dropping
  backend_bound: slots * topdown-be-bound / level1 + 5 * int_misc.clears_count

sampler:
  method: pebs
  latency: dispatch_to_completion
  split_weight: false
  events:
    - { terms: mem-loads, op: load, period: 100003 }
    - { terms: mem-stores, op: store, period: 2000003 }
