# The uncore events that sysfs names, on any CPU. Of the entries for one series, the first that the
# host has counts: the free-running counters see the same traffic again.
when_sysfs_has: []

values:
  mebibyte: "1048576"

uncore:
  - pmu: uncore_imc
    dram_bytes: { read: mebibyte * cas_count_read, write: mebibyte * cas_count_write }
  - pmu: uncore_imc
    dram_bytes:
      read: mebibyte * cas_count_read_sch0 + mebibyte * cas_count_read_sch1
      write: mebibyte * cas_count_write_sch0 + mebibyte * cas_count_write_sch1
  - pmu: uncore_imc
    dram_bytes: { read: mebibyte * data_reads, write: mebibyte * data_writes }
  - pmu: uncore_imc_free_running
    dram_bytes: { read: mebibyte * data_read, write: mebibyte * data_write }
  - pmu: uncore_imc_free_running
    dram_bytes: { read: mebibyte * read, write: mebibyte * write }
  # Not energy-psys, which is listed and reads 0 on boards that do not measure it.
  - pmu: power
    energy_joules:
      package: energy-pkg
      cores: energy-cores
      dram: energy-ram
      gpu: energy-gpu
