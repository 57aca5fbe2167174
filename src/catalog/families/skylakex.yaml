# Intel Skylake server.
extends: [skylake, intel-sockets]
cpus:
  - { vendor: intel, family: 6, models: [[0x55, 0x55]], steppings: [0, 4] }
