{{- $settings := .Values.dashboards }}
{{- if $settings.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
{{- $name := printf "%s-%s" (include "uarch-exporter.fullname" $) (base $path | trimSuffix ".json") }}
---
apiVersion: v1
kind: ConfigMap
{{ include "uarch-exporter.metadata" (merge (dict "root" $ "name" $name) $settings) }}
data:
  {{- /* Grafana's sidecar writes the files of all ConfigMaps into one folder. */}}
  uarch-{{ base $path }}: | {{- $.Files.Get $path | nindent 4 }}
{{- end }}
{{- end }}
