# The efficiency cores of Intel Alder Lake and Raptor Lake, and Alder Lake N. Five slots a cycle.
extends: [intel-split-pebs]
cpus:
  - vendor: intel
    family: 6
    models: [[0x97, 0x97], [0x9a, 0x9a], [0xb7, 0xb7], [0xba, 0xba], [0xbf, 0xbf]]
    core_type: efficiency
  - { vendor: intel, family: 6, models: [[0xbe, 0xbe]] }

events:
  topdown_retiring.all: event=0xc2
  topdown_fe_bound.all: event=0x71
  topdown_be_bound.all: event=0x74
  mem_load_uops_retired.l2_hit: event=0xd1,umask=0x02
  mem_load_uops_retired.l3_hit: event=0xd1,umask=0x04
  mem_load_uops_retired.dram_hit: event=0xd1,umask=0x80

together:
  - [topdown_retiring.all, topdown_fe_bound.all, topdown_be_bound.all]

topdown:
  retiring: topdown_retiring.all
  frontend_bound: topdown_fe_bound.all
  backend_bound: topdown_be_bound.all
  bad_speculation: 5 * cycles - retiring - frontend_bound - backend_bound

fills:
  l2: mem_load_uops_retired.l2_hit
  l3: mem_load_uops_retired.l3_hit
  local_dram: mem_load_uops_retired.dram_hit
