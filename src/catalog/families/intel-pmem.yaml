# Loads from persistent memory, from Cascade Lake to Sapphire Rapids.
events:
  mem_load_retired.local_pmm: event=0xd1,umask=0x80
  mem_load_l3_miss_retired.remote_pmm: event=0xd3,umask=0x10

fills:
  pmem: mem_load_retired.local_pmm + mem_load_l3_miss_retired.remote_pmm
