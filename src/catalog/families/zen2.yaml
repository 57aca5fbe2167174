# AMD Zen 2: Rome, Ryzen 3000. Before Zen 4 nothing counts slots, so there is no topdown.
extends: [zen1, amd-fabric]
cpus:
  - { vendor: amd, family: 0x17, models: [[0x30, 0x4f], [0x60, 0x7f], [0x90, 0x91], [0xa0, 0xaf]] }

events:
  ls_refills_from_sys.ls_mabresp_lcl_l2: event=0x43,umask=0x01
  ls_refills_from_sys.ls_mabresp_lcl_cache: event=0x43,umask=0x02
  ls_refills_from_sys.ls_mabresp_lcl_dram: event=0x43,umask=0x08
  ls_refills_from_sys.ls_mabresp_rmt_cache: event=0x43,umask=0x10
  ls_refills_from_sys.ls_mabresp_rmt_dram: event=0x43,umask=0x40

fills:
  l2: ls_refills_from_sys.ls_mabresp_lcl_l2
  l3_or_peer: ls_refills_from_sys.ls_mabresp_lcl_cache
  remote_cache: ls_refills_from_sys.ls_mabresp_rmt_cache
  local_dram: ls_refills_from_sys.ls_mabresp_lcl_dram
  remote_dram: ls_refills_from_sys.ls_mabresp_rmt_dram
