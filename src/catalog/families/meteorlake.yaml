# The performance cores of Intel Meteor Lake and Arrow Lake U.
extends: [alderlake]
cpus:
  - vendor: intel
    family: 6
    models: [[0xaa, 0xaa], [0xac, 0xac], [0xb5, 0xb5]]
    core_type: performance
