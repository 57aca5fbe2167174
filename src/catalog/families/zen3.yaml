# AMD Zen 3: Milan, Ryzen 5000. Before Zen 4 nothing counts slots, so there is no topdown.
extends: [zen1, amd-fabric]
cpus:
  - { vendor: amd, family: 0x19, models: [[0x00, 0x0f], [0x20, 0x5f]] }

events:
  ls_dmnd_fills_from_sys.lcl_l2: event=0x43,umask=0x01
  ls_dmnd_fills_from_sys.int_cache: event=0x43,umask=0x02
  ls_dmnd_fills_from_sys.ext_cache_local: event=0x43,umask=0x04
  ls_dmnd_fills_from_sys.mem_io_local: event=0x43,umask=0x08
  ls_dmnd_fills_from_sys.ext_cache_remote: event=0x43,umask=0x10
  ls_dmnd_fills_from_sys.mem_io_remote: event=0x43,umask=0x40
  ls_any_fills_from_sys.lcl_l2: event=0x44,umask=0x01
  ls_any_fills_from_sys.int_cache: event=0x44,umask=0x02
  ls_any_fills_from_sys.ext_cache_local: event=0x44,umask=0x04
  ls_any_fills_from_sys.mem_io_local: event=0x44,umask=0x08
  ls_any_fills_from_sys.ext_cache_remote: event=0x44,umask=0x10
  ls_any_fills_from_sys.mem_io_remote: event=0x44,umask=0x40

fills:
  l2: ls_dmnd_fills_from_sys.lcl_l2
  l3: ls_dmnd_fills_from_sys.int_cache
  peer_cache: ls_dmnd_fills_from_sys.ext_cache_local
  remote_cache: ls_dmnd_fills_from_sys.ext_cache_remote
  local_dram: ls_dmnd_fills_from_sys.mem_io_local
  remote_dram: ls_dmnd_fills_from_sys.mem_io_remote
