# shellcheck shell=busybox
# Has perf measure the planted PMU, as the oracle for the exporter.
load_pmu "$PMU"

for mode in core cache die socket node; do
  record "perf-per-$mode" perf_stat -a "--per-$mode" -e cycles sleep 1
done

record perf-fills perf_count cache "$FILL_EVENTS"
record perf-uncore-socket perf_count socket "$SOCKET_EVENTS"
record perf-uncore-cache perf_count cache "$CACHE_EVENTS"
record perf-msr perf_count socket "msr/tsc/ msr/aperf/ msr/mperf/"

if [ -n "$TOPDOWN_METRICS" ]; then
  record perf-topdown perf_metrics "$TOPDOWN_METRICS" "$TOPDOWN_CPUS"
fi

# shellcheck disable=SC2086 # several words, or none
perf mem $MEM_OPTIONS record -q -C0 -B -N --no-bpf-event -c 100000 -o mem.data -- sleep 1
record perf-mem perf mem report -i mem.data --stdio -q -n --field-separator ';' --sort mem,local_weight,local_ins_lat

record perf-programmings programmings perf_stat -a -e "$ALL_EVENTS" sleep 2
record perf-programmings.seconds echo 2
