# The efficiency cores of Intel Meteor Lake and Arrow Lake U, and the low-power ones of Arrow Lake H.
extends: [intel-split-pebs]
cpus:
  - vendor: intel
    family: 6
    models: [[0xaa, 0xaa], [0xac, 0xac], [0xb5, 0xb5]]
    core_type: efficiency
  - { vendor: intel, family: 6, models: [[0xc5, 0xc5]], core_type: low_power }

events:
  topdown_retiring.all_p: event=0x72
  topdown_bad_speculation.all_p: event=0x73
  topdown_fe_bound.all_p: event=0x71
  topdown_be_bound.all_p: event=0x74

together:
  - - topdown_retiring.all_p
    - topdown_bad_speculation.all_p
    - topdown_fe_bound.all_p
    - topdown_be_bound.all_p

topdown:
  retiring: topdown_retiring.all_p
  bad_speculation: topdown_bad_speculation.all_p
  frontend_bound: topdown_fe_bound.all_p
  backend_bound: topdown_be_bound.all_p
