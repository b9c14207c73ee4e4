# Loads estate.json into DataHub: `datahub ingest -c examples/estate.recipe.yaml`, from the repository's root.
source:
  type: file
  config:
    path: examples/estate.json
sink:
  type: datahub-rest
  config:
    server: ${DATAHUB_GMS_URL}
    token: ${DATAHUB_GMS_TOKEN}
flags:
  # The file holds the output of five pipelines. By default, this run would erase their names,
  # which the plan's rewrites and `undo --pipeline` select by.
  set_system_metadata_pipeline_name: false
