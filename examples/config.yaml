# Use with: uarch-exporter --config.file examples/config.yaml
# The values set here are the defaults. docs/configuration.md describes each key.

web:
  # ":10094" serves every address of the machine. Quote IPv6 addresses: "[::1]:10094".
  listen-address: ["127.0.0.1:10094"]
  # config.file: /etc/uarch-exporter/web.yaml

# otlp:
#   endpoint: http://collector:4318
#   interval: 60s

log:
  level: info
  format: logfmt

aggregate: [core, cache, socket]

# Measures beyond a scope's default ones:
# measure:
#   core: [demand_fills_total, memory_samples_total]
#   cache: all

# cache-level: 3
# cpus: 0-31,64-95

window: 60s
overhead-budget: 0.005

collector:
  software: true
  core: true
  topdown: true
  fills: true
  memory: true
  cgroups: true
  uncore: true
  frequency: true

# Further events, as for `perf stat -e`:
# event: [dTLB-load-misses, "{cycles:k,instructions:k}"]

memory:
  every: 10s
  window: 1s
  # min-latency: 30

cgroups:
  max: 500
  topdown: false
  # only: [shop/checkout-*]

path:
  sysfs: /sys
  procfs: /proc
  container-logs: /var/log/containers
