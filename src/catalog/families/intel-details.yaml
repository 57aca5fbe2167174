# Topdown level 2 from Intel's metrics register, as on the large cores since Alder Lake.
extends: [intel-slots]
when_sysfs_has: [core/slots, core/topdown-heavy-ops]

events:
  topdown-heavy-ops: topdown-heavy-ops
  topdown-br-mispredict: topdown-br-mispredict
  topdown-fetch-lat: topdown-fetch-lat
  topdown-mem-bound: topdown-mem-bound

fixed: [topdown-heavy-ops, topdown-br-mispredict, topdown-fetch-lat, topdown-mem-bound]

details:
  heavy_operations: slots * topdown-heavy-ops / level1
  light_operations: retiring - heavy_operations
  branch_mispredicts: slots * topdown-br-mispredict / level1
  machine_clears: bad_speculation - branch_mispredicts
  fetch_latency: slots * topdown-fetch-lat / level1
  fetch_bandwidth: frontend_bound - fetch_latency
  memory_bound: slots * topdown-mem-bound / level1
  core_bound: backend_bound - memory_bound
