# The uncore of AMD Zen 2 and Zen 3.
uncore:
  - pmu: amd_l3
    events:
      l3_lookup_state.all_l3_req_typs: event=0x04,umask=0xff
      l3_misses: event=0x04,umask=0x01
    l3_accesses: l3_lookup_state.all_l3_req_typs
    l3_misses: l3_misses
  # Eight channels take turns on four counters. Reads and writes look alike.
  - pmu: amd_df
    events:
      dram_channel_data_controller_0: event=0x07,umask=0x38
      dram_channel_data_controller_1: event=0x47,umask=0x38
      dram_channel_data_controller_2: event=0x87,umask=0x38
      dram_channel_data_controller_3: event=0xc7,umask=0x38
      dram_channel_data_controller_4: event=0x107,umask=0x38
      dram_channel_data_controller_5: event=0x147,umask=0x38
      dram_channel_data_controller_6: event=0x187,umask=0x38
      dram_channel_data_controller_7: event=0x1c7,umask=0x38
    dram_bytes:
      unknown: >-
        64 * dram_channel_data_controller_0 + 64 * dram_channel_data_controller_1
        + 64 * dram_channel_data_controller_2 + 64 * dram_channel_data_controller_3
        + 64 * dram_channel_data_controller_4 + 64 * dram_channel_data_controller_5
        + 64 * dram_channel_data_controller_6 + 64 * dram_channel_data_controller_7
