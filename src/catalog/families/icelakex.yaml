# Intel Ice Lake server.
extends: [icelake, intel-sockets, intel-pmem]
cpus:
  - { vendor: intel, family: 6, models: [[0x6a, 0x6a], [0x6c, 0x6c]] }
