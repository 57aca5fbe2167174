# AMD Zen 1: Naples, Ryzen 1000 and 2000.
extends: [amd-ibs]
cpus:
  - { vendor: amd, family: 0x17, models: [[0x00, 0x2f], [0x50, 0x5f]] }

samples_merge_ccxs: true
