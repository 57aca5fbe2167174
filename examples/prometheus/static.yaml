# A Prometheus for hosts that run the package. Each needs `listen-address: ":10094"` in its config.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  # The package has the same in /usr/share/uarch-exporter/rules.
  - ../../helm/rules/*.yaml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager.example.com:9093]

scrape_configs:
  - job_name: uarch-exporter
    static_configs:
      - targets: [node-1.example.com:10094, node-2.example.com:10094]
