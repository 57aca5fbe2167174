# shellcheck shell=busybox
# The arm64 build beside perf: first on the emulated PMU alone, then with the model of SPE.

# perf counts from before the first scrape until after the second, around uneven work and sleep.
cat >span <<'END'
wget -qO /results/counted.start http://127.0.0.1:10094/metrics
for round in 1 2 3 4; do
  taskset -c $((round % 2)) sh -c "i=0; while [ \$((i += 1)) -lt $((round * 5000)) ]; do :; done"
  sleep 1
done
wget -qO /results/counted.end http://127.0.0.1:10094/metrics
END
start uarch-exporter --aggregate cpu,host
sleep 2
record perf-stat perf stat --log-fd 1 --json-output -a -A -e cycles,instructions sh span
stop counted
record driver cat /sys/bus/event_source/devices/armv8*/type

load_pmu burst=1
model=/sys/module/model_pmu/parameters

# named NAME CPU NICENESS: a loop in the cgroup NAME. The model takes its records from that name.
named() { tenant "$1" "$2" "$3" "printf $1 >/proc/\$\$/comm; while :; do :; done"; }

# sample NAME SECONDS: one window, and what the model wrote in it.
sample() {
  echo 0 | tee $model/written >$model/gaps
  record "$1" uarch-exporter --aggregate host --once "$2"
  record "$1.written" cat $model/written
  record "$1.gaps" cat $model/gaps
}

echo +pids >/sys/fs/cgroup/cgroup.subtree_control
named near 0 0
named far 0 5
named mixed 1 0
sample steady 2s
echo 80 >$model/burst
sample flooded 2s
echo 1 >$model/burst
stop_tenants

# perf takes SPE between two windows of a running exporter.
start uarch-exporter --aggregate host --memory.every 1h --memory.window 200ms
sleep 1
work="i=0; while [ \$((i += 1)) -lt 15000 ]; do :; done"
recording="-q -a -B -N --no-bpf-event -m 16,64 -c 2000000"
# shellcheck disable=SC2086 # several words
{
  perf mem record $recording -o file.data -- sh -c "$work"
  perf record $recording -e arm_spe_0/load_filter,store_filter/ -o - -- sh -c "$work" >pipe.data
}
stop shared
perf inject --itrace=fmtM -i file.data -o injected.data

accesses() { perf script --itrace=M -F data_src,weight -i -; }
record file.perf perf script --itrace=M -F data_src,weight -i file.data
record pipe.perf accesses <pipe.data
for form in file pipe injected; do
  record "$form.replay" uarch-exporter replay "$form.data"
  cp "$form.data" /results
done
