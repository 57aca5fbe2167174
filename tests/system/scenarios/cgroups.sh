# shellcheck shell=busybox
# The tenants: undisturbed, in a storm of switches, and after the exporter has stood still in it.
load_pmu "$PMU"

usage() { grep -H usage_usec /sys/fs/cgroup/*/cpu.stat; }

# compare NAME SECONDS
compare() {
  sleep 1.1
  scrape "$1.start"
  record "$1.start.usage" usage
  sleep "$2"
  scrape "$1.end"
  record "$1.end.usage" usage
}

mkdir /sys/fs/cgroup/early
record no-controller uarch-exporter --once 300ms
rmdir /sys/fs/cgroup/early
echo +pids >/sys/fs/cgroup/cgroup.subtree_control

# An emulated CPU takes ten times as long over a sample as a real one.
start uarch-exporter --overhead-budget 0.05 --cgroups.topdown --window 3s \
  --aggregate cpu --measure cpu=memory_samples --memory.every 2s
start_tenants
compare calm 3
if [ -n "$WITH_STORM" ]; then
  start_storm /tmp
  compare thinned 4
  # shellcheck disable=SC2154
  kill -USR1 "$exporter"
  sleep 0.2
  record paused.fds ls -l "/proc/$exporter/fd"
  scrape paused
  stop thinned
  # Every switch is sampled, and for a second nobody empties the ring.
  start uarch-exporter --aggregate cpu --window 3s --overhead-budget 1
  kill -STOP "$exporter"
  sleep 1
  kill -CONT "$exporter"
  compare overflowed 2
fi
stop_tenants
stop cgroups

umount /sys/fs/cgroup
record unmounted uarch-exporter --once 300ms

mount -t cgroup -o perf_event cgroup /sys/fs/cgroup
tenant old 1 0 'while :; do :; done'
record v1 uarch-exporter --once 500ms
mkdir /tmp/systemd
mount -t cgroup -o none,name=systemd cgroup /tmp/systemd
record v1-systemd uarch-exporter --once 100ms
stop_tenants
