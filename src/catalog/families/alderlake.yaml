# The performance cores of Intel Alder Lake and Raptor Lake.
extends: [intel-details, intel-loads, intel-split-pebs]
cpus:
  - vendor: intel
    family: 6
    models: [[0x97, 0x97], [0x9a, 0x9a], [0xb7, 0xb7], [0xba, 0xba], [0xbf, 0xbf]]
    core_type: performance

events:
  int_misc.uop_dropping: event=0xad,umask=0x10

topdown:
  frontend_bound: slots * topdown-fe-bound / level1 - int_misc.uop_dropping

details:
  fetch_latency: slots * topdown-fetch-lat / level1 - int_misc.uop_dropping
