# shellcheck shell=busybox
# How scenarios drive the exporter. It listens on its default address.
url=http://127.0.0.1:10094

# start COMMAND...: runs the exporter, by any command that ends in it, until `stop`.
start() {
  "$@" 2>/tmp/log &
  exporter=$!
  for _ in $(seq 50); do
    wget -qO /dev/null $url/-/ready 2>/dev/null && return
    sleep 0.1
  done
  echo "the exporter is not ready"
}

# stop NAME: records the exporter's log as NAME.log.
stop() {
  kill "$exporter"
  wait "$exporter"
  cat /tmp/log
  record "$1.log" cat /tmp/log
}

# scrape NAME: records the metrics as NAME, and when they were asked for as NAME.time.
scrape() {
  uptime_seconds >"/results/$1.time"
  record "$1" wget -qO- $url/metrics
}

# measure NAME COMMAND...: scrapes before and after the command, as NAME.start and NAME.end.
measure() {
  local span=$1
  shift
  sleep 1.1 # closer scrapes share a snapshot
  scrape "$span.start"
  "$@"
  scrape "$span.end"
}

# observe NAME COMMAND...: starts the exporter, measures it once it has settled, and stops it.
observe() {
  local run=$1
  shift
  start "$@"
  sleep 2
  measure "$run" sleep 5
  stop "$run"
}
