"""Where each aspect keeps its references."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

import msgspec

from streamheal.errors import UnreadableError
from streamheal.settings import HealSettings

FINE_GRAINED = "fineGrainedLineages"
COLUMN_UPSTREAMS = f"{FINE_GRAINED}.upstreams"
COLUMN_DOWNSTREAMS = f"{FINE_GRAINED}.downstreams"
MATCH_TYPE = "matchType"
NONE = "NONE"
"""What the path of a patch has for a column edge with no transform, or with no query."""
SIBLINGS = "siblings"
SCHEMA = "schemaMetadata"
FOREIGN_KEYS = "foreignKeys"
ORIGINAL_URN = "originalUrn"
"""The property in which a healed entry keeps the URN that its producer wrote."""
_MAX_SCOPE = 1000
_INCIDENTAL = frozenset({MATCH_TYPE, "auditStamp", "created", "lastModified"})


@dataclass(frozen=True, slots=True)
class Location:
    """One list of references, or one member that holds a reference."""

    name: str
    member: str | None = None
    """The member of each entry that holds the URN. None where the entries are the URNs."""
    columns: bool = False
    stamped: bool = False
    """Whether each entry has a matchType."""
    downstream: bool = False
    fine_grained: bool = False
    """Whether the list is inside each entry of `fineGrainedLineages`, rather than in the aspect."""
    stubs_only: bool = False
    """Whether the list is out of scope, but for references that leave a stub."""
    mixed: bool = False
    """Whether datasets and columns stand side by side."""
    related: bool = False
    """Whether its references are no lineage edges, so that only `heal.related` puts them in scope."""
    entities: bool = False
    """Whether it names jobs, charts or dashboards. The catalog has none, so only a pin heals them."""
    within: tuple[str, ...] | None = None
    """For references that are replaced in place, and never merged: the members that lead to their record."""
    path: str = field(init=False)

    def __post_init__(self) -> None:
        above = (FINE_GRAINED,) if self.fine_grained else self.within or ()
        object.__setattr__(self, "path", ".".join((*above, self.name)))

    @property
    def has_properties(self) -> bool:
        """Whether its entries are DataHub's Upstream or Edge records, which have a map of properties."""
        return self.member in ("dataset", "destinationUrn") and not self.related

    def out_of_scope(self) -> "Location":
        return replace(self, stubs_only=True)

    def reference(self, entry: Any) -> Any:
        """What stands where the URN should. Files may spell a union of one string as the bare string."""
        if self.member is None or (self.member == "string" and isinstance(entry, str)):
            return entry
        if not isinstance(entry, dict):
            raise UnreadableError("wrong_shape", f"an entry of {self.path} is not an object")
        return entry.get(self.member)

    def pointed_at(self, entry: Any, urn: str) -> Any:
        """A copy of `entry` that points at `urn`."""
        return {**entry, self.member: urn} if isinstance(entry, dict) else urn


def _edges(name: str, *, columns: bool = False, downstream: bool = False) -> Location:
    return Location(name, "destinationUrn", columns=columns, downstream=downstream)


def _in_place(path: str, *, columns: bool = False, downstream: bool = False) -> Location:
    *within, name = path.split(".")
    return Location(name, columns=columns, downstream=downstream, related=True, within=tuple(within))


# Downstreams come first, because the scope of an entry is named after the healed ones.
_COLUMN_LINEAGE = (
    Location("downstreams", columns=True, downstream=True, fine_grained=True),
    Location("upstreams", columns=True, fine_grained=True),
)

LOCATIONS: dict[str, tuple[Location, ...]] = {
    "upstreamLineage": (Location("upstreams", "dataset", stamped=True), *_COLUMN_LINEAGE),
    "dataJobInputOutput": (
        Location("inputDatasets"),
        _edges("inputDatasetEdges"),
        Location("inputDatasetFields", columns=True),
        Location("inputDatajobs", entities=True),
        Location("inputDatajobEdges", "destinationUrn", entities=True),
        Location("outputDatasets", downstream=True),
        _edges("outputDatasetEdges", downstream=True),
        Location("outputDatasetFields", columns=True, downstream=True),
        *_COLUMN_LINEAGE,
    ),
    "chartInfo": (Location("inputs", "string"), _edges("inputEdges")),
    "dashboardInfo": (
        Location("datasets"),
        _edges("datasetEdges"),
        Location("charts", entities=True),
        Location("chartEdges", "destinationUrn", entities=True),
        Location("dashboards", "destinationUrn", entities=True),
    ),
    "inputFields": (Location("fields", "schemaFieldUrn", columns=True),),
    "dataProcessInstanceInput": (Location("inputs"), _edges("inputEdges")),
    "dataProcessInstanceOutput": (
        Location("outputs", downstream=True),
        _edges("outputEdges", downstream=True),
    ),
    "mlFeatureProperties": (Location("sources"),),
    "mlPrimaryKeyProperties": (Location("sources"),),
    "metricUpstreams": (_edges("datasetUpstreams"), _edges("fieldUpstreams", columns=True)),
    "dataProcessInfo": (Location("inputs"), Location("outputs", downstream=True)),
    "apiSignature": (_edges("inputDatasetEdges"), _edges("outputDatasetEdges", downstream=True)),
    "applicationLineage": (_edges("inputEdges"), _edges("outputEdges", downstream=True)),
    "repositoryLineage": (_edges("inputEdges"), _edges("outputEdges", downstream=True)),
    SIBLINGS: (Location("siblings", related=True),),
    "querySubjects": (Location("subjects", "entity", mixed=True, related=True),),
    "incidentInfo": (Location("entities", mixed=True, related=True),),
    "dataProductProperties": (Location("assets", "destinationUrn", related=True),),
    "dataContractProperties": (_in_place("entity"),),
    # The two lists of a key pair up by position. Its source fields are the dataset's own, as downstreams are.
    SCHEMA: (
        _in_place("foreignKeys.foreignDataset"),
        _in_place("foreignKeys.foreignFields", columns=True),
        _in_place("foreignKeys.sourceFields", columns=True, downstream=True),
    ),
    "assertionInfo": (
        _in_place("entityUrn"),
        _in_place("datasetAssertion.dataset"),
        _in_place("datasetAssertion.fields", columns=True),
        *(
            _in_place(f"{kind}Assertion.entity")
            for kind in ("freshness", "volume", "sql", "field", "schema", "custom")
        ),
        _in_place("customAssertion.field", columns=True),
        _in_place("customAssertion.fields", columns=True),
    ),
}

