# Much detail for a short while, on the one host that is slow:
#   sudo uarch-exporter --config.file examples/investigation.yaml --once 30s

aggregate: [core, cache, numa, socket]
measure:
  # Which cores wait for other CCXs?
  core: [demand_fills_total, memory_samples_total]
  cache: all

cgroups:
  topdown: true

memory:
  every: 2s
  # Spends the samples on slow loads. Hit ratios then describe those alone.
  min-latency: 128
window: 30s

overhead-budget: 0.02
