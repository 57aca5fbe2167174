# Memory samples on AMD.
when_sysfs_has: [ibs_op]

sampler:
  method: ibs
  latency: l1_miss_to_fill
  split_weight: true
  events:
    # Counts ops, not cycles, so that every op is equally likely. A multiple of 16, as IBS demands.
    - { terms: cnt_ctl=1, period: 5600016 }
