{{- if include "streamheal.hasService" . }}
{{- $config := include "streamheal.config" . | fromYaml }}
{{- $kind := include "streamheal.kind" . }}
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  {{- include "streamheal.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  {{- if eq $kind "StatefulSet" }}
  serviceName: {{ include "streamheal.fullname" . }}-pods
  podManagementPolicy: Parallel
  {{- else }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- end }}
  selector:
    matchLabels:
      {{- include "streamheal.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "streamheal.ownLabels" . | fromYaml) .Values.podLabels (.Values.commonLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "streamheal.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "streamheal.serviceAccountName" . }}
      {{- include "streamheal.pod" . | nindent 6 }}
      # The drain, then the last commit and leaving the groups.
      terminationGracePeriodSeconds: {{ dig "kafka" "drain_seconds" 20 $config | ceil | int | add 25 }}
      {{- range $field := list "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "streamheal.selectorLabels" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: streamheal
          {{- include "streamheal.container" . | nindent 10 }}
          {{- /* Faust is only the relay's engine, and a cut-over or a roll-back turns the relay off. */}}
          {{- $faust := and (eq .Values.engine "faust") (dig "relay" "enabled" true $config) }}
          args: [{{ ternary "faust" "run" $faust }}, --config, /etc/streamheal/config.yaml]
          ports:
            - name: http
              containerPort: {{ $config.http.port }}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: {{ div (add .Values.startupSeconds 4) 5 }}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          # The loops' heartbeats. Neither an idle topic nor a broker outage fails it.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          volumeMounts:
            {{- include "streamheal.mounts" . | nindent 12 }}
      volumes:
        - name: config
          configMap:
            name: {{ include "streamheal.fullname" . }}
        - {name: tmp, emptyDir: {}}
        {{- if not .Values.persistence.enabled }}
        - {name: state, emptyDir: {}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  {{- if .Values.persistence.enabled }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size | quote }}
  {{- end }}
{{- end }}
