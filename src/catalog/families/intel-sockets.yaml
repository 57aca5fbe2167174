# Where the loads that miss L3 go on Intel's servers, from Skylake to Granite Rapids.
events:
  mem_load_l3_miss_retired.local_dram: event=0xd3,umask=0x01
  mem_load_l3_miss_retired.remote_dram: event=0xd3,umask=0x02
  mem_load_l3_miss_retired.remote_hitm: event=0xd3,umask=0x04
  mem_load_l3_miss_retired.remote_fwd: event=0xd3,umask=0x08
  mem_load_l3_miss_retired.remote_hitm+remote_fwd: event=0xd3,umask=0x0c

fills:
  remote_cache: mem_load_l3_miss_retired.remote_hitm+remote_fwd
  local_dram: mem_load_l3_miss_retired.local_dram
  remote_dram: mem_load_l3_miss_retired.remote_dram
