apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "streamheal.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "streamheal.config" . | nindent 4 }}
