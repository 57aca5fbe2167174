apiVersion: v2
name: uarch-exporter
description: "Tells why CPUs are slow: topdown, cache fills and memory latency, by node and by pod"
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [prometheus, exporter, perf, pmu, topdown]
