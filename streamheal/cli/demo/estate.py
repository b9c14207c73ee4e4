"""The metadata of a made-up bicycle hire company, three of whose recipes get names wrong."""

from collections.abc import Iterator

from datahub.emitter.mce_builder import make_dataset_urn, make_schema_field_urn
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata import schema_classes as model

_RAW = {"trips": "id station_id rider_id fare", "stations": "id city docks", "riders": "id plan"}
_MARTS = {
    "revenue": ("trips", "fare"),
    "station_load": ("stations", "docks"),
    "plans": ("riders", "plan"),
}
"""Each with the table and the column that it is made from."""


def _write(pipeline: str, entity: str, aspect: model._Aspect) -> MetadataChangeProposalWrapper:
    written = model.SystemMetadataClass(pipelineName=pipeline)
    return MetadataChangeProposalWrapper(entityUrn=entity, aspect=aspect, systemMetadata=written)


def _describe(
    pipeline: str, platform: str, name: str, columns: str
) -> Iterator[MetadataChangeProposalWrapper]:
    text = model.SchemaFieldDataTypeClass(model.StringTypeClass())
    fields = [model.SchemaFieldClass(column, text, "text") for column in columns.split()]
    schema = model.SchemaMetadataClass(
        name, f"urn:li:dataPlatform:{platform}", 0, "", model.OtherSchemaClass(""), fields
    )
    yield _write(pipeline, make_dataset_urn(platform, name), model.DatasetPropertiesClass())
    yield _write(pipeline, make_dataset_urn(platform, name), schema)


def _lineage(pipeline: str, source: str, target: str, column: str) -> MetadataChangeProposalWrapper:
    up, down = ([make_schema_field_urn(urn, column)] for urn in (source, target))
    columns = [model.FineGrainedLineageClass("FIELD_SET", "FIELD", up, down)]
    return _write(
        pipeline, target, model.UpstreamLineageClass([model.UpstreamClass(source, "COPY")], columns)
    )


def writes() -> Iterator[MetadataChangeProposalWrapper]:
    """What its five pipelines send to DataHub."""
    for table, columns in _RAW.items():
        yield from _describe("postgres", "postgres", f"app.public.{table}", columns)
        yield from _describe("snowflake", "snowflake", f"eu.bikes.raw.{table}", columns)
    for mart, (_, column) in _MARTS.items():
        yield from _describe("snowflake", "snowflake", f"eu.bikes.mart.{mart}", column)
    yield from _airflow()
    yield from _dbt()
    yield from _tableau()


def _airflow() -> Iterator[MetadataChangeProposalWrapper]:
    """It leaves the platform instance out, and makes a stub of each outlet."""
    for table in _RAW:
        job = f"urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,PROD),load_{table})"
        inlets = [make_dataset_urn("postgres", f"app.public.{table}")]
        if table == "trips":  # never ingested, and not the table of the same name in `public`
            inlets.append(make_dataset_urn("postgres", "app.legacy.trips"))
        outlet = make_dataset_urn("snowflake", f"bikes.raw.{table}")
        yield _write("airflow", outlet, model.StatusClass(removed=False))
        yield _write("airflow", job, model.DataJobInputOutputClass(inlets, [outlet]))


def _dbt() -> Iterator[MetadataChangeProposalWrapper]:
    """It has no platform instance either, and writes each model's lineage on a stub."""
    for mart, (table, column) in _MARTS.items():
        yield from _describe("dbt", "dbt", f"bikes.mart.{mart}", column)
        node = make_dataset_urn("dbt", f"bikes.mart.{mart}")
        for write in (
            _lineage("dbt", make_dataset_urn("snowflake", f"bikes.raw.{table}"), node, column),
            _lineage("dbt", node, make_dataset_urn("snowflake", f"bikes.mart.{mart}"), column),
        ):
            assert write.systemMetadata
            write.systemMetadata.runId = "dbt-2025_03_01-02_00_00"
            yield write


def _tableau() -> Iterator[MetadataChangeProposalWrapper]:
    """It has Snowflake's account for the platform instance, and its names are in upper case."""
    stamps, charts = model.ChangeAuditStampsClass(), [f"urn:li:chart:(tableau,{mart})" for mart in _MARTS]
    for mart, chart in zip(_MARTS, charts, strict=True):
        table = make_dataset_urn("snowflake", f"xy12345.BIKES.MART.{mart.upper()}")
        yield _write("tableau", chart, model.ChartInfoClass(mart, "", stamps, inputs=[table]))
        field = model.InputFieldClass(make_schema_field_urn(table, _MARTS[mart][1]))
        yield _write("tableau", chart, model.InputFieldsClass([field]))
    board = model.DashboardInfoClass("Operations", "", stamps, charts=charts)
    yield _write("tableau", "urn:li:dashboard:(tableau,operations)", board)
