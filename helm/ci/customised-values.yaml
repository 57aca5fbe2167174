# Debian nodes, no metrics by pod, and most of the keys that shape the pod.
sysAdmin: true
cgroups: {enabled: false}
config:
  aggregate: [cache, socket]
  memory: {every: 30s}
extraArgs: [--log.format=json]
env: {RUST_BACKTRACE: 1}
image:
  registry: registry.example.com
  tag: canary
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
imagePullSecrets: [{name: pull}]
global: {imagePullSecrets: [mirror]}
nameOverride: uarch
namespaceOverride: default
commonLabels: {team: platform}
podLabels: {tier: node}
podAnnotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}
daemonsetAnnotations: {owner: platform}
serviceAccount: {create: false}
service: {clusterIP: None}
hostNetwork: true
priorityClassName: system-node-critical
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: metal, operator: Exists}]
updateStrategy: {type: OnDelete}
livenessProbe: null
resources: {limits: null}
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
extraInitContainers: [{name: prepare, image: busybox, command: ["true"]}]
sidecars: [{name: proxy, image: busybox}]
extraManifests:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-object"}}
  - |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: {{ .Release.Name }}-string