RELATED = frozenset(name for name, row in LOCATIONS.items() if row[0].related)
"""The aspects whose references are no lineage edges."""
IN_PLACE = frozenset(name for name, row in LOCATIONS.items() if row[0].within is not None)
"""The aspects that no patch can address by a URN. Their patches pass as they came."""
ENTITY_FIELDS = frozenset(each.name for row in LOCATIONS.values() for each in row if each.entities)
"""The lists that name jobs, charts or dashboards."""


def locations_in_scope(settings: HealSettings) -> dict[str, tuple[Location, ...]]:
    """The part of LOCATIONS that these settings heal. A stub is left from the other lineage too."""
    chosen: dict[str, tuple[Location, ...]] = {}
    for aspect, locations in LOCATIONS.items():
        for location in locations:
            if aspect == SIBLINGS:
                in_scope, leaves_stubs = settings.related or settings.stubs != "keep", settings.merges_stubs
            elif location.entities:
                in_scope, leaves_stubs = settings.pins_entities, False
            elif location.related:
                in_scope, leaves_stubs = settings.related, False
            else:
                in_scope, leaves_stubs = settings.downstream or not location.downstream, settings.leaves_stubs
            if in_scope or leaves_stubs:
                chosen[aspect] = (*chosen.get(aspect, ()), location if in_scope else location.out_of_scope())
    return chosen


def is_plain_schema(aspect_name: str, aspect: Any) -> bool:
    """Whether it is a schema with no foreign key, as most are. Those are neither healed nor in the ledger."""
    return aspect_name == SCHEMA and not (isinstance(aspect, dict) and aspect.get(FOREIGN_KEYS))


def replace_in_place(aspect: Any, location: Location, new: Callable[[str, Any], Any]) -> Any:
    """`aspect` with each reference of a location with `within` replaced by `new(scope, reference)`.

    The scope is the reference's position in the lists on its path. It copies only what changes.
    """

    def walk(value: Any, path: tuple[str, ...], scope: str) -> Any:
        if not path:
            return new(scope, value)
        if not isinstance(value, dict):
            raise UnreadableError("wrong_shape", f"expected an object that holds {path[0]}")
        if (given := value.get(path[0])) is None:
            return value
        if isinstance(given, list):
            replaced: Any = [walk(each, path[1:], f"{scope}/{index}") for index, each in enumerate(given)]
        else:
            replaced = walk(given, path[1:], scope)
        return value if replaced == given else {**value, path[0]: replaced}

    return walk(aspect, (*(location.within or ()), location.name), "")


def content_of(entry: Any, location: Location) -> str:
    """A digest of what an entry says besides its URN, its stamp and its dates. Only equal ones merge."""
    if not isinstance(entry, dict):
        return ""
    said = {
        name: value for name, value in entry.items() if name != location.member and name not in _INCIDENTAL
    }
    said = without_property(said, ORIGINAL_URN)
    return sha256(msgspec.json.encode(said, order="sorted")).hexdigest()[:12] if said else ""


def property_of(entry: Any, name: str) -> Any:
    properties = entry.get("properties") if isinstance(entry, dict) else None
    return properties.get(name) if isinstance(properties, dict) else None


def with_property(entry: dict[str, Any], name: str, value: str) -> dict[str, Any]:
    properties = entry.get("properties") or {}
    return {**entry, "properties": {**properties, name: value}} if isinstance(properties, dict) else entry


def without_property(entry: dict[str, Any], name: str) -> dict[str, Any]:
    if property_of(entry, name) is None:
        return entry
    if others := {key: value for key, value in entry["properties"].items() if key != name}:
        return {**entry, "properties": others}
    return {member: value for member, value in entry.items() if member != "properties"}


def list_in(holder: Any, name: str) -> list[Any]:
    """The list that an aspect or a fine-grained entry has under `name`, which may be absent."""
    if not isinstance(holder, dict):
        raise UnreadableError("wrong_shape", f"expected an object that holds {name}")
    entries = holder.get(name)
    if entries is None:
        return []
    if not isinstance(entries, list):
        raise UnreadableError("wrong_shape", f"{name} is not a list")
    return entries


def scope_of(entry: dict[str, Any]) -> str:
    """Names a fine-grained entry by what DataHub's patches name it by. A long name is a digest."""
    urns = list_in(entry, "downstreams")
    downstreams = urns[0] if len(urns) == 1 else " ".join(map(str, urns))
    scope = f"{entry.get('transformOperation') or 'NONE'}/{downstreams}/{entry.get('query') or 'NONE'}"
    return scope if len(scope) <= _MAX_SCOPE else sha256(scope.encode(errors="replace")).hexdigest()
