"""The jobs, charts and dashboards that exist, and what a wrong reference to one of them means.

The catalog table holds only datasets, so these are collected while the lineage is read.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from streamheal.analysis.diagnosis import MAX_TIED, Diagnosis, Prospect
from streamheal.analysis.model import NearMiss
from streamheal.errors import UnreadableError
from streamheal.lineage.edges import apply_write
from streamheal.lineage.graph import GraphEdge
from streamheal.lineage.locations import ENTITY_FIELDS, LOCATIONS
from streamheal.lineage.proposal import Proposal
from streamheal.names.display import UNKNOWN
from streamheal.names.literals import literal_glob
from streamheal.names.urns import LINKED_ENTITY_PREFIXES
from streamheal.settings.heal import Pin

DESCRIBING_ASPECTS = frozenset({"dataJobInfo", "dataJobInputOutput", "chartInfo", "dashboardInfo"})

_JOB = re.compile(r"urn:li:(dataJob):\(urn:li:dataFlow:\(([^,]+),(.+),([^,()]+)\),(.+)\)", re.DOTALL)
_CHART_OR_DASHBOARD = re.compile(r"urn:li:(chart|dashboard):\(([^,]+),(.+)\)", re.DOTALL)


class _EntityName(NamedTuple):
    """The parts of a job's, a chart's or a dashboard's URN, in lower case."""

    kind: str
    tool: str
    id: str
    """The id of the chart, the dashboard or the job's flow. A platform instance is a prefix of it."""
    env: str = ""
    task: str = ""

    @property
    def instance(self) -> str:
        """The first part of the id, which may be a platform instance."""
        return self.id.partition(".")[0] if "." in self.id else ""

    @property
    def without_instance(self) -> "_EntityName":
        return self._replace(id=self.id.partition(".")[2] or self.id)


def tool_of(urn: str) -> str:
    """The orchestrator or the BI tool, which a report shows as the platform."""
    name = _parse(urn)
    return name.tool if name else UNKNOWN


