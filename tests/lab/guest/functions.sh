# shellcheck shell=busybox
# What every scenario can call.

# record NAME COMMAND...: hands the command's output to the host as section NAME, if it succeeds.
record() {
  local name=$1
  shift
  echo "[$(uptime_seconds)] $name"
  if ! "$@" >"/results/$name"; then
    echo "section $name failed: $*"
    mv "/results/$name" "/results/$name.failed"
  fi
}

uptime_seconds() { cut -d' ' -f1 /proc/uptime; }

# load_pmu PARAMETERS: starts the model PMU, in place of an earlier one.
load_pmu() {
  if [ -d /sys/module/model_pmu ]; then rmmod model_pmu; fi
  insmod /model_pmu.ko "$1"
}

# hold_counters N[,M]: from now on another user holds N general counters of the first PMU on each
# CPU, and M of the second.
hold_counters() { echo "$1" >/sys/module/model_pmu/parameters/held; }

# programmings COMMAND...: prints how often an event was put on a counter while the command ran.
programmings() {
  local total=/sys/module/model_pmu/parameters/programmed before
  before=$(cat $total)
  "$@" >/dev/null && echo $(($(cat $total) - before))
}

cpu_offline() { echo 0 >"/sys/devices/system/cpu/cpu$1/online"; }
cpu_online() { echo 1 >"/sys/devices/system/cpu/cpu$1/online"; }
