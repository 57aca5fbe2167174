# shellcheck shell=sh
# Loads in cgroups under $tenants, for a guest and for the test machine alike.
: "${tenants:=/sys/fs/cgroup}" "${shared_cpu:=0}" "${own_cpu:=1}"

# tenant NAME CPU NICENESS SCRIPT
tenant() {
  mkdir -p "$tenants/$1"
  taskset -c "$2" sh -c "renice -n $3 -p \$\$; echo 0 >$tenants/$1/cgroup.procs; $4" >/dev/null 2>&1 &
}

# Two that compete, one that mostly sleeps, and one that never yields.
start_tenants() {
  tenant heavy "$shared_cpu" 0 'while :; do :; done'
  tenant light "$shared_cpu" 5 'while :; do :; done'
  # shellcheck disable=SC2016
  tenant sleeper "$shared_cpu" 0 'while sleep 0.05; do i=0; while [ $((i += 1)) -lt 50 ]; do :; done; done'
  tenant pinned "$own_cpu" 0 'while :; do :; done'
}

# start_storm FOLDER: two more, which pass a line back and forth.
start_storm() {
  mkfifo "$1/there" "$1/back"
  tenant ping "$shared_cpu" 0 "while echo && read -r _; do :; done >$1/there <$1/back"
  tenant pong "$shared_cpu" 0 "while read -r _; do echo; done <$1/there >$1/back"
}

stop_tenants() {
  cat "$tenants"/*/cgroup.procs | xargs kill -9
}
