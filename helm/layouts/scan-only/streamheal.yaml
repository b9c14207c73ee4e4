# Scan only: a CronJob heals stored lineage through GMS's API. It needs no Kafka, and no change to DataHub.
# The volume holds the only record of what was rewritten, so back it up: see docs/how-to/scan.md.
# The address is that of a DataHub release named `datahub`.
config:
  datahub:
    server: http://datahub-datahub-gms:8080

service:
  enabled: false

scan:
  enabled: true
  schedule: "0 * * * *"
