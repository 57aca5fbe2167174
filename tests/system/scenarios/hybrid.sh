# shellcheck shell=busybox
# perf on both core types; then one of them fails, and the other must go on.
load_pmu "$PMU"
record perf-per-core perf_count core cycles
record perf-fills perf_count cache "$FILL_EVENTS $EFFICIENCY_FILL_EVENTS"
record perf-uncore-socket perf_count socket "$SOCKET_EVENTS"
record perf-topdown-performance perf_metrics "$TOPDOWN_METRICS" -a --cputype core
record perf-topdown-efficiency perf_metrics TopdownL1 -a --cputype atom

hold_counters 0,6
observe efficiency-busy uarch-exporter --aggregate host

load_pmu "$PMU_WITHOUT_LOADS"
observe performance-unsampled uarch-exporter --aggregate host --memory.every 2s
