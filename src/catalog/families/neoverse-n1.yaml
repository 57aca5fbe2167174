# Arm Neoverse N1: Graviton 2, Ampere Altra. It counts stalled cycles and no slots, so there is no topdown.
extends: [arm-spe]
cpus:
  - { vendor: arm, family: 0x41, models: [[0xd0c, 0xd0c]] }

events:
  br_mis_pred: event=0x10
  stall_frontend: event=0x23
  stall_backend: event=0x24
  remote_access: event=0x31
  ll_cache_rd: event=0x36
  ll_cache_miss_rd: event=0x37
