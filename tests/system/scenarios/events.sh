# shellcheck shell=busybox
# An --event of each kind. For an Ice Lake.
load_pmu "$PMU"
record no-tracefs uarch-exporter --once 100ms --event sched:sched_switch
record other-vendor uarch-exporter --once 100ms --event amd_l3/event=0x04,umask=0x01/

mount -t tracefs tracefs /sys/kernel/tracing
events=branch-misses,r4d1,mem_load_retired.l2_hit,cpu/event=0xd,umask=0x1,cmask=1,edge,name=clears/
events=$events,uncore_imc/cas_count_read/,power/energy-pkg/,msr/aperf/
record perf-events perf_stat -a --per-socket -e $events sleep 1
start uarch-exporter --aggregate core,socket --measure core=events --event $events --event sched:sched_switch
sleep 2
measure events sleep 40
stop events
