# shellcheck shell=busybox
# Groups of --event that do not fit, given to perf and to the exporter alike.
load_pmu "$PMU"

# try NAME EVENTS SECONDS: perf fails on some of these, and what it says then is the result.
try() {
  perf_stat -a --per-socket -e "$2" sleep 2 >"/results/perf-$1" 2>&1
  start uarch-exporter --aggregate socket --no-collector.memory --event "$2"
  sleep 3
  measure "$1" sleep "$3"
  stop "$1"
}
try weak "$OVERSIZED_GROUP:W" 40
try strict "$OVERSIZED_GROUP" 1
try four-loads "$FOUR_LOADS" 40
try five-loads "$FIVE_LOADS" 1
