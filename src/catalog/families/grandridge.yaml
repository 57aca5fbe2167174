# Intel Grand Ridge. It has one socket, and no events for another.
extends: [crestmont]
cpus:
  - { vendor: intel, family: 6, models: [[0xb6, 0xb6]] }

events:
  mem_load_uops_retired.l2_hit: event=0xd1,umask=0x02
  mem_load_uops_retired.l3_hit: event=0xd1,umask=0x1c
  mem_load_uops_retired.wcb_hit: event=0xd1,umask=0x20
  mem_load_uops_l3_miss_retired.local_dram: event=0xd3,umask=0x01

fills:
  fill_buffer: mem_load_uops_retired.wcb_hit
  l2: mem_load_uops_retired.l2_hit
  l3: mem_load_uops_retired.l3_hit
  local_dram: mem_load_uops_l3_miss_retired.local_dram
