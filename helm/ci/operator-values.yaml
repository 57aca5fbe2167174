# With kube-prometheus-stack.
releaseLabel: true
prometheus:
  monitor:
    enabled: true
    interval: 30s
    sampleLimit: 1000000
    relabelings:
      - {targetLabel: cluster, replacement: east}
prometheusRule:
  enabled: true
  thresholds: {crossCcxShare: 0.25, crossCcxMinFills: 5000000}
  for: {UarchRemoteDramShareHigh: 2h}
  disabled: [UarchCoverageLow]
  alertLabels: {team: platform}
  runbookUrl: https://wiki.example.com/uarch
dashboards:
  enabled: true
  annotations: {grafana_folder: CPU}
