apiVersion: 1
providers:
  - name: uarch-exporter
    type: file
    options:
      path: /etc/grafana/dashboards
