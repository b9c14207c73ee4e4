"""Turns the cells of a row into URNs, as the file spells them."""

import re
from functools import lru_cache
from unicodedata import normalize

from msgspec import Struct

from streamheal.csv_import.cells import CellError, CellFault, length_fault, name_fault, shown
from streamheal.csv_import.connections import DEFAULT, Connections
from streamheal.csv_import.header import squashed
from streamheal.csv_import.platforms import COLUMN, TYPE_NAMES, TYPES, dataset_name, split_column
from streamheal.names.platforms import NAME_PARTS
from streamheal.names.urns import DatasetUrn, escape, field_urn, parse_dataset, parse_field

_REMEMBERED = 4096
_JOB = re.compile(r"urn:li:dataJob:\(urn:li:dataFlow:\([^,()]+,([^,()]+),[^,()]+\),[^,()]+\)")


class Asset(Struct, frozen=True, gc=False):
    """A source or a target as the file spells it, before it is resolved."""

    urn: str
    """Of the dataset, or of the column."""
    kind: str
    name: str
    lowered: str | None = None
    """The URN that a connector which lower-cases would give it. None where the file gives a URN."""
    instance: str | None = None
    """Its platform instance, where the settings name one."""
    given: bool = False
    """Whether the file gives a URN."""


class Job(Struct, frozen=True, gc=False):
    """The dataJob that a row's Transformation cells name."""

    urn: str
    name: str
    flow_name: str


class References:
    """Makes URNs from the cells of a row, without asking whether they exist.

    `asset` and `job` raise CellError with every fault that they find, under the column's last word.
    """

    def __init__(self, connections: Connections) -> None:
        self._env = connections.env
        self._platform = lru_cache(_REMEMBERED)(connections.dataset_platform)
        self._orchestrator = connections.platform
        self._place = lru_cache(_REMEMBERED)(connections.place)
        self._flow = lru_cache(_REMEMBERED)(self._make_flow)

    def asset(self, type_name: str, connector: str, connection: str, identity: str, name: str) -> Asset:
        faults: list[CellFault] = []
        kind = _kind(type_name)
        if kind is None:
            fault = f"{shown(type_name)} is none of {', '.join(TYPE_NAMES)}"
            faults.append(("Type", fault if type_name else "is empty"))
        if not identity.startswith("urn:"):
            try:
                platform = self._platform(connector)
                place = self._place(platform, connection)
            except CellError as error:
                faults += error.faults
        faults += _name_faults(identity, name)
        if faults or kind is None:
            raise CellError(*faults)
        if identity.startswith("urn:"):
            return Asset(_given_urn(identity, kind, name), kind, name, given=True)
        path, column = split_column(platform, identity) if kind == COLUMN else (identity, None)
        dataset = dataset_name(platform, path)
        if dataset is None or column == "":
            example = "db/schema/table/column" if kind == COLUMN else "db/schema/table"
            raise CellError(("Identity", f"{shown(identity)} lacks a part; write it as {example}"))
        prefix, dataset = f"{place.instance}." if place.instance else "", escape(dataset)
        urn = str(DatasetUrn(platform, prefix + dataset, place.env))
        if column:
            return Asset(field_urn(urn, escape(column)), kind, name)
        lowered = urn if dataset.islower() else str(DatasetUrn(platform, prefix + dataset.lower(), place.env))
        return Asset(urn, kind, name, lowered, place.instance if place.mapped else None)

    def odd_shape(self, connector: str, identity: str) -> str | None:
        """Why the platform's connector would give no dataset this name. The cells must have no fault."""
        if identity.startswith("urn:"):
            return None
        platform = self._platform(connector)
        parts, usual = (dataset_name(platform, identity) or "").count(".") + 1, NAME_PARTS.get(platform)
        return None if usual in (None, parts) else f"{platform} names have {usual} parts, not {parts}"

    def job(self, connector: str, connection: str, identity: str, name: str) -> Job:
        faults: list[CellFault] = []
        if identity.startswith("urn:"):
            if given := _JOB.fullmatch(identity):
                job = Job(identity, name, given[1])
            else:
                faults.append(("Identity", f"{shown(identity)} is not the URN of a dataJob"))
        else:
            try:
                flow, flow_name = self._flow(connector, connection)
                job = Job(f"urn:li:dataJob:({flow},{escape(normalize('NFC', identity))})", name, flow_name)
            except CellError as error:
                faults += error.faults
        faults += _name_faults(identity, name)
        if not faults and (fault := length_fault(job.urn)):
            faults.append(("Identity", fault))
        if faults:
            raise CellError(*faults)
        return job

    def _make_flow(self, connector: str, connection: str) -> tuple[str, str]:
        name = DEFAULT if connection.lower() in ("", DEFAULT) else normalize("NFC", connection)
        faults = [("Connection", fault)] if (fault := name_fault(name)) else []
        try:
            platform = self._orchestrator(connector)
        except CellError as error:
            faults[:0] = error.faults
        if faults:
            raise CellError(*faults)
        return f"urn:li:dataFlow:({platform},{escape(name)},{self._env})", name


@lru_cache(_REMEMBERED)
def _kind(type_name: str) -> str | None:
    return TYPES.get(squashed(type_name))


def _name_faults(identity: str, name: str) -> list[CellFault]:
    fault = name_fault(identity)
    faults = [("Identity", fault)] if fault else []
    return faults if name else [*faults, ("Name", "is empty")]


def _given_urn(urn: str, kind: str, name: str) -> str:
    """A column is given by its own URN, or by its dataset's and its name."""
    if parse_dataset(urn):
        return field_urn(urn, escape(name)) if kind == COLUMN else urn
    field = parse_field(urn)
    if field is None or parse_dataset(field[0]) is None:
        raise CellError(("Identity", f"{shown(urn)} is not the URN of a dataset or of a dataset's column"))
    if kind != COLUMN:
        raise CellError(("Type", f"is {kind}, but the identity is the URN of a column"))
    return urn
