"""Short ways to write URNs, aspects, file items and tables."""

import json
from itertools import count

from streamheal.catalog import Table
from streamheal.catalog.events import event_facets, facts
from streamheal.heal import Healer
from streamheal.settings import HealSettings
from tests.support.aspect_schema import schema

STAMP = {"time": 0, "actor": "urn:li:corpuser:unknown"}
CHART = "urn:li:chart:(looker,sales)"
JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,daily,PROD),load)"

_clock = count(1)


def ds(short, env="PROD"):
    """`snowflake:db.s.t` as a dataset URN."""
    platform, name = short.split(":", 1)
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},{env})"


VIEW = ds("looker:view")


def col(short, path):
    return f"urn:li:schemaField:({short if short.startswith('urn:') else ds(short)},{path})"


def upstream(urn, **extra):
    return {"auditStamp": STAMP, "dataset": urn, "type": "TRANSFORMED", **extra}


def fine(*upstreams, to=None, **extra):
    return {
        "upstreamType": "FIELD_SET",
        "upstreams": list(upstreams),
        "downstreamType": "FIELD",
        "downstreams": [to or col(VIEW, "out")],
        "confidenceScore": 1.0,
        **extra,
    }


def lineage(*urns, columns=()):
    aspect = {"upstreams": [upstream(urn) for urn in urns]}
    return {**aspect, "fineGrainedLineages": [fine(urn) for urn in columns]} if columns else aspect


def healed_lineage(urn, original):
    """`lineage(original)` as streamheal heals it to `urn`."""
    return {"upstreams": [{**upstream(urn), "properties": {"originalUrn": original}}]}


def upstreams_of(aspect):
    return [entry["dataset"] for entry in aspect["upstreams"]]


def chart_info(*urns):
    return {"title": "t", "description": "", "lastModified": {}, "inputs": [{"string": urn} for urn in urns]}


def item(urn, name, aspect, change_type="UPSERT", **system_metadata):
    """A proposal as DataHub's file sink writes it."""
    proposal = {
        "entityType": urn.split(":")[2],
        "entityUrn": urn,
        "changeType": change_type,
        "aspectName": name,
        "aspect": {"json": aspect},
    }
    return {**proposal, "systemMetadata": system_metadata} if system_metadata else proposal


def write_catalog(path, datasets):
    """A metadata file of described datasets. `datasets` is as for `table_of`."""
    items = []
    for urn, columns in _with_columns(datasets):
        items.append(item(urn, "datasetProperties", {}))
        items += [item(urn, "schemaMetadata", schema(*columns))] if columns else []
    path.write_text(json.dumps(items))
    return path


def happen(table, urn, name="datasetProperties", aspect=None, change_type="UPSERT", time=None):
    """Gives the table one changelog event."""
    table.apply(facts(urn, event_facets(change_type, name, aspect), "changelog", time or next(_clock)))


def table_of(datasets, **options):
    """A complete table from short names or URNs, or from a mapping of them to their columns."""
    table = Table(**{"assume_complete": True, **options})
    for urn, columns in _with_columns(datasets):
        happen(table, urn)
        if columns:
            happen(table, urn, "schemaMetadata", schema(*columns))
    return table


def healer_of(datasets, **settings):
    table = datasets if isinstance(datasets, Table) else table_of(datasets)
    return Healer(table, HealSettings.model_validate({"stamp_match_type": True, **settings}))


def _with_columns(datasets):
    pairs = datasets.items() if isinstance(datasets, dict) else ((name, ()) for name in datasets)
    return [(name if name.startswith("urn:") else ds(name), columns) for name, columns in pairs]