class EntityCatalog:
    """Knows the jobs, charts and dashboards of an estate, once every write has been given to `take`."""

    def __init__(
        self, read_others: Callable[[], Iterable[Proposal]] = tuple, *, is_complete: bool = True
    ) -> None:
        """`read_others` gives the rest of the catalog, and is called only if a reference leads there."""
        self._read_others: Callable[[], Iterable[Proposal]] | None = read_others
        self.is_complete = is_complete
        """False where the catalog is one of datasets alone, so that a missing entity proves nothing."""
        self._titles: dict[str, str | None] = {}
        """Each entity that a connector has described."""
        self._removed: set[str] = set()
        self._known: set[str] = set()
        self.named_in_patches: set[str] = set()
        """The upstreams that patches add. A pin heals those only with `patches: heal`."""

    def take(self, write: Proposal) -> None:
        urn, aspect = write.entity, write.aspect if isinstance(write.aspect, dict) else {}
        if not urn.startswith(LINKED_ENTITY_PREFIXES):
            return
        if write.change_type == "DELETE":
            if write.aspect_name in ("", f"{write.entity_type}Key"):
                self._titles.pop(urn, None)
                self._known.discard(urn)
            return
        self._known.add(urn)
        if write.is_patch and write.aspect_name in LOCATIONS:
            with suppress(UnreadableError):  # the dry run says where
                self.named_in_patches.update(
                    edge.urn for edge in apply_write({}, write) if edge.field in ENTITY_FIELDS
                )
        if write.aspect_name in DESCRIBING_ASPECTS:
            title = aspect.get("title")
            self._titles[urn] = title if isinstance(title, str) and title else self._titles.get(urn)
        elif write.aspect_name == "status" and not write.is_patch:
            (self._removed.add if aspect.get("removed") is True else self._removed.discard)(urn)

    def title(self, urn: str) -> str | None:
        return self._titles.get(urn)

    def is_real(self, urn: str) -> bool:
        if urn not in self._titles and self._read_others:
            read, self._read_others, newer = self._read_others, None, set(self._titles)
            for write in read():
                if write.entity not in newer:
                    self.take(write)
        return urn in self._titles and urn not in self._removed

    def diagnose(self, urn: str, holder: str) -> Diagnosis:
        """Judges the reference to `urn` that the entity `holder` has. A stub that nothing fits is sound."""
        if self.is_real(urn):
            return Diagnosis("", Prospect.REAL)
        name, own = _parse(urn), _parse(holder)
        near = [each for each in self._near(name) if each.urn != holder] if name else []
        if meant := [each for each in near if name and own and self._suits(each, name, own)]:
            near = meant
        if len(meant) == 1:
            return Diagnosis(meant[0].kind, Prospect.REAL, tuple(near), meant[0].urn)
        if urn in self._removed:
            return Diagnosis("removed_entity", Prospect.STALE)
        if near:
            return Diagnosis("tie" if meant else near[0].kind, Prospect.UNDECIDED, tuple(near[:MAX_TIED]))
        return (
            Diagnosis("", Prospect.REAL)
            if urn in self._known
            else Diagnosis("no_entity", Prospect.NEVER_INGESTED)
        )

    def broken(self, edges: Iterable[GraphEdge]) -> dict[GraphEdge, Diagnosis]:
        """Of these edges from a job, a chart or a dashboard, those that start at a wrong or missing name."""
        judged = ((edge, self.diagnose(*edge)) for edge in sorted(edges) if self.is_complete)
        return {edge: found for edge, found in judged if found.cause}

    def pins(self, edges: Iterable[GraphEdge]) -> dict[str, tuple[Pin, ...]]:
        """The pins that mend the broken ones of these edges.

        A name in another environment or instance may become a real entity's, so its pin is limited to the
        entities that hold it today.
        """
        holders: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        for (name, holder), found in self.broken(edges).items():
            if found.means:
                holders[name, found.means, found.cause].append(literal_glob(holder))
        pins: dict[str, tuple[Pin, ...]] = {}
        for (name, real, cause), globs in holders.items():
            pin = Pin(to=real) if cause == "case" else Pin(to=real, entity=tuple(globs), always=True)
            pins[name] = (*pins.get(name, ()), pin)
        return pins

    def _near(self, name: _EntityName) -> list[NearMiss]:
        """The real entities that differ from the name in case, or else in environment or in instance."""
        others = self._by_id.get(name._replace(env=""), [])
        if same := [NearMiss("case", urn) for urn, each in others if each == name]:
            return same
        longer = self._by_id_without_instance.get(name, [])
        shorter = self._by_id.get(name.without_instance._replace(env=""), []) if name.instance else []
        return [
            *(NearMiss("other_environment", urn) for urn, _ in others),
            *(NearMiss("missing_instance", urn) for urn in longer),
            *(NearMiss("extra_instance", urn) for urn, each in shorter if each.env == name.env),
        ]

    def _suits(self, near: NearMiss, name: _EntityName, holder: _EntityName) -> bool:
        """A reference stays in the environment and the instance of the entity that holds it."""
        found = _parse(near.urn)
        assert found
        if near.kind == "case":
            return True
        if near.kind == "other_environment":
            return found.env == holder.env
        if found.instance == holder.instance:
            return name.instance != holder.instance
        # The holder's id may only seem to start with an instance, as Looker's `dashboards.7` does.
        places = (name.kind, name.tool, holder.instance), (name.kind, name.tool, name.instance)
        return near.kind == "missing_instance" and self._instances.isdisjoint(places)

    @cached_property
    def _real(self) -> list[tuple[str, _EntityName]]:
        return [(urn, name) for urn in sorted(self._titles.keys() - self._removed) if (name := _parse(urn))]

    @cached_property
    def _by_id(self) -> dict[_EntityName, list[tuple[str, _EntityName]]]:
        found = defaultdict(list)
        for urn, name in self._real:
            found[name._replace(env="")].append((urn, name))
        return found

    @cached_property
    def _by_id_without_instance(self) -> dict[_EntityName, list[str]]:
        found = defaultdict(list)
        for urn, name in self._real:
            if name.instance:
                found[name.without_instance].append(urn)
        return found

    @cached_property
    def _instances(self) -> set[tuple[str, str, str]]:
        return {(name.kind, name.tool, name.instance) for _, name in self._real}


def _parse(urn: str) -> _EntityName | None:
    match = _JOB.fullmatch(urn) or _CHART_OR_DASHBOARD.fullmatch(urn)
    return _EntityName(*(part.lower() for part in match.groups())) if match else None
