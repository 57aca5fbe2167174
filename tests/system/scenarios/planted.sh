# shellcheck shell=busybox
# The exporter alone on the planted PMU, with every scope and otherwise its defaults.
load_pmu "$PMU"

start uarch-exporter --aggregate cpu,core,cache,die,socket,numa,host
sleep 2
# Long against a round of turns, by which an estimate may lag; four memory windows.
measure planted record programmings programmings sleep 40
record programmings.seconds echo 40
stop planted
