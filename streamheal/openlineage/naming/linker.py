"""Links one dataset: its identity and source give it names, and the resolver looks them up."""

import re
from functools import lru_cache
from typing import NamedTuple

from streamheal.heal import Healer, Reason
from streamheal.heal.links import End, Ruled, end_of, spelling_of
from streamheal.names.platforms import spellings
from streamheal.names.rules import label
from streamheal.names.urns import field_urn, parse_dataset
from streamheal.openlineage.lineage import LINKED, DatasetLink
from streamheal.openlineage.naming.identities import Identity
from streamheal.openlineage.naming.shapes import parts
from streamheal.openlineage.naming.sources import SourceIndex, SourceLocation
from streamheal.openlineage.naming.urns import dataset_urn, part
from streamheal.resolve.overrides import Context, Overrides
from streamheal.settings.openlineage import OpenLineageSettings

REFUSED_PLATFORM = "openlineage"
"""No connector writes this platform, so nothing on it can be taken for a dataset of the catalog."""

_DECIDED = (LINKED, Reason.AMBIGUOUS_DATASET, Reason.NEVER)
"""The results that say that a name means something in the catalog."""
_PLATFORM_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)


class _UrnCandidates(NamedTuple):
    """The URNs that a dataset may have in DataHub, or why it may not be linked."""

    urns: tuple[str, ...]
    """To be tried in order. The last is the one for a dataset that does not link."""
    refusal: str | None = None
    rivals: tuple[str, ...] = ()
    """The URNs of another table that the name may mean just as well."""


class DatasetLinker:
    """Finds the DataHub dataset or column that an event names. It is for one thread."""

    def __init__(self, healer: Healer, settings: OpenLineageSettings) -> None:
        self._healer = healer
        self._overrides = Overrides(healer.settings)
        self._env = settings.env
        self._sources = SourceIndex(settings)
        self._plan = lru_cache(maxsize=10_000)(self._make_plan)

    def link(self, identities: list[Identity], job: str) -> DatasetLink:
        """The first identity that links, or else the first that is not refused. `job` selects rules."""
        links: list[DatasetLink] = []
        for identity in identities:
            link = self._link(identity, job)
            if link.result in _DECIDED:
                return link
            if not (links and identity.url):  # a later path stands for the dataset only where it links
                links.append(link)
        return min(links, key=lambda link: f":{REFUSED_PLATFORM}," in link.urn)

    def column(self, link: DatasetLink, name: str, job: str) -> End:
        """The field's URN, spelled as the dataset's schema spells it."""
        urn, written = (field_urn(table, part(name)) for table in (link.urn, spelling_of(link.end)))
        if link.result != LINKED:
            return urn
        found, table = self._healer.resolve(urn, entity=job), link.end
        column = end_of(found) if found.dataset == link.urn else urn
        if not isinstance(table, Ruled):
            return column
        if not isinstance(column, Ruled):
            return Ruled(written, urn, table.rule, table.source)
        rules = label((*table.rule.split("+"), *column.rule.split("+")))
        return Ruled(written, column.urn, rules, table.source or column.source)

    def _link(self, identity: Identity, job: str) -> DatasetLink:
        name, plan = str(identity), self._plan(identity)
        if plan.refusal:
            return DatasetLink(name, plan.urns[-1], plan.refusal)
        link = self._first(identity, plan.urns, job)
        if not plan.rivals or (rival := self._first(identity, plan.rivals, job)).result not in _DECIDED:
            return link
        if link.result not in _DECIDED:
            return rival
        tie = dataset_urn(REFUSED_PLATFORM, name, self._env)
        return link if link.urn == rival.urn else DatasetLink(name, tie, Reason.AMBIGUOUS_DATASET.value)

    def _first(self, identity: Identity, urns: tuple[str, ...], job: str) -> DatasetLink:
        name, reason = str(identity), Reason.NO_DATASET
        for urn in dict.fromkeys(urns):
            found = self._healer.resolve(urn, entity=job, url=identity.url)
            if found.left and found.dataset:
                return DatasetLink(name, end_of(found), LINKED)
            if found.dataset:
                unlinked = self._for_repair(urns[-1], identity.url)
                end = found.urn if found.dataset in urns else end_of(found, unlinked)  # its own needs no rule
                heals = unlinked != found.urn and self._healer.resolve(unlinked, entity=job).urn == found.urn
                return DatasetLink(name, end, LINKED, unlinked if heals else None)
            reason = found.reason or reason
            if reason in (Reason.AMBIGUOUS_DATASET, Reason.NEVER):  # a looser name must not get round these
                return DatasetLink(name, urn, reason.value)
        awaited = (
            identity.url and reason is Reason.NO_DATASET and self._healer.resolver.path_dataset(identity.url)
        )
        return DatasetLink(name, awaited or self._for_repair(urns[-1], identity.url), reason.value)

    def _for_repair(self, urn: str, url: str | None) -> str:
        """Repair sees only the URN, so it is named by the whole URL where `heal.paths` tells them apart."""
        plain, expressed = parse_dataset(urn), self._overrides.expressed
        if url and plain and expressed(plain, None) != expressed(plain, Context(url=url)):
            return dataset_urn(plain.platform, url, plain.env)
        return urn

    def _make_plan(self, identity: Identity) -> _UrnCandidates:
        plans = {_plan_at(identity, home) for home in self._sources.homes(identity)}
        if not identity.name.strip():
            refusal = "no_name"
        elif not identity.platform.shape(identity.name, None):
            refusal = "not_a_topic"
        elif not plans or (plans == {_UrnCandidates(())}):
            refusal = "unknown_source"
        elif len(plans) > 1:
            refusal = "ambiguous_source"
        else:
            return plans.pop()
        return _UrnCandidates((dataset_urn(REFUSED_PLATFORM, str(identity), self._env),), refusal)


def _plan_at(identity: Identity, home: SourceLocation) -> _UrnCandidates:
    if not _PLATFORM_NAME.fullmatch(home.platform.name):
        return _UrnCandidates(())
    database, given = identity.database or home.database, parts(identity.name)
    urns = _urns(home, home.platform.shape(identity.name, database))
    if not (home.platform.default_schema and len(given) == 2):
        return _UrnCandidates(urns)
    # Spark's and Flink's JDBC write `db.table`, where others write `schema.table`.
    in_default_schema = _urns(home, [f"{given[0]}.{home.platform.default_schema}.{given[1]}"])
    if database and database.lower() == given[0].lower():
        return _UrnCandidates(in_default_schema, rivals=urns)
    return _UrnCandidates(urns, rivals=() if identity.database else in_default_schema)


def _urns(home: SourceLocation, names: list[str]) -> tuple[str, ...]:
    prefix = f"{home.instance}." if home.instance else ""
    platforms = spellings(home.platform.name)
    return tuple(dataset_urn(platform, prefix + name, home.env) for platform in platforms for name in names)
