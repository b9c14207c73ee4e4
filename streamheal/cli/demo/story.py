"""What the demo's warehouse holds, and what its BI tool says about it."""

from datahub.emitter.mce_builder import make_dataset_urn, make_schema_field_urn
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata import schema_classes as model
from datahub.specific.dataset import DatasetPatchBuilder

from streamheal.cli.demo.embedded import AnyProposal

WAREHOUSE = {
    "SALES.PUBLIC.ORDERS": ["ORDER_ID", "AMOUNT"],
    "sales.public.customers": ["customer_id"],
    "Sales.Public.Returns": ["id"],
    "SALES.PUBLIC.RETURNS": ["ID"],
}


def _snowflake(name: str) -> str:
    return make_dataset_urn("snowflake", name)


def _upstream(urn: str) -> model.UpstreamClass:
    return model.UpstreamClass(urn, model.DatasetLineageTypeClass.TRANSFORMED)


def schemas() -> list[MetadataChangeProposalWrapper]:
    """What DataHub took when it ingested the warehouse."""
    text = model.SchemaFieldDataTypeClass(model.StringTypeClass())
    writes = []
    for name, columns in WAREHOUSE.items():
        fields = [model.SchemaFieldClass(column, text, "TEXT") for column in columns]
        schema = model.SchemaMetadataClass(
            name, "urn:li:dataPlatform:snowflake", 0, "", model.OtherSchemaClass(""), fields
        )
        writes.append(MetadataChangeProposalWrapper(entityUrn=_snowflake(name), aspect=schema))
    return writes


def proposals() -> dict[str, AnyProposal]:
    """Each under the title that the demo prints."""
    tables = {
        "A miscased table": _snowflake("sales.public.orders"),
        "A table spelled right": _snowflake("sales.public.customers"),
        "A table that DataHub lacks": _snowflake("sales.public.refunds"),
        "Two tables fit, so neither is chosen": _snowflake("sales.public.returns"),
        "A platform that is out of scope": make_dataset_urn("mysql", "Shop.Carts"),
    }
    views = (make_dataset_urn("looker", f"view_{number}") for number in range(len(tables) + 2))
    story: dict[str, AnyProposal] = {
        title: MetadataChangeProposalWrapper(
            entityUrn=next(views), aspect=model.UpstreamLineageClass([_upstream(urn)])
        )
        for title, urn in tables.items()
    }
    view = next(views)
    column = model.FineGrainedLineageClass(
        "FIELD_SET",
        "FIELD",
        upstreams=[make_schema_field_urn(_snowflake("sales.public.orders"), "amount")],
        downstreams=[make_schema_field_urn(view, "revenue")],
    )
    story["A miscased column"] = MetadataChangeProposalWrapper(
        entityUrn=view, aspect=model.UpstreamLineageClass([], [column])
    )
    patch = DatasetPatchBuilder(next(views)).add_upstream_lineage(
        _upstream(_snowflake("sales.public.orders"))
    )
    story["A patch, which is skipped by default"] = patch.build()[0]
    return story
