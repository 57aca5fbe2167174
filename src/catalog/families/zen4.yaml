# AMD Zen 4: Genoa, Bergamo, Siena, Ryzen 7000. Six slots a cycle.
extends: [amd-slots]
cpus:
  - { vendor: amd, family: 0x19, models: [[0x10, 0x1f], [0x60, 0xaf]] }

events:
  de_no_dispatch_per_slot.no_ops_from_frontend:cmask=6: event=0x1a0,umask=0x01,cmask=6
  resyncs_or_nc_redirects: event=0x96

together:
  - - de_no_dispatch_per_slot.no_ops_from_frontend
    - de_no_dispatch_per_slot.no_ops_from_frontend:cmask=6
    - de_no_dispatch_per_slot.smt_contention
  - [branches, branch-misses, resyncs_or_nc_redirects]

values:
  flushes: branch-misses + resyncs_or_nc_redirects

details:
  fetch_latency: 6 * de_no_dispatch_per_slot.no_ops_from_frontend:cmask=6
