# An OpenTelemetry Collector on the exporter's host, which passes its pushes on to a Prometheus 3
# that runs with --web.enable-otlp-receiver. otlp.yaml is the exporter's side.
receivers:
  otlp:
    protocols:
      http:
        endpoint: 127.0.0.1:4318
      grpc:
        endpoint: 127.0.0.1:4317

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 256
  batch: {}

exporters:
  otlphttp:
    endpoint: http://prometheus.example.com:9090/api/v1/otlp

service:
  pipelines:
    metrics:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlphttp]
