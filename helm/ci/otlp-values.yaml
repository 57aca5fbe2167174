# Pushes to a collector on each node.
otlp:
  endpoint: https://$(HOST_IP):4318
  interval: 30s
  headersSecretName: otlp
  caSecretName: otlp
  clientSecretName: otlp
  resourceAttributes: {k8s.cluster.name: "east, 1"}
networkPolicy: {enabled: true}
