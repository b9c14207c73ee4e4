{{- $commands := dict "report" (list "report") "plan" (list "plan" "--diff" "--exit-code") }}
{{- /* Without Kafka, the ledger is on the scan's volume. */}}
{{- $ledger := "" }}
{{- if and (.Values.scan | default dict).enabled (not (include "streamheal.config" . | fromYaml).kafka.bootstrap) }}
{{- $ledger = include "streamheal.scanClaim" . }}
{{- end }}
{{- range $name, $command := $commands }}
{{- $job := get $.Values $name | default dict }}
{{- if $job.enabled }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "streamheal.fullname" $ | trunc 45 | trimSuffix "-" }}-{{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "streamheal.labels" $ | nindent 4 }}
spec:
  schedule: {{ $job.schedule | default "0 6 * * *" | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    metadata:
      labels:
        {{- include "streamheal.labels" $ | nindent 8 }}
    spec:
      # With --fail-on-unresolved or --exit-code a failure is the answer, and a second try would read all of DataHub again.
      backoffLimit: 0
      template:
        {{- $args := concat $command ($job.args | default list) }}
        {{- include "streamheal.jobPod" (dict "root" $ "component" $name "args" $args "restartPolicy" "Never" "claim" $job.existingClaim "stateClaim" $ledger) | nindent 8 }}
{{- end }}
{{- end }}
