{{- with .Values.service }}
{{- if .enabled }}
apiVersion: v1
kind: Service
{{ include "uarch-exporter.metadata" (dict "root" $ "labels" .labels "annotations" .annotations) }}
spec:
  type: {{ .type }}
  {{- with .clusterIP }}
  clusterIP: {{ . }}
  {{- end }}
  selector: {{- include "uarch-exporter.selectorLabels" $ | nindent 4 }}
  ports:
    - name: {{ .portName }}
      port: {{ .port }}
      targetPort: {{ .portName }}
{{- end }}
{{- end }}
