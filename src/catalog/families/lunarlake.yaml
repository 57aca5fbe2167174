# The performance cores of Intel Lunar Lake, Arrow Lake and Panther Lake. They need no correction.
extends: [intel-details, intel-split-pebs]
cpus:
  - vendor: intel
    family: 6
    models: [[0xbd, 0xbd], [0xc5, 0xc6], [0xcc, 0xcc], [0xd5, 0xd5]]
    core_type: performance
