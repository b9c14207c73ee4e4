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
        {{- merge (include "streamheal.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "streamheal.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "streamheal.serviceAccountName" . }}
      automountServiceAccountToken: false
      # A Service named streamheal would otherwise set STREAMHEAL_* variables.
      enableServiceLinks: false
      # The drain, then the last commit and leaving the groups.
      terminationGracePeriodSeconds: {{ dig "kafka" "drain_seconds" 20 .Values.config | ceil | int | add 25 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" }}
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
          {{- with .Values.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          {{- /* Faust is only the relay's engine, and a cut-over or a roll-back turns the relay off. */}}
          {{- $faust := and (eq .Values.engine "faust") (dig "relay" "enabled" true .Values.config) }}
          args: [{{ ternary "faust" "run" $faust }}, --config, /etc/streamheal/config.yaml]
          {{- if or .Values.secretEnv .Values.extraEnv }}
          env:
            {{- range $name, $reference := .Values.secretEnv }}
            - name: {{ $name | quote }}
              valueFrom:
                secretKeyRef:
                  {{- toYaml $reference | nindent 18 }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - name: http
              containerPort: {{ .Values.config.http.port }}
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
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/streamheal, readOnly: true}
            - {name: state, mountPath: {{ .Values.config.state_dir | quote }}}
            - {name: tmp, mountPath: /tmp}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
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
