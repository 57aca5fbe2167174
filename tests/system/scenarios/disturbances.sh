# shellcheck shell=busybox
# One exporter lives through CPU hotplug and other users of the counters. For a Zen 4.
load_pmu "$PMU"
start uarch-exporter --aggregate cpu,cache,socket,host --window 10s --memory.every 5s --memory.window 100ms
sleep 3
scrape undisturbed

# CPU 2 is the lowest of its CCX, and so gives it its id.
cpu_offline 2
sleep 3
measure offline sleep 30
cpu_online 2
sleep 3
measure online sleep 30

# Too quick to be seen in the list of online CPUs; the events are dead all the same.
cpu_offline 5
cpu_online 5
sleep 3
measure blinked sleep 30

measure multiplexed perf stat -a -o /dev/null -e "$ALL_EVENTS" sleep 30
sleep 30
measure alone-again sleep 30

hold_counters 3
sleep 10
measure squeezed sleep 30
hold_counters 6
sleep 12
measure starved sleep 5
hold_counters 1
sleep 60
measure recovered sleep 30
stop disturbances
