# For plain Prometheus and for the chart alike. The alerts need these, and these need the scopes
# `cache` and `socket`, which are on by default. A ratio is absent where nothing happened.
groups:
  - name: uarch-exporter.rules
    rules:
      - record: cache:uarch_cross_ccx_fills:rate5m
        expr: |
          sum without (level) (
            rate(uarch_cache_demand_fills_total{level=~"peer_cache|remote_cache"}[5m])
          )
      - record: cache:uarch_cross_ccx_fills_per_demand_fills:ratio_rate5m
        expr: |
          cache:uarch_cross_ccx_fills:rate5m
            / (sum without (level) (rate(uarch_cache_demand_fills_total[5m])) > 0)
      - record: cache:uarch_cross_ccx_fills_per_cycles:ratio_rate5m
        expr: cache:uarch_cross_ccx_fills:rate5m / (rate(uarch_cache_cycles_total[5m]) > 0)

      - record: socket:uarch_remote_dram_fills:rate5m
        expr: sum without (level) (rate(uarch_socket_demand_fills_total{level="remote_dram"}[5m]))
      - record: socket:uarch_remote_dram_fills_per_dram_fills:ratio_rate5m
        expr: |
          socket:uarch_remote_dram_fills:rate5m / (
            sum without (level) (
              rate(uarch_socket_demand_fills_total{level=~"local_dram|remote_dram"}[5m])
            ) > 0
          )

      - record: instance:uarch_cycles:rate5m
        expr: sum without (socket) (rate(uarch_socket_cycles_total[5m]))
      - record: instance:uarch_instructions_per_cycles:ratio_rate5m
        expr: |
          sum without (socket) (rate(uarch_socket_instructions_total[5m]))
            / (instance:uarch_cycles:rate5m > 0)
      - record: instance_category:uarch_topdown_slots:ratio_rate5m
        expr: |
          sum without (socket) (rate(uarch_socket_topdown_slots_total[5m]))
            / ignoring (category) group_left ()
          (sum without (socket, category) (rate(uarch_socket_topdown_slots_total[5m])) > 0)

      - record: cgroup:uarch_instructions_per_cycles:ratio_rate5m
        expr: rate(uarch_cgroup_instructions_total[5m]) / (rate(uarch_cgroup_cycles_total[5m]) > 0)
      - record: cgroup:uarch_load_samples:rate5m
        expr: sum without (op, level, snoop) (rate(uarch_cgroup_memory_samples_total{op="load"}[5m]))
      - record: cgroup:uarch_contended_samples_per_load_samples:ratio_rate5m
        expr: |
          sum without (op, level, snoop) (
            rate(uarch_cgroup_memory_samples_total{
              op="load", level=~"peer_cache|remote_cache", snoop=~"hitm|peer"
            }[5m])
          ) / (cgroup:uarch_load_samples:rate5m > 0)
