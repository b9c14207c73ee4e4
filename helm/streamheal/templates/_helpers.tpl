{{- define "streamheal.name" -}}
{{- default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* 52 characters leave room for "-registry", and for a StatefulSet's revision label. */}}
{{- define "streamheal.fullname" -}}
{{- $name := include "streamheal.name" . }}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- default $joined .Values.fullnameOverride | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "streamheal.selectorLabels" -}}
app.kubernetes.io/name: {{ include "streamheal.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "streamheal.ownLabels" -}}
{{ include "streamheal.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "streamheal.labels" -}}
{{- merge (include "streamheal.ownLabels" . | fromYaml) (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{- define "streamheal.metadata" -}}
name: {{ include "streamheal.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "streamheal.labels" . | nindent 2 }}
{{- end }}

{{- define "streamheal.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (ternary (include "streamheal.fullname" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{/* exactly_once needs no stable name, but an upgrade must not change a release's kind. */}}
{{- define "streamheal.kind" -}}
{{- $exactlyOnce := eq (include "streamheal.config" . | fromYaml | dig "kafka" "delivery" "") "exactly_once" }}
{{- ternary "StatefulSet" "Deployment" (or $exactlyOnce .Values.persistence.enabled) }}
{{- end }}

{{/* The claim that holds a scheduled scan's state folder. */}}
{{- define "streamheal.scanClaim" -}}
{{- (.Values.scan.persistence | default dict).existingClaim | default (printf "%s-ledger" (include "streamheal.fullname" .)) }}
{{- end }}

{{/* Empty if the release has only jobs. */}}
{{- define "streamheal.hasService" -}}
{{- if dig "enabled" true (.Values.service | default dict) }}true{{ end }}
{{- end }}
