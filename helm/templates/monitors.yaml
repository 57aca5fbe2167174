{{- $monitors := .Values.prometheus }}
{{- if and $monitors.monitor.enabled $monitors.podMonitor.enabled }}
{{- fail "prometheus.monitor and prometheus.podMonitor together would count everything twice; enable one" }}
{{- end }}
{{- if and $monitors.monitor.enabled (not .Values.service.enabled) }}
{{- fail "prometheus.monitor needs service.enabled; or use prometheus.podMonitor" }}
{{- end }}
{{- range $kind, $monitor := dict "ServiceMonitor" $monitors.monitor "PodMonitor" $monitors.podMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: {{ $kind }}
{{ include "uarch-exporter.metadata" (dict "root" $ "namespace" .namespace "labels" .additionalLabels) }}
spec:
  jobLabel: {{ quote .jobLabel }}
  namespaceSelector:
    matchNames: [{{ include "uarch-exporter.namespace" $ | quote }}]
  selector:
    matchLabels: {{- include "uarch-exporter.selectorLabels" $ | nindent 6 }}
  {{- with .sampleLimit }}
  sampleLimit: {{ int . }}
  {{- end }}
  {{ eq $kind "PodMonitor" | ternary "podMetricsEndpoints" "endpoints" }}:
    - port: {{ $.Values.service.portName }}
      scheme: {{ empty $.Values.tls.secretName | ternary "http" "https" }}
      {{- range $key := list "interval" "scrapeTimeout" "tlsConfig" "basicAuth" "metricRelabelings" }}
      {{- with get $monitor $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      relabelings:
        # These labels name the pod that is measured. The exporter's own would rename them, or,
        # with honorLabels, stick to every series that has no pod.
        - action: labeldrop
          regex: namespace|pod|container
        # A node's series go on when its exporter is replaced.
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
        {{- with .relabelings }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
