# shellcheck shell=busybox
# One blocker after the other, each alone.

# diagnose NAME [SHELL CODE]: records doctor's JSON and exit status, run by $shell.
diagnose() {
  local status=0
  $shell -c "${2:-}
    exec uarch-exporter doctor --json --no-collector.uncore --no-collector.frequency" \
    >"/results/$1" || status=$?
  echo $status >"/results/$1.status"
}

echo +pids >/sys/fs/cgroup/cgroup.subtree_control
shell='sh'
diagnose no-pmu
load_pmu "$PMU"
diagnose old-kernel
record mem uarch-exporter mem --memory.window 400ms
record raw uarch-exporter mem --raw --memory.window 100ms
diagnose fd-limit 'ulimit -n 48'
hold_counters 8
diagnose held
hold_counters 0

shell='su nobody'
diagnose paranoid-3
echo 2 >/proc/sys/kernel/perf_event_paranoid
diagnose no-capability
echo 0 >/proc/sys/kernel/perf_event_paranoid
echo 0 >/proc/sys/kernel/perf_event_mlock_kb
diagnose memlock 'ulimit -l 0'
