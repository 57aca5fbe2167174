# Few series and little overhead, with all that the dashboards and alerts need.

# Most series of a large host are those of the scope `core`.
aggregate: [cache, socket]

cgroups:
  # The rest are summed as cgroup="other".
  max: 100

# Samples a third as often. The latency percentiles then need a longer window to fill.
memory:
  every: 30s
window: 3m

overhead-budget: 0.002
