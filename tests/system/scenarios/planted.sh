# shellcheck shell=busybox
# The exporter alone on the planted PMU, with every scope and otherwise its defaults.
load_pmu "$PMU"

start uarch-exporter --aggregate cpu,core,cache,die,socket,numa,host
sleep 2
# Two memory windows, wherever they fall.
measure planted record programmings programmings sleep 20
record programmings.seconds echo 20
stop planted
