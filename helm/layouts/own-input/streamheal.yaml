# Own input topic: heals what chosen Kafka sinks send (see recipe.yaml), and writes to DataHub's own topic.
# Create the input topic first, with the max.message.bytes of MetadataChangeProposal_v1.
# The addresses are those of a DataHub release named `datahub`, with its prerequisites chart.
config:
  kafka:
    bootstrap: prerequisites-kafka:9092
    schema_registry_url: http://datahub-datahub-gms:8080/schema-registry/api/
  datahub:
    server: http://datahub-datahub-gms:8080
  topics:
    input: MetadataChangeProposal_Raw_v1
    output: MetadataChangeProposal_v1
  http:
    registry_passthrough: true
