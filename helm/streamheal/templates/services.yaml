{{- if include "streamheal.hasService" . }}
{{- $suffixes := dict "http" "" }}
{{- if include "streamheal.config" . | fromYaml | dig "http" "registry_passthrough" false }}
{{- $_ := set $suffixes "registry" "-registry" }}
{{- end }}
{{- if eq (include "streamheal.kind" .) "StatefulSet" }}
{{- $_ := set $suffixes "pods" "-pods" }}
{{- end }}
{{- range $component, $suffix := $suffixes }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "streamheal.fullname" $ }}{{ $suffix }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- set (include "streamheal.labels" $ | fromYaml) "app.kubernetes.io/component" $component | toYaml | nindent 4 }}
spec:
  {{- if eq $component "registry" }}
  # DataHub needs the pass-through while the pods are still reading the catalog.
  publishNotReadyAddresses: true
  {{- else if eq $component "pods" }}
  clusterIP: None
  {{- end }}
  selector:
    {{- include "streamheal.selectorLabels" $ | nindent 4 }}
  ports:
    - name: http
      port: {{ $.Values.config.http.port }}
      targetPort: http
{{- end }}
{{- end }}
