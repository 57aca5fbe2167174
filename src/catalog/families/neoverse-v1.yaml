# Arm Neoverse V1: Graviton 3. A mispredicted branch costs four cycles of slots.
extends: [neoverse-n1]
cpus:
  - { vendor: arm, family: 0x41, models: [[0xd40, 0xd40]] }

events:
  op_retired: event=0x3a
  op_spec: event=0x3b
  stall_slot_backend: event=0x3d
  stall_slot_frontend: event=0x3e
  stall_slot: event=0x3f

together:
  - [stall_slot, op_retired, op_spec]
  - [stall_slot_frontend, stall_slot_backend, br_mis_pred]

values:
  width: "8"
  issued: width * cycles - stall_slot
  mispredicted: width * br_mis_pred

topdown:
  retiring: issued * op_retired / op_spec
  bad_speculation: issued - retiring + 4 * mispredicted
  frontend_bound: stall_slot_frontend - 4 * mispredicted
  backend_bound: stall_slot_backend
