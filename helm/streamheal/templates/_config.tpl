{{/* The service's settings: `config` over `settingsFile` over DataHub's `global.kafka`. */}}
{{- define "streamheal.config" -}}
{{- $config := include "streamheal.withFile" . | fromYaml }}
{{- $hasService := include "streamheal.hasService" . }}
{{- if and $hasService (not $config.kafka.bootstrap) }}
{{- $config = mergeOverwrite (include "streamheal.fromGlobal" . | fromYaml) $config }}
{{- end }}
{{- if $hasService }}
{{- $_ := required "config.kafka.bootstrap is required" $config.kafka.bootstrap }}
{{- end }}
{{- if and $hasService (not $config.kafka.glue) }}
{{- $_ := required "config.kafka.schema_registry_url is required, or config.kafka.glue" $config.kafka.schema_registry_url }}
{{- end }}
{{- with regexFind `(?i)"([\w.]*[._])?(password|passphrase|token|secret|key[._]pem|(jaas|oauthbearer)[._]config)":[^n]` (toJson $config) }}
{{- fail (printf "config holds the secret %s, which would land in a ConfigMap: give it in secretEnv" (regexFind `"[^"]+"` .)) }}
{{- end }}
{{- with regexFind `"(schema_registry_url|server)":"\w+://[^/"]*@` (toJson $config) }}
{{- fail (printf "config holds credentials in the URL %s: give them in secretEnv" (regexFind `"[^"]+"` .)) }}
{{- end }}
{{- if and (eq .Values.engine "faust") (eq (dig "kafka" "delivery" "" $config) "exactly_once") }}
{{- fail "engine: faust cannot honour config.kafka.delivery: exactly_once" }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{- define "streamheal.withFile" -}}
{{- $file := .Values.settingsFile | default "{}" | fromYaml }}
{{- if hasKey $file "Error" }}
{{- /* Not the parser's own words, which may quote a secret. */}}
{{- fail "settingsFile must be the text of a YAML settings file: give it with --set-file, not --set" }}
{{- end }}
{{- $config := deepCopy .Values.config }}
{{- range $name, $value := $config.heal }}
{{- $theirs := get ($file.heal | default dict) $name }}
{{- if and (kindIs "slice" $value) $theirs (not (deepEqual $value $theirs)) }}
{{- fail (printf "config.heal.%s would replace the list in settingsFile: keep it in one of them" $name) }}
{{- end }}
{{- end }}
{{- range list "bootstrap" "schema_registry_url" }}
{{- if not (get $config.kafka .) }}
{{- $_ := unset $config.kafka . }}
{{- end }}
{{- end }}
{{- mergeOverwrite $file $config | toYaml }}
{{- end }}

{{- define "streamheal.fromGlobal" -}}
{{- $global := .Values.global | default dict }}
{{- $registry := dig "kafka" "schemaregistry" dict $global }}
{{- $basePath := ternary (dig "basePath" "gms" "" $global | default "") "" (dig "basePath" "enabled" false $global) | trimSuffix "/" }}
{{- $builtIn := printf "http://%s-datahub-gms:%v%s/schema-registry/api/" .Release.Name (dig "datahub" "gms" "port" 8080 $global) $basePath }}
{{- $type := $registry.type | default "" }}
kafka:
  bootstrap: {{ dig "kafka" "bootstrap" "server" "" $global | quote }}
  {{- if eq $type "AWS_GLUE" }}
  glue: {{ pick ($registry.glue | default dict) "region" "registry" | toJson }}
  {{- else }}
  schema_registry_url: {{ eq $type "INTERNAL" | ternary $builtIn ($registry.url | default "") | quote }}
  {{- end }}
{{- with dig "kafka" "topics" dict $global }}
topics:
  input: {{ .metadata_change_proposal_topic_name | default "MetadataChangeProposal_v1" | quote }}
  failed: {{ .failed_metadata_change_proposal_topic_name | default "FailedMetadataChangeProposal_v1" | quote }}
  changelog: {{ .metadata_change_log_versioned_topic_name | default "MetadataChangeLog_Versioned_v1" | quote }}
{{- end }}
{{- end }}
