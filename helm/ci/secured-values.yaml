# Mutual TLS and a password, a PodMonitor in place of the Service, and a closed network.
tls: {secretName: exporter-tls, requireClientCertificate: true}
basicAuthUsers:
  prometheus: $2b$10$x3JbH8fZpeO0xq9fNH.cAuUjcM9erdnU7Ckm2tQctH.iw9bd8LR6S # secret
service: {enabled: false, port: 9443, portName: https}
prometheus:
  podMonitor:
    enabled: true
    scrapeTimeout: 9s
    tlsConfig:
      serverName: uarch-exporter
      ca: {secret: {name: exporter-tls, key: ca.crt}}
      cert: {secret: {name: prometheus-tls, key: tls.crt}}
      keySecret: {name: prometheus-tls, key: tls.key}
    basicAuth:
      username: {name: scraper, key: user}
      password: {name: scraper, key: password}
    metricRelabelings:
      - {action: drop, sourceLabels: [__name__], regex: uarch_core_.*}
networkPolicy:
  enabled: true
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
