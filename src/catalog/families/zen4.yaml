# AMD Zen 4: Genoa, Bergamo, Siena, Ryzen 7000. Six slots a cycle.
cpus:
  - { vendor: amd, family: 0x19, models: [[0x10, 0x1f], [0x60, 0xaf]] }

events:
  de_no_dispatch_per_slot.no_ops_from_frontend: event=0x1a0,umask=0x01
  de_no_dispatch_per_slot.no_ops_from_frontend:cmask=6: event=0x1a0,umask=0x01,cmask=6
  de_no_dispatch_per_slot.backend_stalls: event=0x1a0,umask=0x1e
  de_no_dispatch_per_slot.smt_contention: event=0x1a0,umask=0x60
  de_src_op_disp.all: event=0xaa,umask=0x07
  ex_ret_ops: event=0xc1
  ex_ret_ucode_ops: event=0x1c2
  ex_no_retire.not_complete: event=0xd6,umask=0x02
  ex_no_retire.load_not_complete: event=0xd6,umask=0xa2
  resyncs_or_nc_redirects: event=0x96
  ls_dmnd_fills_from_sys.local_l2: event=0x43,umask=0x01
  ls_dmnd_fills_from_sys.local_ccx: event=0x43,umask=0x02
  ls_dmnd_fills_from_sys.near_cache: event=0x43,umask=0x04
  ls_dmnd_fills_from_sys.dram_io_near: event=0x43,umask=0x08
  ls_dmnd_fills_from_sys.far_cache: event=0x43,umask=0x10
  ls_dmnd_fills_from_sys.dram_io_far: event=0x43,umask=0x40
  ls_dmnd_fills_from_sys.alternate_memories: event=0x43,umask=0x80

may_stay_zero: [de_no_dispatch_per_slot.smt_contention]

# Three counters are left beside cycles, instructions and the watchdog.
together:
  - [de_src_op_disp.all, ex_ret_ops, ex_ret_ucode_ops]
  - [de_no_dispatch_per_slot.backend_stalls, ex_no_retire.not_complete, ex_no_retire.load_not_complete]
  - - de_no_dispatch_per_slot.no_ops_from_frontend
    - de_no_dispatch_per_slot.no_ops_from_frontend:cmask=6
    - de_no_dispatch_per_slot.smt_contention
  - [branches, branch-misses, resyncs_or_nc_redirects]

values:
  flushes: branch-misses + resyncs_or_nc_redirects

topdown:
  retiring: ex_ret_ops
  bad_speculation: de_src_op_disp.all - ex_ret_ops
  frontend_bound: de_no_dispatch_per_slot.no_ops_from_frontend
  backend_bound: de_no_dispatch_per_slot.backend_stalls
  smt_contention: de_no_dispatch_per_slot.smt_contention

details:
  heavy_operations: ex_ret_ucode_ops
  light_operations: retiring - heavy_operations
  branch_mispredicts: bad_speculation * branch-misses / flushes
  machine_clears: bad_speculation - branch_mispredicts
  fetch_latency: 6 * de_no_dispatch_per_slot.no_ops_from_frontend:cmask=6
  fetch_bandwidth: frontend_bound - fetch_latency
  memory_bound: backend_bound * ex_no_retire.load_not_complete / ex_no_retire.not_complete
  core_bound: backend_bound - memory_bound

fills:
  l2: ls_dmnd_fills_from_sys.local_l2
  l3: ls_dmnd_fills_from_sys.local_ccx
  peer_cache: ls_dmnd_fills_from_sys.near_cache
  remote_cache: ls_dmnd_fills_from_sys.far_cache
  local_dram: ls_dmnd_fills_from_sys.dram_io_near
  remote_dram: ls_dmnd_fills_from_sys.dram_io_far
  cxl: ls_dmnd_fills_from_sys.alternate_memories

sampler:
  method: ibs
  latency: l1_miss_to_fill
  split_weight: true
  events:
    # Counts ops, not cycles, so that every op is equally likely. A multiple of 16, as IBS demands.
    - { terms: cnt_ctl=1, period: 5600016 }
