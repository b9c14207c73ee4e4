pipeline_name: finance-lineage
source:
  type: datahub-lineage-file
  config:
    file: lineage.yaml
    preserve_upstream: false
