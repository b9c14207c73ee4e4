"""Compares a name as it was written with the real dataset's name, part by part."""

from enum import StrEnum
from typing import NamedTuple

from streamheal.analysis.matching.changes import split
from streamheal.names.places import PATH_PLATFORMS
from streamheal.names.platforms import NAME_PARTS
from streamheal.names.urns import DatasetUrn


class NamePart(StrEnum):
    """Something in a dataset's URN that a recipe can get wrong. The value is what the advice calls it."""

    PLATFORM = "platform"
    ENV = "environment"
    INSTANCE = "platform instance"
    DATABASE = "database"
    SCHEMA = "schema"
    PREFIX = "platform instance or database"
    """Leading parts whose role the name does not tell."""
    TABLE = "table's own name"
    CASE = "letter case"


class PartValues(NamedTuple):
    """One part as it was written, and as the real name has it. A part that is absent is empty.

    The values of the letter case are `lower`, or else the name with its capitals.
    """

    written: str
    real: str

    @property
    def is_wrong(self) -> bool:
        return self.written != self.real


LOWER = "lower"

Comparison = dict[NamePart, PartValues]


def compare_names(written: DatasetUrn, real: DatasetUrn) -> Comparison:
    """Returns every part of the two names, the right ones too.

    A platform instance is compared with its case, because connectors write it as the recipe gives it.
    The case of all other parts is reported once, under `NamePart.CASE`.
    """
    (written_head, written_table), (real_head, real_table) = _split(written), _split(real)
    real_parts = _by_role(real.platform, real_head, written_head)
    parts = _align(written_head, real_parts, real.platform)
    parts[NamePart.TABLE] = PartValues(written_table, real_table)
    pairs = [
        values
        for part, values in parts.items()
        if part is not NamePart.INSTANCE and values.written.lower() == values.real.lower()
    ]
    case = PartValues(_case_of([each.written for each in pairs]), _case_of([each.real for each in pairs]))
    for part, values in parts.items():
        if part is not NamePart.INSTANCE and values in pairs:
            parts[part] = PartValues(values.real, values.real)
    return {
        NamePart.PLATFORM: PartValues(written.platform, real.platform),
        NamePart.ENV: PartValues(written.env, real.env),
        **parts,
        NamePart.CASE: case,
    }


def _split(urn: DatasetUrn) -> tuple[list[str], str]:
    """The dotted parts before the table's own name, and that name. A path's folders belong to the name."""
    head, table = split(urn.name)
    folders = [part for part in head if not part.endswith(".")]
    if folders and urn.platform in PATH_PLATFORMS and ":" in urn.name:  # a URL has no instance before it
        return [], urn.name
    return [part[:-1] for part in head if part.endswith(".")], "".join(folders) + table


def _by_role(platform: str, head: list[str], written_head: list[str]) -> dict[NamePart, str]:
    """Gives each leading part of a real name its role, counting back from the table."""
    depth = NAME_PARTS.get(platform)
    if depth is None:
        # A bucket or a topic may hold dots, so only what the written name lacks is known to be a prefix.
        kept = _common_ending(head, written_head)
        role = NamePart.INSTANCE if platform in PATH_PLATFORMS or platform == "kafka" else NamePart.PREFIX
        return {role: ".".join(head[: len(head) - kept]), NamePart.SCHEMA: ".".join(head[len(head) - kept :])}
    roles = [NamePart.DATABASE, NamePart.SCHEMA][: depth - 1]
    instance, inner = head[: -len(roles)], head[-len(roles) :]
    padded = [""] * (len(roles) - len(inner)) + inner
    return {NamePart.INSTANCE: ".".join(instance), **dict(zip(roles, padded, strict=True))}


def _common_ending(one: list[str], other: list[str]) -> int:
    shared = 0
    while shared < min(len(one), len(other)) and one[-1 - shared].lower() == other[-1 - shared].lower():
        shared += 1
    return shared


def _align(written_head: list[str], real_parts: dict[NamePart, str], platform: str) -> Comparison:
    """Pairs the written parts with the real ones: first those that are equal, then the rest in order."""
    left, parts = list(written_head), {}
    for role, real in reversed(real_parts.items()):
        wanted = real.lower().split(".")
        starts = range(len(left) - len(wanted), -1, -1) if real else ()
        start = next((at for at in starts if _lowered(left[at : at + len(wanted)]) == wanted), None)
        if start is not None:
            parts[role] = PartValues(".".join(left[start : start + len(wanted)]), real)
            del left[start : start + len(wanted)]
    unmatched = [role for role, real in real_parts.items() if real and role not in parts]
    for at, role in enumerate(unmatched[::-1], 1):
        parts[role] = PartValues(left[-at] if at <= len(left) else "", real_parts[role])
    if extra := left[: max(len(left) - len(unmatched), 0)]:
        role = _role_of_extra_parts(extra, written_head, real_parts, platform)
        known = parts.get(role, PartValues("", ""))
        parts[role] = PartValues(".".join([*extra, *filter(None, [known.written])]), known.real)
    return {role: parts.get(role, PartValues("", "")) for role in (*real_parts, *parts)}


def _role_of_extra_parts(
    extra: list[str], written_head: list[str], real_parts: dict[NamePart, str], platform: str
) -> NamePart:
    if written_head[: len(extra)] != extra:
        return NamePart.SCHEMA
    # Before a two-part name, an extra part may as well be a catalog or a database.
    if NAME_PARTS.get(platform) == 2 or NamePart.INSTANCE not in real_parts:
        return NamePart.PREFIX
    return NamePart.INSTANCE


def _lowered(parts: list[str]) -> list[str]:
    return [part.lower() for part in parts]


def _case_of(parts: list[str]) -> str:
    name = ".".join(parts)
    return LOWER if name == name.lower() else name
