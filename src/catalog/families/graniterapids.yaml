# Intel Granite Rapids.
extends: [emeraldrapids]
cpus:
  - { vendor: intel, family: 6, models: [[0xad, 0xae]] }

events:
  mem_load_retired.local_cxl_mem: event=0xd1,umask=0x80
  mem_load_l3_miss_retired.remote_cxl_mem: event=0xd3,umask=0x10

fills:
  cxl: mem_load_retired.local_cxl_mem + mem_load_l3_miss_retired.remote_cxl_mem
