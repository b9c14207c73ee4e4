"""The causes of a broken or unchecked reference: how each is worded, and what to do about it."""

from functools import cache
from typing import NamedTuple


class CauseWording(NamedTuple):
    """How a report words one cause, and what it tells the reader to do."""

    title: str
    advice: str = ""


_CHOOSE = "A tie is refused. Delete the wrong one, or choose one in heal.pins."
_PREFIX = "If both are one table, {} the prefix in heal.rewrites, or correct the recipe that refers to it."
_ASK_AGAIN = "DataHub did not answer. Run this again."

CAUSES = {
    # What a rule heals, by the name of the rule.
    "case": CauseWording("Letter case"),
    "quotes": CauseWording("Quoted or escaped name"),
    "paths": CauseWording("Spelling of a path"),
    "partitions": CauseWording("Partition of a table"),
    "shards": CauseWording("Shard of a table"),
    "twins": CauseWording("Stub of a described table"),
    "stub": CauseWording(
        "Stub of a described table", "With heal.stubs: merge, its lineage goes to that table."
    ),
    "column_spelling": CauseWording("Spelling of a column"),
    "qualified_columns": CauseWording("Column named with its table"),
    "pin": CauseWording("Pinned name"),
    "expression": CauseWording("Path expression"),
    "rewrite": CauseWording("Rewritten name"),
    "rename": CauseWording("Old name of a renamed table"),
    # What only a person can settle.
    "tie": CauseWording("Tie", _CHOOSE),
    "soft_deleted": CauseWording(
        "Soft-deleted dataset", "Restore the dataset, or ingest what refers to it again."
    ),
    "other_environment": CauseWording(
        "Another environment",
        "If both are one table, map it with to_env in heal.rewrites. If not, ingest the missing one.",
    ),
    "missing_instance": CauseWording("Missing instance or database", _PREFIX.format("add")),
    "extra_instance": CauseWording("Extra instance or database", _PREFIX.format("remove")),
    "other_instance": CauseWording("Another instance or database", _PREFIX.format("replace")),
    "other_platform": CauseWording(
        "Another platform",
        "If both are one table, map it with to_platform in heal.rewrites. If not, ingest the missing one.",
    ),
    "suffix": CauseWording("Suffix on the table's name", "Drop the suffix in heal.rewrites."),
    "letters": CauseWording("Spelling of a character", "If both are one table, send it there in heal.pins."),
    "inside_dataset": CauseWording(
        "Folder or file inside a dataset", "If it is a part of that dataset, send it there in heal.paths."
    ),
    "folder_of_datasets": CauseWording(
        "Folder that holds datasets", "Name each of them at the source, or choose one in heal.pins."
    ),
    "moved": CauseWording(
        "Database that has moved", "Send the old names on with `always: true` in heal.rewrites."
    ),
    "table_location": CauseWording("Storage path of a table", "Map the path to its table in heal.rewrites."),
    "empty_platform": CauseWording(
        "Platform not ingested", "The catalog has nothing of this platform. Ingest it."
    ),
    "no_dataset": CauseWording("No such dataset", "Ingest the dataset, or correct the name at its source."),
    "similar_column": CauseWording(
        "Similar column", "A loose match is never written. Correct the source, or ingest the schema again."
    ),
    "no_column": CauseWording("No such column", "Correct the source, or ingest the schema again."),
    "ambiguous_column": CauseWording(
        "Tie between columns", "A tie is refused. Correct the name at its source."
    ),
    "self_loop": CauseWording(
        "Would point at itself", "The only match is the entity itself. Correct the source."
    ),
    "stub_has_upstreams": CauseWording(
        "Stub with upstreams", "Leaving it would cut a path. Set heal.stubs to merge."
    ),
    "malformed": CauseWording("Not a valid URN", "Correct it at its source."),
    "no_target": CauseWording("Target of a pin or rename is missing", "Correct the target, or ingest it."),
    "undone": CauseWording("Held back by an undo", "`streamheal undo --list` shows it, and `redo` lifts it."),
    # Where a walk upstream ends.
    "no_upstream": CauseWording(
        "No upstream recorded",
        "None for a source. Otherwise turn on lineage in what builds it, or try --scan if you have not.",
    ),
    "no_inputs": CauseWording(
        "Names no input", "Turn on lineage in its recipe, or give the task its inlets."
    ),
    "not_described": CauseWording("Stub that no connector has described", "Ingest it, or correct the name."),
    "no_entity": CauseWording("No such entity", "Ingest it, or correct the URN."),
    "removed_entity": CauseWording("Soft-deleted", "Restore it, or ingest what refers to it again."),
    # Why nothing was decided.
    "out_of_scope": CauseWording("Out of scope", "The settings leave it out."),
    "skipped_pipeline": CauseWording("Skipped pipeline", "heal.skip_pipelines leaves it out."),
    "never": CauseWording("Never healed", "heal.never leaves it as it is."),
    "not_a_dataset": CauseWording(
        "Not a dataset", "The catalog that was read has only datasets and their columns."
    ),
    "column_unchecked": CauseWording("Table without a schema", "The table exists. Ingest its schema."),
    "incomplete_table": CauseWording(
        "Catalog incomplete", "Set datahub.server, or run `streamheal catalog sync`."
    ),
    "lookup_failed": CauseWording("Look-up failed", _ASK_AGAIN),
    "schema_lookup_failed": CauseWording("Look-up of the schema failed", _ASK_AGAIN),
}

NEVER_INGESTED = frozenset({"no_dataset", "empty_platform"})
"""The causes of a reference to a dataset that nothing in the catalog fits."""

FAILURES = frozenset({"incomplete_table", "lookup_failed", "schema_lookup_failed"})
"""The causes of an unchecked reference that nobody chose. Such a reference may well be broken."""


def describe(cause: str) -> CauseWording:
    return CAUSES.get(cause) or CauseWording(cause.replace("_", " ").capitalize())


@cache
def cause_of_rule(rule: str) -> str:
    """Of rules that combined, the most telling: nearly any of them can come with `case`."""
    names = rule.split("+")
    return "rename" if "rename" in names else next((name for name in names if name != "case"), "case")
