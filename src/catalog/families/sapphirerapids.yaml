# Intel Sapphire Rapids: as its successor, and with persistent memory.
extends: [emeraldrapids, intel-pmem]
cpus:
  - { vendor: intel, family: 6, models: [[0x8f, 0x8f]] }
