# Intel Sierra Forest: the core of Grand Ridge, in up to two sockets.
extends: [grandridge]
cpus:
  - { vendor: intel, family: 6, models: [[0xaf, 0xaf]] }

events:
  mem_load_uops_l3_miss_retired.remote_dram_or_nofwd: event=0xd3,umask=0x02
  mem_load_uops_l3_miss_retired.remote_fwd_nonm+remote_fwd_hitm: event=0xd3,umask=0x0c

fills:
  remote_dram: mem_load_uops_l3_miss_retired.remote_dram_or_nofwd
  remote_cache: mem_load_uops_l3_miss_retired.remote_fwd_nonm+remote_fwd_hitm
