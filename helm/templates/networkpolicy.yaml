{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "uarch-exporter.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels: {{- include "uarch-exporter.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- with .Values.networkPolicy.ingress }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    - ports:
        - port: {{ .Values.service.port }}
    {{- end }}
  {{- if .Values.networkPolicy.egress }}
  egress: {{- toYaml .Values.networkPolicy.egress | nindent 4 }}
  {{- else if .Values.otlp.endpoint }}
  egress: [{}]
  {{- end }}
{{- end }}
