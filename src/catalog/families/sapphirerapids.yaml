# Intel Sapphire Rapids: as its successor, and with persistent memory.
extends: emeraldrapids
cpus:
  - { vendor: intel, family: 6, models: [[0x8f, 0x8f]] }

events:
  mem_load_retired.local_pmm: event=0xd1,umask=0x80
  mem_load_l3_miss_retired.remote_pmm: event=0xd3,umask=0x10

fills:
  pmem: mem_load_retired.local_pmm + mem_load_l3_miss_retired.remote_pmm
