# Retired loads on Intel's large cores, from Skylake to Granite Rapids.
events:
  mem_load_retired.l1_hit: event=0xd1,umask=0x01
  mem_load_retired.l2_hit: event=0xd1,umask=0x02
  mem_load_retired.l3_hit: event=0xd1,umask=0x04
  mem_load_retired.l1_miss: event=0xd1,umask=0x08
  mem_load_retired.l2_miss: event=0xd1,umask=0x10
  mem_load_retired.l3_miss: event=0xd1,umask=0x20
  mem_load_retired.fb_hit: event=0xd1,umask=0x40

fills:
  fill_buffer: mem_load_retired.fb_hit
  l2: mem_load_retired.l2_hit
  l3: mem_load_retired.l3_hit
  local_dram: mem_load_retired.l3_miss
