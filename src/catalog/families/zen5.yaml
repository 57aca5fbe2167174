# AMD Zen 5: Turin, Ryzen 9000. Eight slots a cycle.
extends: [amd-slots]
cpus:
  - { vendor: amd, family: 0x1a, models: [[0x00, 0x2f], [0x40, 0x4f], [0x60, 0x7f], [0xd0, 0xd7]] }

events:
  de_no_dispatch_per_slot.no_ops_from_frontend:cmask=8: event=0x1a0,umask=0x01,cmask=8
  bp_redirects.resync: event=0x9f,umask=0x01

together:
  - - de_no_dispatch_per_slot.no_ops_from_frontend
    - de_no_dispatch_per_slot.no_ops_from_frontend:cmask=8
    - de_no_dispatch_per_slot.smt_contention
  - [branches, branch-misses, bp_redirects.resync]

values:
  flushes: branch-misses + bp_redirects.resync

details:
  fetch_latency: 8 * de_no_dispatch_per_slot.no_ops_from_frontend:cmask=8

sampler:
  method: ibs
  latency: l1_miss_to_fill
  split_weight: true
  events:
    # A third longer than on Zen 4, as the core is a third wider.
    - { terms: cnt_ctl=1, period: 7466672 }
