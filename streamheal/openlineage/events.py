"""The parts of an OpenLineage event that streamheal reads. Any other member or facet is ignored."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from streamheal.errors import UnreadableError

Name = Annotated[str, Meta(min_length=1, max_length=4096)]
ShortText = Annotated[str, Meta(max_length=4096)]
EventType = Literal["START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER"]

DATASET, JOB = "DATASET", "JOB"
"""The types of entity in a lineage facet."""

_IGNORED = "streamheal:ignoredFacets"
_MISSING = re.compile(r"Object missing required field `(\w+)`")


class _Part(Struct, frozen=True, rename="camel"):
    """An object of an event, whose members are spelled in camel case."""


class FieldTransformation(_Part, frozen=True):
    """How an input column is used, such as DIRECT and IDENTITY."""

    type: str | None = None
    subtype: str | None = None


class InputField(_Part, frozen=True):
    """An upstream column in the columnLineage facet."""

    namespace: Name
    name: ShortText
    field: ShortText
    transformations: list[FieldTransformation] | None = None


class OutputField(_Part, frozen=True):
    """The upstream columns of one output column."""

    input_fields: list[InputField] | None = None
    transformation_type: str | None = None


class ColumnLineage(_Part, frozen=True):
    """The columnLineage facet, by the name of the output column."""

    fields: dict[ShortText, OutputField] | None = None
    dataset: list[InputField] | None = None
    """The columns that bear on the whole output, as those of a filter or a join do."""
    deleted: bool | None = msgspec.field(default=None, name="_deleted")


class LineageInput(_Part, frozen=True):
    """A dataset, a column or a job that feeds a target of the lineage facet.

    A job with neither a namespace nor a name is the event's own.
    """

    type: str
    namespace: ShortText | None = None
    name: ShortText | None = None
    field: ShortText | None = None
    transformations: list[FieldTransformation] | None = None


class LineageField(_Part, frozen=True):
    """What feeds one column, in the lineage facet."""

    inputs: list[LineageInput] | None = None


class DatasetLineage(_Part, frozen=True):
    """The lineage facet of a dataset: what feeds the dataset as a whole, and what feeds each column."""

    inputs: list[LineageInput] | None = None
    fields: dict[ShortText, LineageField] | None = None
    deleted: bool | None = msgspec.field(default=None, name="_deleted")


class LineageEntry(DatasetLineage, frozen=True, kw_only=True):
    """One target in the lineage facet of a job, with what feeds it. It is named as a LineageInput is."""

    type: str
    namespace: ShortText | None = None
    name: ShortText | None = None


class JobLineage(_Part, frozen=True):
    """The lineage facet of a job."""

    entries: list[LineageEntry] | None = None
    deleted: bool | None = msgspec.field(default=None, name="_deleted")

    def __post_init__(self) -> None:
        if self.entries is None and not self.deleted:
            raise ValueError("Object missing required field `entries`")


class HierarchyLevel(_Part, frozen=True):
    """A database, a schema or a table in the hierarchy facet."""

    name: ShortText


class Hierarchy(_Part, frozen=True):
    """The hierarchy facet, from the highest level down to the dataset."""

    hierarchy: list[HierarchyLevel] | None = None


class Symlink(_Part, frozen=True):
    """Another name of a dataset, such as the table that a folder holds."""

    namespace: ShortText
    name: ShortText
    type: str | None = None


class Symlinks(_Part, frozen=True):
    """The symlinks facet."""

    identifiers: list[Symlink] | None = None


class CatalogFacet(_Part, frozen=True):
    """The catalog facet, which names the metastore that a table is in."""

    framework: str | None = None
    type: str | None = None
    name: ShortText | None = None
    metadata_uri: ShortText | None = None


class DatasetFacets(_Part, frozen=True):
    """The facets of a dataset that say what it is and where its columns come from."""

    symlinks: Symlinks | None = None
    catalog: CatalogFacet | None = None
    hierarchy: Hierarchy | None = None
    column_lineage: ColumnLineage | None = None
    lineage: DatasetLineage | None = None


class EventDataset(_Part, frozen=True):
    """An input or an output, as the producer names it."""

    namespace: Name
    given_name: ShortText | None = msgspec.field(default=None, name="name")
    """May be left out where a symlink names the table."""
    facets: DatasetFacets | None = None

    def __post_init__(self) -> None:
        if self.given_name is None and not self.tables:
            raise ValueError("Object missing required field `name`")

    @property
    def name(self) -> str:
        return self.given_name or ""

    @property
    def tables(self) -> list[Symlink]:
        """Its TABLE symlinks."""
        return [link for link in self._symlinks if (link.type or "").upper() == "TABLE"]

    @property
    def spellings(self) -> list[tuple[str, str]]:
        """Its own namespace and name, and then those of each symlink."""
        return [(self.namespace, self.name), *((link.namespace, link.name) for link in self._symlinks)]

    @property
    def levels(self) -> list[str]:
        """The names in its hierarchy facet."""
        levels = self.facets and self.facets.hierarchy and self.facets.hierarchy.hierarchy
        return [level.name for level in levels or ()]

    @property
    def lineage(self) -> DatasetLineage | None:
        """Its lineage facet, if that states anything."""
        facet = self.facets and self.facets.lineage
        return facet if facet and (facet.inputs or facet.fields) and not facet.deleted else None

    @property
    def column_lineage(self) -> ColumnLineage | None:
        """Its columnLineage facet, if that states anything."""
        facet = self.facets and self.facets.column_lineage
        return facet if facet and (facet.fields or facet.dataset) and not facet.deleted else None

    @property
    def _symlinks(self) -> list[Symlink]:
        links = self.facets and self.facets.symlinks and self.facets.symlinks.identifiers
        return [link for link in links or () if link.name]


class Documentation(_Part, frozen=True):
    """The documentation facet, which becomes the job's description."""

    description: str | None = None


