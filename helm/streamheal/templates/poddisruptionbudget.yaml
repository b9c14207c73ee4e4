{{- if and .Values.podDisruptionBudget.enabled (include "streamheal.hasService" .) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "streamheal.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "streamheal.selectorLabels" . | nindent 6 }}
{{- end }}
