"""Rewrites what is derived from the code. Run it after changing a setting or a metric.

    python scripts/generate.py

It writes the `config` part of the chart's values.schema.json, the table in docs/reference/metrics.md,
and the schemas of the topics that streamheal writes.
"""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from prometheus_client.metrics import MetricWrapperBase

from streamheal.catalog.records import CatalogRecord
from streamheal.formats import Origin
from streamheal.ledger.audit import Audit
from streamheal.ledger.records import LedgerRecord
from streamheal.metrics import Metrics
from streamheal.openlineage.runs import RunsRecord
from streamheal.settings import Settings

ROOT = Path(__file__).parent.parent
VALUES_SCHEMA = ROOT / "helm/streamheal/values.schema.json"
METRICS_PAGE = ROOT / "docs/reference/metrics.md"

_NOT_FOR_HELM = {"$defs", "default", "description", "format", "title", "writeOnly"}


def values_schema() -> str:
    settings = Settings.model_json_schema()
    config = _inlined(settings, settings["$defs"])
    # The probes and the Services reach the pod by its own address, on a port that is known beforehand.
    http = config["properties"]["http"]["properties"]
    http["host"] = {"enum": ["0.0.0.0", "::"]}
    http["port"]["minimum"] = 1
    config["properties"]["state_dir"]["pattern"] = "^/."
    schema = json.loads(VALUES_SCHEMA.read_text())
    schema["properties"]["config"] = config
    return json.dumps(schema, indent=2) + "\n"


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(each, definitions) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {
        # A setting may itself be called `format`.
        key: dict(zip(value, _inlined(list(value.values()), definitions), strict=True))
        if key == "properties"
        else _inlined(value, definitions)
        for key, value in schema.items()
        if key not in _NOT_FOR_HELM
    }


def declared_metrics() -> dict[str, tuple[str, tuple[str, ...], str]]:
    """The type, the labels and the meaning of each metric, by the name of its series."""
    declared = {}
    for metric in vars(Metrics()).values():
        if isinstance(metric, MetricWrapperBase):
            (family,) = metric.describe()
            name = family.name + ("_total" if family.type == "counter" else "")
            declared[name] = family.type, metric._labelnames, family.documentation
    return declared


def metrics_page() -> str:
    rows = "".join(
        f"| `{name}` | {kind} | {', '.join(f'`{label}`' for label in labels)} | {meaning} |\n"
        for name, (kind, labels, meaning) in declared_metrics().items()
    )
    table = r"(\| Metric \| Type .*\n.*\n)(\|.*\n)*"
    page, found = re.subn(table, lambda match: match[1] + rows, METRICS_PAGE.read_text())
    if found != 1:
        raise SystemExit(f"{METRICS_PAGE} must have one table that starts with | Metric | Type |")
    return page


def topic_schema(name: str, records: Any) -> str:
    head = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A record of the {name} topic",
    }
    return json.dumps({**head, **msgspec.json.schema(records)}, indent=2) + "\n"


TOPICS = {
    "catalog": (1, CatalogRecord | Origin),
    "ledger": (3, LedgerRecord | Origin),
    "audit": (1, Audit),
    "openlineage-runs": (1, RunsRecord | Origin),
}
"""The newest format version of each. The schemas of older versions stay as they were."""
GENERATED = {
    VALUES_SCHEMA: values_schema,
    METRICS_PAGE: metrics_page,
    **{
        ROOT / f"schemas/{name}.v{v}.json": partial(topic_schema, name, kind)
        for name, (v, kind) in TOPICS.items()
    },
}

if __name__ == "__main__":
    for path, content in GENERATED.items():
        path.write_text(content())
