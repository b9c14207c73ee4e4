{{- if and .Values.prometheusRule.enabled (include "streamheal.hasService" .) }}
{{- /* The operator names the job after the Service. */}}
{{- $selector := printf "job=%q, namespace=%q" (include "streamheal.fullname" .) .Release.Namespace }}
{{- $group := .Files.Get "files/alerts.yaml" | replace `job="streamheal"` $selector | fromYaml | dig "groups" list | first }}
{{- $rules := list }}
{{- $unknown := .Values.prometheusRule.disabled }}
{{- range $group.rules }}
{{- $unknown = without $unknown .alert }}
{{- $_ := set .annotations "runbook_url" (replace "docs/operations.md" $.Values.prometheusRule.runbookUrl .annotations.runbook_url) }}
{{- if not (has .alert $.Values.prometheusRule.disabled) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "prometheusRule.disabled: there is no alert %s" (first .)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "streamheal.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- mergeOverwrite (include "streamheal.labels" . | fromYaml) (.Values.prometheusRule.labels | default dict) | toYaml | nindent 4 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
