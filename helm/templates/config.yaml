apiVersion: v1
kind: ConfigMap
{{ include "uarch-exporter.metadata" (dict "root" .) }}
data:
  config.yaml: | {{- toYaml .Values.config | nindent 4 }}
{{- with include "uarch-exporter.webConfig" . }}
---
apiVersion: v1
kind: Secret
{{ include "uarch-exporter.metadata" (dict "root" $ "name" (printf "%s-web" (include "uarch-exporter.fullname" $))) }}
data:
  web.yaml: {{ b64enc . }}
{{- end }}
