# The efficiency cores of Intel Lunar Lake, Arrow Lake and Panther Lake, and Clearwater Forest.
extends: [crestmont]
cpus:
  - vendor: intel
    family: 6
    models: [[0xbd, 0xbd], [0xc5, 0xc6], [0xcc, 0xcc], [0xd5, 0xd5]]
    core_type: efficiency
  - { vendor: intel, family: 6, models: [[0xdd, 0xdd]] }

events:
  topdown_retiring.all_p: event=0xc2,umask=0x02
  topdown_fe_bound.all_p: event=0x9c,umask=0x01
  topdown_be_bound.all_p: event=0xa4,umask=0x02
