"""Writes the made-up metadata files in this folder with DataHub's own classes: `python examples/make.py`."""

import json
import sys
from pathlib import Path

from datahub.emitter.mce_builder import make_dataset_urn, make_schema_field_urn
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata import schema_classes as model
from datahub.specific.dataset import DatasetPatchBuilder

# A dataset is written as `platform:name`, with `@ENV` unless it is in PROD. Its columns stand beside it.
WAREHOUSE = {
    "snowflake:shop.sales.orders": "order_id customer_id amount ordered_at",
    "snowflake:shop.sales.customers": "customer_id country signed_up_at",
    "snowflake:shop.sales.refunds": "",
    "snowflake:shop.sales.forecast@DEV": "",
    "snowflake:shop.sales.orders_2023": "",
    "snowflake:eu.shop.finance.invoices": "",
    "mssql:Erp.dbo.Suppliers": "SupplierId Name",
    "mysql:store.Carts": "",
    "mysql:store.CARTS": "",
    "bigquery:web.analytics.sessions": "",
    "iceberg:lake.clicks": "",
    "s3:shop-lake/events": "",
}
SOFT_DELETED = ["snowflake:shop.sales.orders_2023"]

LOOKER = {
    "orders": {
        "snowflake:SHOP.SALES.ORDERS": "ORDER_ID CUSTOMER_ID AMOUNT",
        "snowflake:shop.sales.refunds": "",
    },
    "customers": {"snowflake:shop.sales.customers": "customer_id COUNTRY signed_up_at"},
    "revenue": {
        "snowflake:shop.sales.orders": "order_id customer_id amount order_at",
        "snowflake:shop.finance.invoices": "",
    },
    "forecast": {"snowflake:shop.sales.forecast": "", "snowflake:shop.sales.orders": "amount ordered_at"},
}
TABLEAU = {
    "purchasing": ["mssql:erp.dbo.suppliers", "snowflake:shop.finance.invoices"],
    "suppliers": ["mssql:[Erp].[dbo].[Suppliers]", "mssql:Erp.dbo.Suppliers"],
    "sales": ["snowflake:SHOP.SALES.ORDERS", "snowflake:shop.sales.orders_2023", "looker:shop.view.orders"],
    "traffic": ["bigquery:web.analytics.sessions", "looker:shop.view.customers"],
}
AIRFLOW = {
    "load_events": ["s3:shop-lake/events/dt=2025-03-01", "s3:shop-lake/events/dt=2025-03-02"],
    "sessionize": ["hive:lake.clicks", "s3:shop-lake/events", "bigquery:web.analytics.sessions"],
    "sync_carts": ["mysql:store.carts", "snowflake:shop.sales.customers"],
}
DBT = {"daily_sales": ["snowflake:shop.sales.orders", "snowflake:SHOP.SALES.REFUNDS"]}


def urn(short):
    name, _, env = short.partition("@")
    return make_dataset_urn(*name.split(":"), env or "PROD")


def proposal(entity, aspect, pipeline=None):
    written = model.SystemMetadataClass(pipelineName=pipeline) if pipeline else None
    return MetadataChangeProposalWrapper(entityUrn=entity, aspect=aspect, systemMetadata=written)


def warehouse():
    text = model.SchemaFieldDataTypeClass(model.StringTypeClass())
    for short, columns in WAREHOUSE.items():
        yield proposal(urn(short), model.DatasetPropertiesClass())
        if fields := [model.SchemaFieldClass(name, text, "text") for name in columns.split()]:
            platform = f"urn:li:dataPlatform:{short.split(':')[0]}"
            schema = model.SchemaMetadataClass(short, platform, 0, "", model.OtherSchemaClass(""), fields)
            yield proposal(urn(short), schema)
    for short in SOFT_DELETED:
        yield proposal(urn(short), model.StatusClass(removed=True))


def bi():
    for name, tables in LOOKER.items():
        view = urn(f"looker:shop.view.{name}")
        columns = [
            model.FineGrainedLineageClass(
                "FIELD_SET",
                "FIELD",
                [make_schema_field_urn(urn(table), column)],
                [make_schema_field_urn(view, column.lower())],
            )
            for table, columns in tables.items()
            for column in columns.split()
        ]
        upstreams = [model.UpstreamClass(urn(table), "VIEW") for table in tables]
        yield proposal(view, model.DatasetPropertiesClass(name=name), "looker-prod")
        yield proposal(view, model.UpstreamLineageClass(upstreams, columns), "looker-prod")
    for name, tables in TABLEAU.items():
        chart = model.ChartInfoClass(name, "", model.ChangeAuditStampsClass(), inputs=list(map(urn, tables)))
        yield proposal(f"urn:li:chart:(tableau,{name})", chart, "tableau-cloud")
    for name, tables in AIRFLOW.items():
        job = f"urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,PROD),{name})"
        yield proposal(job, model.DataJobInputOutputClass(list(map(urn, tables)), []), "airflow")
    for name, tables in DBT.items():
        patch = DatasetPatchBuilder(urn(f"dbt:{name}"), model.SystemMetadataClass(pipelineName="dbt-cloud"))
        for table in tables:
            patch.add_upstream_lineage(model.UpstreamClass(urn(table), "TRANSFORMED"))
        yield from patch.build()


def as_item(made):
    """What DataHub's file sink writes."""
    if isinstance(made, MetadataChangeProposalWrapper):
        return made.to_obj(simplified_structure=True)
    return {**made.to_obj(), "aspect": {"json": json.loads(made.aspect.value)}}


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent)
    for make in (warehouse, bi):
        lines = ",\n".join(json.dumps(as_item(each), separators=(",", ":")) for each in make())
        (folder / f"{make.__name__}.json").write_text(f"[\n{lines}\n]\n")
