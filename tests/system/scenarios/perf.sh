# shellcheck shell=busybox
# Has perf measure the planted PMU, as the oracle for the exporter.
load_pmu "$PMU"

perf_stat() { perf stat --log-fd 1 --json-output "$@"; }

for mode in core cache die socket node; do
  record "perf-per-$mode" perf_stat -a "--per-$mode" -e cycles sleep 1
done

# Few events at a time: multiplexed, an emulated CPU loses 3 % of its counts to the switching.
fills() {
  for events in $(echo "$FILL_EVENTS" | xargs -n 5 | tr ' ' ,); do
    perf_stat -a --per-cache -e "$events" sleep 1 || return
  done
}
record perf-fills fills

# One group a metric: a merged one would not fit beside a held counter.
record perf-topdown perf_stat -C0 --metric-no-merge --metric-no-threshold -M "$TOPDOWN_METRICS" sleep 2

# shellcheck disable=SC2086 # several words, or none
perf mem $MEM_OPTIONS record -q -C0 -B -N --no-bpf-event -c 100000 -o mem.data -- sleep 1
record perf-mem perf mem report -i mem.data --stdio -q -n --field-separator ';' --sort mem,local_weight,local_ins_lat

record perf-programmings programmings perf_stat -a -e "$ALL_EVENTS" sleep 2
record perf-programmings.seconds echo 2