class SqlFacet(_Part, frozen=True):
    """The sql facet. It is read only to warn of an event that has SQL and no datasets."""

    query: str | None = None


class JobFacets(_Part, frozen=True):
    """The facets of a job that are read."""

    documentation: Documentation | None = None
    lineage: JobLineage | None = None
    sql: SqlFacet | None = None


class EventJob(_Part, frozen=True):
    """The job that an event is about, which becomes a dataJob."""

    namespace: Name
    name: Name
    facets: JobFacets | None = None

    @property
    def has_sql(self) -> bool:
        return bool(self.facets and self.facets.sql and self.facets.sql.query)


class ParentRun(_Part, frozen=True):
    """The run that started this one."""

    run_id: ShortText | None = None


class Parent(_Part, frozen=True):
    """The parent facet."""

    run: ParentRun | None = None


class JobName(_Part, frozen=True):
    """A job that a facet refers to."""

    namespace: Name
    name: Name


class JobDependency(_Part, frozen=True):
    """A job in the jobDependencies facet."""

    job: JobName


class JobDependencies(_Part, frozen=True):
    """The jobDependencies facet. Its `downstream` jobs are left to their own events."""

    upstream: list[JobDependency] | None = None


class ExtractionErrors(_Part, frozen=True):
    """The extractionError facet, in which a producer says that its lineage is not complete."""

    failed_tasks: int | None = None


class MountPoint(_Part, frozen=True):
    """A DBFS folder, and the storage that is mounted there. Some producers capitalize the two members."""

    mount_point: ShortText | None = None
    source: ShortText | None = None
    capital_mount_point: ShortText | None = msgspec.field(default=None, name="MountPoint")
    capital_source: ShortText | None = msgspec.field(default=None, name="Source")

    @property
    def path(self) -> str:
        return self.mount_point or self.capital_mount_point or ""

    @property
    def url(self) -> str:
        return self.source or self.capital_source or ""


class EnvironmentProperties(_Part, frozen=True):
    """What Spark reports of its Databricks workspace."""

    mount_points: list[MountPoint] | None = None


class EnvironmentFacet(_Part, frozen=True):
    """Spark's environment-properties facet, which holds one member of the same name."""

    properties: EnvironmentProperties | None = msgspec.field(default=None, name="environment-properties")


class RunFacets(_Part, frozen=True):
    """The facets of a run that are read."""

    parent: Parent | None = None
    parent_run: Parent | None = None
    """The older name of `parent`."""
    job_dependencies: JobDependencies | None = None
    extraction_error: ExtractionErrors | None = None
    environment: EnvironmentFacet | None = msgspec.field(default=None, name="environment-properties")
    lineage: JobLineage | None = None
    """Where drafts of the specification put the job's lineage facet."""


class EventRun(_Part, frozen=True):
    """One run of a job, which becomes a dataProcessInstance."""

    run_id: Name
    facets: RunFacets | None = None

    @property
    def parent_id(self) -> str | None:
        facet = self.facets and (self.facets.parent or self.facets.parent_run)
        return facet.run.run_id if facet and facet.run else None

    @property
    def upstream_jobs(self) -> list[JobName]:
        facet = self.facets and self.facets.job_dependencies
        return [each.job for each in (facet and facet.upstream) or ()]

    @property
    def mount_points(self) -> list[MountPoint]:
        properties = self.facets and self.facets.environment and self.facets.environment.properties
        return [point for point in (properties and properties.mount_points) or () if point.path]

    @property
    def has_extraction_errors(self) -> bool:
        return bool(
            self.facets and self.facets.extraction_error and self.facets.extraction_error.failed_tasks
        )


