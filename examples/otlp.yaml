# Pushes to the OpenTelemetry Collector of opentelemetry-collector.yaml. /metrics stays on loopback.
# Give secrets in OTEL_EXPORTER_OTLP_HEADERS, not here.
otlp:
  endpoint: http://127.0.0.1:4318
  protocol: http/protobuf
  interval: 30s
