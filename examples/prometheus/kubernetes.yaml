# Scrapes the chart's pods without the Prometheus Operator. Prometheus must be allowed to list pods.
scrape_configs:
  - job_name: uarch-exporter
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - {role: pod, label: app.kubernetes.io/name=uarch-exporter}
    # Give the target no `namespace`, `pod` or `container`: those name the pod that is measured.
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: metrics
        action: keep
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: instance
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: node
