global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules/*.yaml]
scrape_configs:
  - job_name: uarch-exporter
    static_configs:
      - targets: [uarch-exporter:10094]
