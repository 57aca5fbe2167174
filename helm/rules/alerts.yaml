# The thresholds are starting points, not calibrated on a fleet. Each is a number followed by its
# name: change it here, or give the chart `prometheusRule.thresholds.NAME`.
groups:
  - name: uarch-exporter.performance
    rules:
      - alert: UarchCrossCcxShareHigh
        expr: |
          cache:uarch_cross_ccx_fills_per_demand_fills:ratio_rate5m > 0.1 # crossCcxShare
          and cache:uarch_cross_ccx_fills:rate5m > 1e6 # crossCcxMinFills
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An L3 gets much of its data from other CCXs or sockets.
          description: >-
            On {{ $labels.instance }}, {{ $value | humanizePercentage }} of the fills under cache
            {{ $labels.cache_id }} of socket {{ $labels.socket }} come from another L3.
          runbook_url: docs/runbook.md#uarchcrossccxsharehigh

      - alert: UarchCcxAboveNeighbours
        # The last part spares a CCX that is only busier than the others.
        expr: |
          cache:uarch_cross_ccx_fills:rate5m > 1e6 # crossCcxMinFills
          and cache:uarch_cross_ccx_fills:rate5m
            > ignoring (socket, die, cache_id) group_left ()
              quantile without (socket, die, cache_id) (0.5, cache:uarch_cross_ccx_fills:rate5m)
              * 10 # neighbourFactor
          unless cache:uarch_cross_ccx_fills_per_cycles:ratio_rate5m
            <= ignoring (socket, die, cache_id) group_left ()
              quantile without (socket, die, cache_id) (
                0.5, cache:uarch_cross_ccx_fills_per_cycles:ratio_rate5m
              ) * 10 # neighbourFactor
        for: 5m
        labels:
          severity: info
        annotations:
          summary: One CCX has far more cross-CCX traffic than its neighbours.
          description: >-
            On {{ $labels.instance }}, cache {{ $labels.cache_id }} of socket {{ $labels.socket }}
            gets {{ $value | humanize }} fills a second from other L3s, far above the host's median.
          runbook_url: docs/runbook.md#uarchccxaboveneighbours

      - alert: UarchWorkloadContendedAcrossCcxs
        expr: |
          cgroup:uarch_contended_samples_per_load_samples:ratio_rate5m{cgroup!~"other|unattributed"}
            > 0.01 # contendedShare
          and avg_over_time(uarch_cgroup_l3_caches[5m]) > 1.5 # contendedL3Caches
          and cgroup:uarch_load_samples:rate5m > 10 # contendedMinSamples
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A workload's threads run under several L3s and fight over cache lines.
          description: >-
            On {{ $labels.instance }}, {{ $value | humanizePercentage }} of the sampled loads of
            {{ if $labels.pod }}pod {{ $labels.namespace }}/{{ $labels.pod }}, container
            {{ $labels.container }},{{ else }}cgroup {{ $labels.cgroup }}{{ end }} wait for a line
            that another CCX holds.
          runbook_url: docs/runbook.md#uarchworkloadcontendedacrossccxs

      - alert: UarchRemoteDramShareHigh
        expr: |
          socket:uarch_remote_dram_fills_per_dram_fills:ratio_rate5m > 0.3 # remoteDramShare
          and socket:uarch_remote_dram_fills:rate5m > 1e6 # remoteDramMinFills
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A socket reads much of its memory from another NUMA node.
          description: >-
            On {{ $labels.instance }}, {{ $value | humanizePercentage }} of the DRAM fills of socket
            {{ $labels.socket }} are remote.
          runbook_url: docs/runbook.md#uarchremotedramsharehigh

      - alert: UarchLoadLatencyRegression
        # Against the two hours around this time yesterday, so that a daily peak is no regression.
        expr: |
          quantile_over_time(
            0.5, uarch_socket_load_latency_percentile_cycles{level="beyond_l1", percentile="90"}[15m]
          ) / quantile_over_time(
            0.5,
            uarch_socket_load_latency_percentile_cycles{level="beyond_l1", percentile="90"}[2h] offset 23h
          ) > 1.5 # latencyFactor
          and ignoring (level, percentile) sum without (op, level, snoop) (
            rate(uarch_socket_memory_samples_total{op="load", level!="l1"}[15m])
          ) > 10 # latencyMinSamples
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Loads that miss L1 are slower than they were a day ago.
          description: >-
            On {{ $labels.instance }}, the p90 load latency of socket {{ $labels.socket }} is
            {{ $value | humanize }} times that of yesterday.
          runbook_url: docs/runbook.md#uarchloadlatencyregression

  - name: uarch-exporter.health
    rules:
      - alert: UarchCollectorDown
        expr: |
          uarch_collector_problem{reason!="paused"} and ignoring (reason) (
            uarch_collector_up == 0
            and avg_over_time(uarch_collector_up[1d]) > 0.05 # collectorMinUptime
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A collector that worked on this host has stopped.
          description: >-
            On {{ $labels.instance }}, the collector {{ $labels.collector }} is down:
            {{ $labels.reason }}. The exporter's log has the remedy.
          runbook_url: docs/runbook.md#uarchcollectordown

      - alert: UarchCoverageLow
        # The coverage of these two follows from the settings and the overhead budget.
        expr: |
          uarch_coverage_ratio{collector!~"memory|cgroups"} < 0.03 # coverage
          and ignoring (collector) instance:uarch_cycles:rate5m > 1e9 # coverageMinCycles
        for: 30m
        labels:
          severity: info
        annotations:
          summary: Events get so little time on the counters that their estimates are poor.
          description: >-
            On {{ $labels.instance }}, an event of the collector {{ $labels.collector }} is measured
            only {{ $value | humanizePercentage }} of the time.
          runbook_url: docs/runbook.md#uarchcoveragelow

      - alert: UarchSamplesLost
        # A host without memory samples can still lose those of cgroup switches.
        expr: |
          sum without (core_type) (rate(uarch_samples_lost_total[5m])) > 1 # lostMinSamples
          unless sum without (core_type) (rate(uarch_samples_lost_total[5m]))
            <= sum without (socket, core_type, op, level, snoop) (
              rate(uarch_socket_memory_samples_total[5m])
            ) * 0.05 # lostShare
        for: 15m
        labels:
          severity: info
        annotations:
          summary: The kernel drops samples before the exporter reads them.
          description: On {{ $labels.instance }}, {{ $value | humanize }} samples a second are lost.
          runbook_url: docs/runbook.md#uarchsampleslost
