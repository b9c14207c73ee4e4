"""Finds the column of a schema that a field path means, under the rules that are on."""

from collections.abc import Collection
from typing import NamedTuple

from streamheal.names.fields import V2_PREFIX, respell
from streamheal.names.quoting import bare, quoted_parts, unquote
from streamheal.names.urns import escape, parse_dataset
from streamheal.resolve.casing import Columns
from streamheal.resolve.results import Reason


class Column(NamedTuple):
    """A column as its schema spells it, with the rules that found it."""

    path: str
    rules: tuple[str, ...]


def find_column(schema: Columns, path: str, rules: Collection[str], dataset: str) -> Column | Reason:
    """The path as it is, or else without the name of its table. `dataset` is the URN that has the schema."""
    found = _find(schema, path, rules)
    if found is not Reason.NO_COLUMN or "qualified_columns" not in rules:
        return found
    first, _, rest = path.partition(".")
    table, urn = unquote(first), parse_dataset(dataset)
    if not (rest and urn and f".{urn.name}".lower().endswith(f".{table}".lower())) or schema.casings(table):
        return found
    found = _find(schema, rest, rules)
    return found if isinstance(found, Reason) else Column(found.path, (*found.rules, "qualified_columns"))


def _find(schema: Columns, path: str, rules: Collection[str]) -> Column | Reason:
    """Exact, then case, then quotes, then spelling. A tie at any step is refused."""
    used: tuple[str, ...] = ()
    column = schema.match(path)
    if column is None and "quotes" in rules and not (path.startswith(V2_PREFIX) or schema.casings(path)):
        # A schema writes a column that has a dot in its name without quotes, as it writes a nested one.
        unquoted = unquote(path) if schema.casings(unquote(path)) else ".".join(map(bare, quoted_parts(path)))
        if unquoted not in ("", path):
            path, used, column = unquoted, ("quotes",), schema.match(unquoted)
    if column == path:
        return Column(path, used)
    if column is not None and "case" in rules:
        return Column(column, (*used, "case"))
    names = schema.spellings(path) if "column_spelling" in rules else ()
    if len(names) == 1 and (column := schema.match(respell(escape(path), names[0]))):
        return Column(column, (*used, "column_spelling"))
    return Reason.AMBIGUOUS_COLUMN if len(names or schema.casings(path)) > 1 else Reason.NO_COLUMN
