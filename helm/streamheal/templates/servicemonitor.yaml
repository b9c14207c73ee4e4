{{- if and .Values.serviceMonitor.enabled (include "streamheal.hasService" .) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "streamheal.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- mergeOverwrite (include "streamheal.labels" . | fromYaml) (.Values.serviceMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "streamheal.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: http
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
