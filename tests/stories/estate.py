"""The names, edges and settings that stories are made of, and the aspects that hold those edges."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

LINEAGE, JOB_IO, CHART_INFO = "upstreamLineage", "dataJobInputOutput", "chartInfo"
DBT = "dbt"
"""The one pipeline that the limited rule applies to."""

# Each table has these names, as (platform, name, environment).
SPELLINGS = {
    "real": ("snowflake", "db.{s}.t{table}", "PROD"),
    "upper": ("snowflake", "DB.{S}.T{table}", "PROD"),
    "short": ("snowflake", "{s}.t{table}", "PROD"),
    "dev": ("snowflake", "db.{s}.t{table}", "DEV"),
    "dev_short": ("snowflake", "{s}.t{table}", "DEV"),
    "moved": ("databricks", "db.{s}.t{table}", "PROD"),
    "instance": ("snowflake", "eu.db.{s}.t{table}", "PROD"),
}
IN_NEW_SCHEMA = 9
"""The one table that is in the schema `n`. All others are in `s`."""
_MOVES = {"moved": {"to_platform": "databricks"}, "instance": {"add_prefix": "eu."}}
_STAMP = {"time": 0, "actor": "urn:li:corpuser:unknown"}
_COLUMN_TYPES = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD"}
_FIELD = "urn:li:schemaField:("
_PARTS = {}


@cache
def dataset(table, spelling="real"):
    platform, name, env = SPELLINGS[spelling]
    schema = "n" if table == IN_NEW_SCHEMA else "s"
    name = name.format(s=schema, S=schema.upper(), table=table)
    urn = f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},{env})"
    _PARTS[urn] = table, spelling
    return urn


def spelling_of(urn):
    """None for a job or a chart."""
    return _PARTS.get(urn, (None, None))[1]


def respelled(urn, spelling):
    return dataset(_PARTS[urn][0], spelling)


def job(number):
    return f"urn:li:dataJob:(urn:li:dataFlow:(airflow,daily,PROD),job{number})"


def chart(number):
    return f"urn:li:chart:(looker,chart{number})"


def short(urn):
    """The URN as a story prints it."""
    if not urn.startswith("urn:li:dataset:"):
        return urn.rpartition(",")[2][:-1]
    platform, name, env = urn[:-1].rpartition(":")[2].split(",")
    return ("" if platform == "snowflake" else f"{platform}:") + name + ("" if env == "PROD" else f"@{env}")


class Edge(NamedTuple):
    """Data flows from `source` to `target`. With `column`, it flows between their `id` columns."""

    source: str
    target: str
    column: bool = False

    def __str__(self):
        suffix = "#id" if self.column else ""
        return f"{short(self.source)}{suffix} -> {short(self.target)}{suffix}"


@dataclass(frozen=True)
class Setup:
    """How streamheal is set up and run."""

    stubs: str = "merge"
    repair: bool = True
    patches: str = "heal"
    stamps: bool = True
    prefix_rule: bool = True
    """A rewrite for every writer, which adds the prefix `db.`."""
    dev_rule: str | None = None
    """A rewrite from DEV to PROD for dbt alone: None, "limited", or "always" if it has `always: true`."""
    moved: str | None = None
    """A rewrite with `always: true` to the spelling "moved" (another platform) or "instance"."""
    replicas: int = 1

    def settings(self):
        """As a user would write them."""
        production = {"platform": "snowflake", "env": "PROD"}
        rewrites = []
        if self.prefix_rule:
            rewrites.append({"name": "prefix", **production, "add_prefix": "db."})
        if self.dev_rule:
            always = {"always": True} if self.dev_rule == "always" else {}
            rewrites.append({"name": "dev", "pipeline": DBT, "env": "DEV", "to_env": "PROD", **always})
        if self.moved:
            rewrites.append({"name": "moved", **production, **_MOVES[self.moved], "always": True})
        heal = {
            "same_platform": True,
            "downstream": True,
            "stubs": self.stubs,
            "patches": self.patches,
            "stamp_match_type": self.stamps,
            "rewrites": rewrites,
        }
        return {"heal": heal, "repair": {"enabled": self.repair}}


def aspect_name(holder):
    """The aspect in which this entity holds its lineage."""
    return {"dataset": LINEAGE, "dataJob": JOB_IO, "chart": CHART_INFO}[holder.split(":")[2]]


def whole(holder, edges):
    """The lineage aspect of `holder` that states these edges."""
    name = aspect_name(holder)
    if name == CHART_INFO:
        changed = {"created": _STAMP, "lastModified": _STAMP}
        inputs = [{"string": edge.source} for edge in edges]
        return {"title": "t", "description": "", "lastModified": changed, "inputs": inputs}
    aspect = {"upstreams": []} if name == LINEAGE else {"inputDatasets": [], "outputDatasets": []}
    for edge in edges:
        if edge.column:
            ends = {"upstreams": [_field(edge.source)], "downstreams": [_field(edge.target)]}
            aspect.setdefault("fineGrainedLineages", []).append(
                _COLUMN_TYPES | ends | {"confidenceScore": 1.0}
            )
        else:
            field, _, entry = _table_entry(holder, edge)
            aspect.setdefault(field, []).append(entry)
    return aspect


def patch(holder, add=(), remove=()):
    """The operations that DataHub's patch builders make for these edges."""
    operations = []
    for op, edge in [*(("remove", edge) for edge in remove), *(("add", edge) for edge in add)]:
        if edge.column:
            path = f"/fineGrainedLineages/NONE/{_field(edge.target)}/NONE/{_field(edge.source)}"
            value = {"confidenceScore": 1.0}
        else:
            field, key, value = _table_entry(holder, edge)
            path = f"/{field}/{key}"
        operations.append({"op": op, "path": path, "value": value if op == "add" else {}})
    return operations


def entries(holder, aspect):
    """Each edge of a lineage aspect, with the entry that holds it. An edge may come more than once."""
    aspect = aspect or {}
    found = [(Edge(each["dataset"], holder), each) for each in aspect.get("upstreams", ())]
    found += [(Edge(each["string"], holder), each) for each in aspect.get("inputs", ())]
    found += [(Edge(each, holder), {}) for each in aspect.get("inputDatasets", ())]
    found += [(Edge(holder, each), {}) for each in aspect.get("outputDatasets", ())]
    found += [(Edge(each["destinationUrn"], holder), each) for each in aspect.get("inputDatasetEdges", ())]
    found += [(Edge(holder, each["destinationUrn"]), each) for each in aspect.get("outputDatasetEdges", ())]
    for each in aspect.get("fineGrainedLineages", ()):
        for source in each.get("upstreams", ()):
            found += [(Edge(_parent(source), _parent(end), True), each) for end in each["downstreams"]]
    return found


def edges_in(holder, aspect):
    return {edge for edge, _ in entries(holder, aspect)}


def is_carried(entry):
    """Whether streamheal has marked an entry as carried over. No story's producer names a transform."""
    return "carriedFrom" in entry.get("properties", {}) or entry.get("transformOperation", "NONE") != "NONE"


def _table_entry(holder, edge):
    if aspect_name(holder) == LINEAGE:
        return "upstreams", edge.source, {"auditStamp": _STAMP, "dataset": edge.source, "type": "TRANSFORMED"}
    if edge.target == holder:
        return "inputDatasetEdges", edge.source, {"destinationUrn": edge.source}
    return "outputDatasetEdges", edge.target, {"destinationUrn": edge.target}


def _field(urn):
    return f"{_FIELD}{urn},id)"


def _parent(field):
    return field.removeprefix(_FIELD).removesuffix(",id)")
