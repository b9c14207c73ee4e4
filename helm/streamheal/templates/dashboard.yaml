{{- if and .Values.grafanaDashboard.enabled (include "streamheal.hasService" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "streamheal.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "streamheal.ownLabels" . | fromYaml) .Values.grafanaDashboard.labels (.Values.commonLabels | default dict) | toYaml | nindent 4 }}
data:
  streamheal.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
