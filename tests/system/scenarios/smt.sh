# shellcheck shell=busybox
# SMT is switched off and on under a running exporter, which changes the topdown events in sysfs.
load_pmu "$PMU"
record perf-topdown-per-core perf_metrics "$TOPDOWN_METRICS" -a --per-core
record perf-one-thread perf_stat -C0 --per-core -e topdown-total-slots,topdown-slots-retired sleep 1

smt() { echo "$1" >/sys/devices/system/cpu/smt/control && sleep 3; }
options='--aggregate cpu,core,host --window 10s --no-collector.memory'

# shellcheck disable=SC2086 # several words
start uarch-exporter $options
smt off
measure switched-off sleep 12
smt on
measure smt-on sleep 20
stop smt

smt off
# shellcheck disable=SC2086
start uarch-exporter $options
sleep 2
measure smt-off sleep 20
smt on
measure switched-on sleep 12
stop no-smt
