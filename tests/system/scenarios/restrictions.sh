# shellcheck shell=busybox
# Hosts that withhold something from the exporter. CPU 3 is isolated.
observe no-pmu uarch-exporter

load_pmu "$IMPLAUSIBLE_PMU"
observe implausible uarch-exporter

load_pmu "$PMU"
observe isolated uarch-exporter --aggregate cpu --no-collector.memory
observe isolated-named uarch-exporter --aggregate cpu --no-collector.memory --cpus 2-3

cgroups=/sys/fs/cgroup
echo +cpuset >$cgroups/cgroup.subtree_control
mkdir $cgroups/confined
echo 0 >$cgroups/confined/cpuset.cpus
observe cpuset sh -ec "echo 0 >$cgroups/confined/cgroup.procs; exec uarch-exporter --aggregate cpu,host"

observe soft-fd-limit sh -ec 'ulimit -Hn 4096; ulimit -Sn 32; exec uarch-exporter'
observe hard-fd-limit sh -ec 'ulimit -n 48; exec uarch-exporter'

for paranoid in 3 2 0; do
  echo $paranoid >/proc/sys/kernel/perf_event_paranoid
  observe "paranoid-$paranoid" su nobody -c 'exec uarch-exporter'
done
