# shellcheck shell=busybox
# The CPU that an uncore PMU's cpumask names goes offline. CPU 4 is the first of socket 1.
load_pmu "$PMU"
cpumasks() { grep -H . /sys/bus/event_source/devices/*/cpumask; }

start uarch-exporter --aggregate cache,socket,host --no-collector.memory
sleep 2
measure owner-leaves sh -c 'sleep 10; echo 0 >/sys/devices/system/cpu/cpu4/online; sleep 30'
record owner-left.cpumasks cpumasks
measure owner-left sleep 20
cpu_online 4
sleep 3
measure owner-returned sleep 20

for cpu in 4 5 6 7; do cpu_offline $cpu; done
sleep 3
measure socket-left sleep 20
for cpu in 7 6 5 4; do cpu_online $cpu; done
sleep 3
record socket-returned.cpumasks cpumasks
measure socket-returned sleep 20
stop owners
