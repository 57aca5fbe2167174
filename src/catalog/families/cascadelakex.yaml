# Intel Cascade Lake and Cooper Lake.
extends: [skylakex, intel-pmem]
cpus:
  - { vendor: intel, family: 6, models: [[0x55, 0x55]], steppings: [5, 15] }
