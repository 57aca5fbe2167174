# Arm Neoverse N2 from r0p3 on.
extends: [neoverse-v2]
cpus:
  - { vendor: arm, family: 0x41, models: [[0xd49, 0xd49]], steppings: [3, 255] }

values:
  width: "5"
