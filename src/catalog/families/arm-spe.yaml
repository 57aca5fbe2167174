# Memory samples on Arm, by its Statistical Profiling Extension.
when_sysfs_has: [arm_spe]

sampler:
  method: spe
  latency: dispatch_to_completion
  split_weight: false
  events:
    # Event bit 1 keeps the operations that retire, as PEBS and IBS do. The timestamp finds the cgroup.
    # The period counts operations of every kind, and is a multiple of 256, as SPE demands.
    - terms: load_filter=1,store_filter=1,event_filter=0x2,ts_enable=1,jitter=1
      period: 2096896
