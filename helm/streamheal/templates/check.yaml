{{- /* Runs before an upgrade changes anything, so the new settings need a ConfigMap of their own. */}}
{{- if dig "enabled" true (.Values.checkSettings | default dict) }}
{{- $name := printf "%s-check" (include "streamheal.fullname" .) }}
{{- $account := include "streamheal.serviceAccountName" . }}
{{- /* The account may not exist until this very upgrade has made it. */}}
{{- if and .Values.serviceAccount.create (not (lookup "v1" "ServiceAccount" .Release.Namespace $account)) }}
{{- $account = "default" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "streamheal.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  config.yaml: |
    {{- include "streamheal.config" . | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "streamheal.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-weight: "0"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  activeDeadlineSeconds: {{ dig "deadlineSeconds" 240 (.Values.checkSettings | default dict) }}
  template:
    {{- /* It needs no network, and a mesh's proxy would keep it from ending. */}}
    {{- $noMesh := dict "sidecar.istio.io/inject" "false" "linkerd.io/inject" "disabled" }}
    {{- $job := dict "component" "check" "args" (list "check" "--settings-only") "restartPolicy" "Never" }}
    {{- $job = merge $job (dict "configMap" $name "serviceAccount" $account "annotations" $noMesh) }}
    {{- $_ := set $job "root" . }}
    {{- if not .Release.IsUpgrade }}
    {{- include "streamheal.tolerateMissingSecrets" $job }}
    {{- end }}
    {{- include "streamheal.jobPod" $job | nindent 4 }}
{{- end }}

{{/*
Argo CD cannot tell an upgrade from an install, so it runs the check before the first sync too, when the Secrets and
ConfigMaps that the pods need may not exist yet. This changes the job's arguments so that its pod starts without them.
Each is also mounted under /needs, where a missing one is an empty folder, and the check is then left out.
*/}}
{{- define "streamheal.tolerateMissingSecrets" }}
{{- $values := deepCopy .root.Values }}
{{- $references := dict "secret" (values ($values.secretEnv | default dict)) "configMap" list }}
{{- $fields := dict "secret" (list "secretRef" "secretKeyRef" "secret") "configMap" (list "configMapRef" "configMapKeyRef" "configMap") }}
{{- range $user := concat ($values.envFrom | default list) ($values.extraEnv | default list) ($values.extraVolumes | default list) }}
{{- range $kind, $names := $fields }}
{{- range $names }}
{{- with get ($user.valueFrom | default $user) . }}
{{- $_ := set $references $kind (append (get $references $kind) .) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- $needs := dict }}
{{- range $kind, $ofKind := $references }}
{{- range $ofKind }}
{{- if not .optional }}
{{- $_ := set . "optional" true }}
{{- $name := .name | default .secretName }}
{{- $source := dict (eq $kind "secret" | ternary "secretName" "name") $name "optional" true }}
{{- $_ := set $needs (printf "/needs/%s/%s" $kind $name) (dict $kind $source) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $path, $volume := $needs }}
{{- $name := printf "needs-%s" (sha256sum $path | trunc 8) }}
{{- $_ := set $values "extraVolumes" (append ($values.extraVolumes | default list) (set $volume "name" $name)) }}
{{- $_ := set $values "extraVolumeMounts" (append ($values.extraVolumeMounts | default list) (dict "name" $name "mountPath" $path "readOnly" true)) }}
{{- end }}
{{- if $needs }}
{{- $script := `for each in /needs/*/*; do [ -n "$(ls "$each")" ] || { echo "${each##*/} does not exist yet, so the settings are not checked"; exit 0; }; done; exec streamheal "$@"` }}
{{- $_ := set . "command" (list "sh" "-c" $script "sh") }}
{{- $_ := set . "root" (merge (dict "Values" $values) (omit .root "Values")) }}
{{- end }}
{{- end }}
