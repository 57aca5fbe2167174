# docs/deployment.md explains the choices. A key that is not in this file is refused.

image:
  # No image is published yet: build the Dockerfile, push it, and name your registry here.
  registry: ""
  repository: uarch-exporter
  # By default the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
global:
  imageRegistry: ""
  imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
commonLabels: {}
# Adds the label `release: RELEASE_NAME`, by which kube-prometheus-stack selects monitors and rules.
# If that stack is another release, set `commonLabels.release` to its name instead.
releaseLabel: false
daemonsetAnnotations: {}
podLabels: {}
podAnnotations: {}

# Adds CAP_SYS_ADMIN, for nodes whose kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu.
sysAdmin: false

cgroups:
  # Metrics by pod. Without them the pod mounts nothing of the host.
  enabled: true
  hostCgroupPath: /sys/fs/cgroup
  # Only the names of the links in it are read. Their targets are not mounted.
  hostContainerLogsPath: /var/log/containers

# The exporter's config file, as in docs/configuration.md. The exporter checks its keys at the start.
config: {}
extraArgs: []
# NAME: value
env: {}

tls:
  # A Secret with tls.crt and tls.key. Serves HTTPS.
  secretName: ""
  # Admits only clients whose certificate is signed by the ca.crt of that Secret.
  requireClientCertificate: false
# USER: bcrypt hash
basicAuthUsers: {}

otlp:
  # Pushes metrics as well. "http://$(HOST_IP):4318" reaches a collector on the same node.
  endpoint: ""
  protocol: http/protobuf
  interval: 60s
  # A Secret whose key `headers` holds one `Name: value` a line.
  headersSecretName: ""
  # A Secret whose key `ca.crt` verifies the receiver.
  caSecretName: ""
  # A Secret with the tls.crt and tls.key to show the receiver.
  clientSecretName: ""
  resourceAttributes: {}

service:
  enabled: true
  # The pod listens on this port too.
  port: 10094
  portName: metrics
  type: ClusterIP
  clusterIP: ""
  annotations: {}
  labels: {}

# For the Prometheus Operator. Switch on one of the two.
prometheus:
  monitor:
    enabled: false
    additionalLabels: {}
    namespace: ""
    jobLabel: app.kubernetes.io/name
    interval: ""
    scrapeTimeout: ""
    sampleLimit: 0
    # These follow the chart's own, which name the node and drop the exporter's pod labels.
    relabelings: []
    metricRelabelings: []
    tlsConfig: {}
    basicAuth: {}
  podMonitor:
    enabled: false
    additionalLabels: {}
    namespace: ""
    jobLabel: app.kubernetes.io/name
    interval: ""
    scrapeTimeout: ""
    sampleLimit: 0
    relabelings: []
    metricRelabelings: []
    tlsConfig: {}
    basicAuth: {}

prometheusRule:
  enabled: false
  additionalLabels: {}
  namespace: ""
  # NAME: number. docs/runbook.md has the names; rules/alerts.yaml has the defaults.
  thresholds: {}
  # ALERT: duration
  for: {}
  # Names of alerts to leave out.
  disabled: []
  # Labels for every alert.
  alertLabels: {}
  # Where your people can read docs/runbook.md.
  runbookUrl: ""

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

networkPolicy:
  enabled: false
  # By default anyone may reach the metrics port, and nothing else.
  ingress: []
  # By default nothing may leave, unless otlp.endpoint is set: then anything may.
  egress: []

serviceAccount:
  create: true
  name: ""
  annotations: {}
  # The exporter never calls the API.
  automountServiceAccountToken: false

securityContext:
  runAsNonRoot: true
  runAsUser: 10094
  runAsGroup: 10094
  fsGroup: 10094
  seccompProfile:
    type: RuntimeDefault
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    add: [PERFMON]
hostNetwork: false
hostPID: false

# docs/deployment.md has the measured use. No CPU limit: a throttled exporter drains its sample rings late.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 256Mi

livenessProbe:
  initialDelaySeconds: 0
  periodSeconds: 30
  timeoutSeconds: 10
  failureThreshold: 3
readinessProbe:
  initialDelaySeconds: 0
  periodSeconds: 10
  timeoutSeconds: 10
  failureThreshold: 3

nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
    effect: NoSchedule
# By default it keeps off Fargate and virtual kubelets.
affinity: {}
priorityClassName: ""
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%
revisionHistoryLimit: 10

extraVolumes: []
extraVolumeMounts: []
extraInitContainers: []
sidecars: []
# Objects, or strings of YAML. Both may hold templates.
extraManifests: []
