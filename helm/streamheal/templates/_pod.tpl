{{/* What the service's pods share with those of the jobs. */}}
{{- define "streamheal.pod" -}}
automountServiceAccountToken: false
# A Service named streamheal would otherwise set STREAMHEAL_* variables.
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "streamheal.container" -}}
{{- with .Values.image -}}
image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- if or .Values.secretEnv .Values.extraEnv }}
env:
  {{- range $name, $reference := .Values.secretEnv }}
  - name: {{ $name | quote }}
    valueFrom:
      secretKeyRef:
        {{- toYaml $reference | nindent 8 }}
  {{- end }}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
{{- with .Values.envFrom }}
envFrom:
  {{- toYaml . | nindent 2 }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{- define "streamheal.mounts" -}}
- {name: config, mountPath: /etc/streamheal, readOnly: true}
- {name: state, mountPath: {{ .Values.config.state_dir | quote }}}
- {name: tmp, mountPath: /tmp}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Not the service's selector labels, or its Services and its disruption budget would count these pods. */}}
{{- define "streamheal.jobSelectorLabels" -}}
app.kubernetes.io/name: {{ printf "%s-job" (include "streamheal.name" . | trunc 59) | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/*
The pod of a job. It takes `root`, `component`, `args` and `restartPolicy`, and may take `configMap`,
`serviceAccount`, `annotations`, a `command` in place of the image's, a `stateClaim` for the state folder,
and a `claim` to mount at /reports.
*/}}
{{- define "streamheal.jobPod" -}}
{{- $root := .root }}
{{- $values := $root.Values }}
{{- $labels := set (include "streamheal.jobSelectorLabels" $root | fromYaml) "app.kubernetes.io/component" .component -}}
metadata:
  labels:
    {{- merge $labels $values.podLabels (include "streamheal.labels" $root | fromYaml) | toYaml | nindent 4 }}
  annotations:
    {{- $checksum := dict "checksum/config" (include "streamheal.config" $root | sha256sum) }}
    {{- merge $checksum (.annotations | default dict) $values.podAnnotations | toYaml | nindent 4 }}
spec:
  restartPolicy: {{ .restartPolicy }}
  serviceAccountName: {{ .serviceAccount | default (include "streamheal.serviceAccountName" $root) }}
  {{- include "streamheal.pod" $root | nindent 2 }}
  {{- /* Rules about other pods are for the replicas, and could leave a job without a node. */}}
  {{- with get ($values.affinity | default dict) "nodeAffinity" }}
  affinity:
    nodeAffinity:
      {{- toYaml . | nindent 6 }}
  {{- end }}
  containers:
    - name: streamheal
      {{- include "streamheal.container" $root | nindent 6 }}
      {{- with .command }}
      command: {{ toJson . }}
      {{- end }}
      args: {{ concat .args (list "--config" "/etc/streamheal/config.yaml") | toJson }}
      volumeMounts:
        {{- include "streamheal.mounts" $root | nindent 8 }}
        {{- if .claim }}
        - {name: reports, mountPath: /reports}
        {{- end }}
  volumes:
    - name: config
      configMap:
        name: {{ .configMap | default (include "streamheal.fullname" $root) }}
    - {name: tmp, emptyDir: {}}
    {{- with .stateClaim }}
    - {name: state, persistentVolumeClaim: {claimName: {{ quote . }}}}
    {{- else }}
    - {name: state, emptyDir: {}}
    {{- end }}
    {{- with .claim }}
    - {name: reports, persistentVolumeClaim: {claimName: {{ quote . }}}}
    {{- end }}
    {{- with $values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
