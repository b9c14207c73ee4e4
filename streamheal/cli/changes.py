"""What `history`, `repair scan`, `undo` and `redo` print alike: JSON Lines, and notes for the operator."""

import json
from collections.abc import Iterable
from typing import TextIO

import click

from streamheal.formats import encode
from streamheal.names.display import counted
from streamheal.repair.decisions import Repair
from streamheal.runtime.handover import where_the_ledger_is
from streamheal.settings import Settings

DRY_RUN = "This was a dry run. Add --apply to write."


def list_changes(repairs: Iterable[Repair], out: TextIO) -> int:
    """Gives the number of references."""
    lines = [
        {
            "entity": repair.stored.entity,
            "aspect": repair.stored.aspect_name,
            "before": change.before,
            "after": change.after,
            "rule": change.rule,
        }
        for repair in repairs
        for change in repair.changes
    ]
    write_json_lines(lines, out)
    return len(lines)


def write_json_lines(records: Iterable[object], out: TextIO) -> None:
    """In ASCII, so that they are safe to print."""
    out.writelines(json.dumps(json.loads(encode(record))) + "\n" for record in records)


def undecided_note(holds: int) -> str:
    return (
        f"{counted(holds, 'other')} may be meant too, but the time, rule or writer is no longer known. "
        "Select by --entity, --dataset or --platform."
    )


def echo_notes(*notes: tuple[object, str]) -> None:
    """Prints each note whose condition holds, on standard error."""
    for applies, note in notes:
        if applies:
            click.echo(note, err=True)


def echo_ledger_place(settings: Settings) -> None:
    click.echo(where_the_ledger_is(settings), err=True)