class Event(_Part, frozen=True):
    """A run event has `run` and `job`, a job event only `job`, and a dataset event only `dataset`."""

    event_time: str
    event_type: EventType | None = None
    producer: ShortText | None = None
    run: EventRun | None = None
    job: EventJob | None = None
    dataset: EventDataset | None = None
    inputs: list[EventDataset] | None = None
    outputs: list[EventDataset] | None = None
    ignored_facets: tuple[str, ...] = msgspec.field(default=(), name=_IGNORED)
    """The name of each facet that had the wrong shape."""

    @property
    def lineage_entries(self) -> list[LineageEntry]:
        facets = [each.facets.lineage for each in (self.job, self.run) if each and each.facets]
        return [entry for facet in facets if facet and not facet.deleted for entry in facet.entries or ()]

    @property
    def millis(self) -> int:
        """A time with no zone is taken for UTC."""
        time = datetime.fromisoformat(self.event_time.upper())
        return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000)


_FACETS: dict[str, type[_Part]] = {
    "run": RunFacets,
    "job": JobFacets,
    **dict.fromkeys(("dataset", "inputs", "outputs"), DatasetFacets),
}


def parse_event(text: bytes | str | None) -> Event:
    """Raises UnreadableError, which names the field and never quotes the event."""
    try:
        # Not msgspec's parser: Python producers write NaN into facets, and it would refuse the event.
        return to_event(json.loads(text or ""))
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" starting at").lower()
        raise UnreadableError("bad_json", f"not JSON: {cause} at character {error.pos + 1}") from None
    except UnicodeError:
        raise UnreadableError("bad_json", "not UTF-8 text") from None
    except (RecursionError, ValueError):
        raise UnreadableError(
            "bad_json", "nested too deeply, or holds a number with too many digits"
        ) from None


def to_event(item: Any) -> Event:
    """As `parse_event`, from parsed JSON."""
    try:
        event = _convert(item)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise _refusal(*_field_and_cause(str(error))) from None
    try:
        event.millis  # noqa: B018  (it raises for a bad time)
    except (ValueError, OverflowError):
        raise _refusal("eventTime", "not an ISO 8601 time") from None
    if event.job is None and (event.run or event.dataset is None):
        raise _refusal("job", "missing")
    if event.job and event.run is None and event.event_type:
        raise _refusal("run", "missing, and an event with an eventType needs it")
    return event


def _convert(item: Any) -> Event:
    """A facet is optional, so one of the wrong shape costs only itself."""
    if not isinstance(item, dict):
        return msgspec.convert(item, Event)
    ignored: list[str] = []
    with suppress(msgspec.ValidationError, UnicodeError):
        return msgspec.convert({**item, _IGNORED: ignored}, Event)
    sound = {name: _sound(item[name], facets, ignored) for name, facets in _FACETS.items() if name in item}
    return msgspec.convert({**item, **sound, _IGNORED: ignored}, Event)


def _sound(holder: Any, kind: type[_Part], ignored: list[str]) -> Any:
    """A run, a job or some datasets, without the facets that cannot be read. Their names go to `ignored`."""
    if isinstance(holder, list):
        return [_sound(each, kind, ignored) if isinstance(each, dict) else each for each in holder]
    if not (isinstance(holder, dict) and isinstance(holder.get("facets"), dict)):
        return holder
    facets = {}
    for name in holder["facets"].keys() & {each.encode_name for each in msgspec.structs.fields(kind)}:
        try:
            msgspec.convert({name: holder["facets"][name]}, kind)
            facets[name] = holder["facets"][name]
        except (msgspec.ValidationError, UnicodeError):
            ignored.append(name)
    return {**holder, "facets": facets}


def _field_and_cause(message: str) -> tuple[str, str]:
    cause, separator, path = message.rpartition(" - at ")
    cause, path = (cause, path.replace("`", "").replace("$.", "")) if separator else (message, "")
    if missing := _MISSING.fullmatch(cause):
        return f"{path}.{missing[1]}".lstrip("."), "missing"
    if path == "eventType":
        return path, "expected START, RUNNING, COMPLETE, ABORT, FAIL or OTHER"
    return path or "the event", cause[0].lower() + cause[1:]


def _refusal(field: str, cause: str) -> UnreadableError:
    return UnreadableError("wrong_shape", f"{field}: {cause}")
