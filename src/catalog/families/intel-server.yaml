# What Intel's server cores from Ice Lake on have in common.
events:
  slots: slots
  topdown-retiring: topdown-retiring
  topdown-bad-spec: topdown-bad-spec
  topdown-fe-bound: topdown-fe-bound
  topdown-be-bound: topdown-be-bound
  mem_load_retired.fb_hit: event=0xd1,umask=0x40
  mem_load_retired.l2_hit: event=0xd1,umask=0x02
  mem_load_retired.l3_hit: event=0xd1,umask=0x04
  mem_load_l3_miss_retired.local_dram: event=0xd3,umask=0x01
  mem_load_l3_miss_retired.remote_dram: event=0xd3,umask=0x02
  mem_load_l3_miss_retired.remote_hitm+remote_fwd: event=0xd3,umask=0x0c

fixed: [slots, topdown-retiring, topdown-bad-spec, topdown-fe-bound, topdown-be-bound]
witnesses: [slots, topdown-retiring]

values:
  # The four are rounded to 1/255 of the slots, so they need not add up to `slots`.
  level1: topdown-retiring + topdown-bad-spec + topdown-fe-bound + topdown-be-bound

topdown:
  retiring: slots * topdown-retiring / level1
  frontend_bound: slots * topdown-fe-bound / level1 - int_misc.uop_dropping
  backend_bound: slots * topdown-be-bound / level1
  bad_speculation: slots - retiring - frontend_bound - backend_bound

fills:
  fill_buffer: mem_load_retired.fb_hit
  l2: mem_load_retired.l2_hit
  l3: mem_load_retired.l3_hit
  remote_cache: mem_load_l3_miss_retired.remote_hitm+remote_fwd
  local_dram: mem_load_l3_miss_retired.local_dram
  remote_dram: mem_load_l3_miss_retired.remote_dram
