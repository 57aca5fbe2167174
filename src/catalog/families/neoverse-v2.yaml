# Arm Neoverse V2: Graviton 4, Grace, Axion. Three of a mispredicted branch's cycles stall the backend.
extends: [neoverse-v1]
cpus:
  - { vendor: arm, family: 0x41, models: [[0xd4f, 0xd4f]] }

topdown:
  frontend_bound: stall_slot_frontend - mispredicted
  backend_bound: stall_slot_backend - 3 * mispredicted
