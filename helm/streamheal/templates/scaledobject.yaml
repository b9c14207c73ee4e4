{{- if and .Values.keda.enabled (include "streamheal.hasService" .) }}
{{- $config := include "streamheal.config" . | fromYaml }}
{{- $group := dig "kafka" "group" "streamheal" $config }}
{{- $topics := dict }}
{{- if dig "relay" "enabled" true $config }}
{{- $_ := set $topics $group (dig "topics" "input" "MetadataChangeProposal_v1" $config) }}
{{- end }}
{{- if dig "repair" "enabled" false $config }}
{{- $_ := set $topics (printf "%s-repair" $group) (dig "topics" "changelog" "MetadataChangeLog_Versioned_v1" $config) }}
{{- end }}
{{- /* With both off, as before a cut-over, the only loop is the one that fills the catalog topic. */}}
{{- if not $topics }}
{{- $_ := set $topics (printf "%s-catalog" $group) (dig "topics" "changelog" "MetadataChangeLog_Versioned_v1" $config) }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "streamheal.metadata" . | nindent 2 }}
spec:
  scaleTargetRef:
    kind: {{ include "streamheal.kind" . }}
    name: {{ include "streamheal.fullname" . }}
  minReplicaCount: {{ .Values.keda.minReplicas }}
  maxReplicaCount: {{ .Values.keda.maxReplicas }}
  triggers:
    {{- range $group, $topic := $topics }}
    {{- $lag := $.Values.keda.lagThreshold | int | toString }}
    {{- $own := dict "bootstrapServers" $config.kafka.bootstrap "consumerGroup" $group "topic" $topic "lagThreshold" $lag "offsetResetPolicy" "earliest" }}
    - type: kafka
      metadata:
        {{- mergeOverwrite $own $.Values.keda.triggerMetadata | toYaml | nindent 8 }}
      {{- with $.Values.keda.authenticationRef }}
      authenticationRef:
        name: {{ . | quote }}
      {{- end }}
    {{- end }}
{{- end }}
