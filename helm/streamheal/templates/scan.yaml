{{- $scan := .Values.scan | default dict }}
{{- if $scan.enabled }}
{{- $name := include "streamheal.fullname" . }}
{{- $args := dig "apply" true $scan | ternary (list "repair" "scan" "--apply") (list "repair" "scan") }}
{{- $job := dict "root" . "component" "scan" "args" $args }}
{{- if $scan.schedule }}
{{- $volume := $scan.persistence | default dict }}
{{- $claim := include "streamheal.scanClaim" . }}
{{- if not $volume.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $claim }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "streamheal.labels" . | nindent 4 }}
  # Without Kafka it holds the ledger, so it outlives the release.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  {{- with $volume.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ $volume.size | default "10Gi" | quote }}
---
{{- end }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name | trunc 47 | trimSuffix "-" }}-scan
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "streamheal.labels" . | nindent 4 }}
spec:
  schedule: {{ $scan.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    metadata:
      labels:
        {{- include "streamheal.labels" . | nindent 8 }}
    spec:
      # The next run goes on from this one's bookmark.
      backoffLimit: 0
      template:
        {{- include "streamheal.jobPod" (merge (dict "restartPolicy" "Never" "stateClaim" $claim) $job) | nindent 8 }}
{{- else }}
{{- if not (include "streamheal.config" . | fromYaml).kafka.bootstrap }}
{{- fail "without config.kafka.bootstrap, a scan keeps its ledger on a volume: set scan.schedule" }}
{{- end }}
{{- /* A container that restarts in its pod finds the scan's bookmark, and goes on from there. */}}
{{- $pod := include "streamheal.jobPod" (set $job "restartPolicy" "OnFailure") }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job cannot be changed, so other settings or another image make a new one. */}}
  name: {{ $name | trunc 49 | trimSuffix "-" }}-scan-{{ sha256sum $pod | trunc 8 }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "streamheal.labels" . | nindent 4 }}
spec:
  template:
    {{- $pod | nindent 4 }}
{{- end }}
{{- end }}
