# Intel Emerald Rapids.
extends: intel-server
cpus:
  - { vendor: intel, family: 6, models: [[0xcf, 0xcf]] }

events:
  topdown-heavy-ops: topdown-heavy-ops
  topdown-br-mispredict: topdown-br-mispredict
  topdown-fetch-lat: topdown-fetch-lat
  topdown-mem-bound: topdown-mem-bound
  int_misc.uop_dropping: event=0xad,umask=0x10

fixed: [topdown-heavy-ops, topdown-br-mispredict, topdown-fetch-lat, topdown-mem-bound]

details:
  heavy_operations: slots * topdown-heavy-ops / level1
  light_operations: retiring - heavy_operations
  branch_mispredicts: slots * topdown-br-mispredict / level1
  machine_clears: bad_speculation - branch_mispredicts
  fetch_latency: slots * topdown-fetch-lat / level1 - int_misc.uop_dropping
  fetch_bandwidth: frontend_bound - fetch_latency
  memory_bound: slots * topdown-mem-bound / level1
  core_bound: backend_bound - memory_bound

sampler:
  method: pebs
  latency: cache_access
  split_weight: true
  events:
    - { terms: mem-loads, op: load, period: 100003, behind: mem-loads-aux }
    - { terms: mem-stores, op: store, period: 2000003 }
