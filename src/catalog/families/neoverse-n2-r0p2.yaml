# Arm Neoverse N2 up to r0p2, as in Yitian 710. An
# erratum adds one stalled frontend slot to each cycle.
extends: [neoverse-n2]
cpus:
  - { vendor: arm, family: 0x41, models: [[0xd49, 0xd49]], steppings: [0, 2] }

values:
  issued: width * cycles - stall_slot + cycles

topdown:
  frontend_bound: stall_slot_frontend - cycles - mispredicted
