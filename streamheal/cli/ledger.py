"""Gives the commands that only read what the ledger of a live install knows, if there is one to ask."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

import click

from streamheal.cli.options import Common
from streamheal.errors import StreamhealError
from streamheal.ledger.local import ledger_file
from streamheal.repair.install import LiveInstall, open_install
from streamheal.runtime.handover import where_the_ledger_is
from streamheal.settings import Settings

Found = TypeVar("Found")

_SAID = "streamheal.said_where_the_ledger_is"
_UNREAD = "The ledger could not be read, so what was healed or undone is left out"


def open_live_install(common: Common, notes: list[str], *, required: bool = False) -> LiveInstall | None:
    """As `from_ledger`. The install stays open until the command ends."""
    stack = click.get_current_context().with_resource(ExitStack())
    return from_ledger(common, partial(open_install, stack), notes, required=required)


def from_ledger(
    common: Common, read: Callable[[Settings], Found], notes: list[str], *, required: bool = False
) -> Found | None:
    """None where the catalog is files, or there is no ledger.

    If the ledger cannot be read, `notes` is told so, and no later call waits for it again. If it is
    `required`, that raises StreamhealError instead.
    """
    settings = common.settings
    if common.catalog_files or not (settings.has_kafka or ledger_file(settings.state_dir).exists()):
        return None
    shared = click.get_current_context().meta
    if not shared.get(_SAID):
        shared[_SAID] = True
        click.echo(where_the_ledger_is(settings), err=True)
    try:
        return None if any(note.startswith(_UNREAD) for note in notes) else read(settings)
    except StreamhealError as error:
        if required:
            raise
        notes.append(f"{_UNREAD}: {error}")
        return None
