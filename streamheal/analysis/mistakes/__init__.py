"""The kinds of mistake that writers make in names. To add one, write its module and list it in MISTAKES."""

from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module

from streamheal.analysis.matching.changes import NameChange
from streamheal.analysis.mistakes.kind import NameDifference, PartMistake, Risk, UrnPart, WholeNameMistake

MISTAKES: list[PartMistake | WholeNameMistake] = [
    import_module(f"{__name__}.{module}").MISTAKE
    for module in (
        "misspelt_platform",
        "other_view",
        "other_engine",
        "other_product",
        "other_environment",
        "missing_part",
        "needless_part",
        "extra_part",
        "other_punctuation",
        "other_instance",
        "other_database",
        "other_schema",
        "temporary_table",
        "other_suffix",
        "inside_folder",
        "table_location",
    )
]
"""For each part of a URN that is wrong, the first mistake that spots it wins."""


@lru_cache(100_000)
def mistakes_in(names: NameDifference) -> tuple[tuple[PartMistake, ...], Risk] | None:
    """The mistake in each part that differs, and the highest of their risks. None if a part has none."""
    change = names.change
    if any(part.endswith("/") for part in (*change.head, *change.to_head)):
        return None  # another bucket or folder holds other files
    found: dict[PartMistake, Risk] = {}
    for part in _wrong_parts(change):
        for mistake in _mistakes_of(part):
            if (risk := mistake.spot(names)) is not None:
                found[mistake] = risk
                break
        else:
            return None
    return (tuple(found), max(found.values())) if found else None


def suffix_of(table: str) -> str:
    """The end of a table's name that some mistake may have added, or nothing."""
    for mistake in _mistakes_of(UrnPart.SUFFIX):
        if mistake.suffix and (found := mistake.suffix.search(table)):
            return found[0]
    return ""


def _mistakes_of(part: UrnPart) -> list[PartMistake]:
    return [each for each in MISTAKES if isinstance(each, PartMistake) and each.part is part]


def _wrong_parts(change: NameChange) -> Iterator[UrnPart]:
    if change.platform != change.to_platform:
        yield UrnPart.PLATFORM
    if change.changes_env:
        yield UrnPart.ENV
    if change.head != change.to_head:
        yield UrnPart.PREFIX
    if change.suffix:
        yield UrnPart.SUFFIX
