# The sink for each ingestion recipe whose lineage is to be healed.
sink:
  type: datahub-kafka
  config:
    connection:
      bootstrap: prerequisites-kafka:9092
      schema_registry_url: http://streamheal-registry:9464/schema-registry/api/
    topic_routes:
      MetadataChangeProposal: MetadataChangeProposal_Raw_v1
      MetadataChangeEvent: MetadataChangeEvent_v4
