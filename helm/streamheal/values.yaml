# The service's settings, as in docs/reference/settings.md. Secrets are refused here: use secretEnv.
config:
  kafka:
    bootstrap: ""            # required, unless settingsFile or DataHub's global.kafka has it
    schema_registry_url: ""  # likewise, unless kafka.glue is set
  http:
    host: 0.0.0.0            # or "::"
    port: 9464
  log:
    format: json
  state_dir: /var/lib/streamheal

# The text of a settings file, such as `streamheal plan` writes: --set-file settingsFile=plan.yaml
# `config` overrides it.
settingsFile: ""

# Before an upgrade, a Job tries the new settings with the new image. If it fails, nothing is changed.
checkSettings:
  enabled: true
  deadlineSeconds: 240

# With this off there are only jobs, and config.kafka is not required.
service:
  enabled: true

# A Job that runs `streamheal repair scan`. It needs config.datahub.server.
scan:
  enabled: false
  apply: true  # false only lists the repairs, in the Job's log
  schedule: ""  # makes it a CronJob, whose state folder is on this volume:
  persistence:
    size: 10Gi
    storageClass: ""
    existingClaim: ""

# A CronJob that runs `streamheal report`. It needs config.datahub.server.
report:
  enabled: false
  schedule: "0 6 * * *"
  args: []           # such as [--html, -o, /reports/lineage.html]; without -o the report is the Job's log
  existingClaim: ""  # a PersistentVolumeClaim to mount at /reports

# A CronJob that runs `streamheal plan --diff --exit-code`, and so fails when the settings need a change.
# The change is the Job's log. It needs config.datahub.server.
plan:
  enabled: false
  schedule: "0 6 * * *"
  args: []           # such as [-o, /reports/plan.yaml], for the whole new settings file
  existingClaim: ""  # a PersistentVolumeClaim to mount at /reports

# Variables from Secrets that you manage. A STREAMHEAL_* variable overrides `config`.
secretEnv: {}
#  STREAMHEAL_DATAHUB__TOKEN: {name: datahub-token, key: token}
#  STREAMHEAL_KAFKA__CLIENT__SASL_PASSWORD: {name: kafka-user, key: password}

# Whole Secrets or ConfigMaps of such variables.
envFrom: []
#  - secretRef: {name: streamheal}

# `faust` runs the Faust application, and needs an image built with that extra.
engine: default

image:
  repository: streamheal
  tag: ""     # the chart's appVersion
  digest: ""  # wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
# For every object and pod. Selectors do not use them.
commonLabels: {}

# Replicas beyond the number of input partitions stand by.
replicaCount: 2

# The longest that a pod may take to read the catalog before it is restarted.
startupSeconds: 1800

resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 2Gi}

# A volume for the catalog cache only shortens restarts, and makes the workload a StatefulSet.
persistence:
  enabled: false
  size: 10Gi
  storageClass: ""

serviceAccount:
  create: true
  name: ""
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Empty: spread over nodes and zones where the cluster allows.
topologySpreadConstraints: []
affinity: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
podLabels: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

networkPolicy:
  enabled: false
  # Who may reach the HTTP port. Add Prometheus if it runs in another namespace.
  from:
    - podSelector: {}
  # Empty: no limit. Rules must allow Kafka, the registry and GMS; DNS is added.
  egress: []

# Scales on the lag of the relay and of repair. It takes the place of replicaCount.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 4
  lagThreshold: 50000
  authenticationRef: ""  # the name of a TriggerAuthentication
  triggerMetadata: {}    # such as sasl and tls

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}
  # Where your team reads docs/operations.md. Each alert links to its section.
  runbookUrl: docs/operations.md
  disabled: []  # alert names

# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
