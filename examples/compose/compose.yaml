# docker compose --file examples/compose/compose.yaml up --build
# Grafana is then at http://127.0.0.1:3000, and Prometheus at http://127.0.0.1:9090.
name: uarch

services:
  uarch-exporter:
    build: ../..
    command: [--path.cgroupfs=/host/cgroup]
    read_only: true
    cap_drop: [ALL]
    # Add SYS_ADMIN where kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu.
    cap_add: [PERFMON]
    volumes:
      - /sys/fs/cgroup:/host/cgroup:ro

  prometheus:
    image: prom/prometheus:v2.53.3
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --enable-feature=native-histograms
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ../../helm/rules:/etc/prometheus/rules:ro

  grafana:
    image: grafana/grafana:12.0.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/node.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/uarch.yaml:ro
      - ../../dashboards:/etc/grafana/dashboards:ro
