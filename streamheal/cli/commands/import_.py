import sys
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamheal.cli.options import Common, catalog_option, common_options, output_option

if TYPE_CHECKING:
    from streamheal.csv_import.trail import Trail
    from streamheal.lineage.proposal import Proposal


def _template(context: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked:
        from streamheal.csv_import.header import TEMPLATE

        click.echo(TEMPLATE, nl=False)
        context.exit()


def _separator(_context: click.Context, _: click.Parameter, given: str | None) -> str | None:
    separator = "\t" if given in ("tab", r"\t") else given
    if separator is not None and (len(separator) != 1 or separator in '" \r\n' or separator.isalnum()):
        raise click.BadParameter("give `tab`, or one character that is no letter, digit, space or quote")
    return separator


def _encoding(_context: click.Context, _: click.Parameter, given: str | None) -> str | None:
    try:
        b"ab".decode(given or "ascii", "replace")
    except (LookupError, UnicodeError):
        raise click.BadParameter("give the name of a text encoding, such as cp1251 or shift_jis") from None
    return given


@click.command("import")
@click.argument("file")
@click.option(
    "--unknown",
    type=click.Choice(["skip", "partial", "full"]),
    default="partial",
    show_default=True,
    help="For a dataset that the catalog lacks: skip its rows, create only its key, or create it with its "
    "name and type. Columns are never created.",
)
@click.option(
    "--fail-on-errors/--no-fail-on-errors",
    default=True,
    show_default=True,
    help="Write nothing if any row has an error, or leave out just those rows.",
)
@click.option("--case-sensitive", is_flag=True, help="Take names that differ by case for different assets.")
@click.option("--separator", callback=_separator, help="One character, or `tab`. Detected by default.")
@click.option(
    "--encoding", callback=_encoding, help="Such as cp1250. The default is Unicode, or else Windows-1252."
)
@click.option(
    "--to",
    type=click.Choice(["file", "kafka", "gms"]),
    default="file",
    show_default=True,
    help="Write a metadata file, publish to topics.input, or send to datahub.server.",
)
@click.option(
    "--batch-size",
    type=click.IntRange(1),
    default=200,
    show_default=True,
    help="The most proposals in one call to GMS, or between two waits for Kafka.",
)
@click.option(
    "--prune/--no-prune",
    default=None,
    help="Remove the edges that an earlier import gave the file's jobs and that the file no longer has. "
    "On by default when GMS is the catalog or the destination, unless another file adds to the job.",
)
@click.option("--dry-run", is_flag=True, help="Check and count, but write nothing.")
@click.option(
    "--template",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_template,
    help="Print a file to start from, and exit.",
)
@common_options(catalog_option, output_option)
def command(
    common: Common,
    file: str,
    separator: str | None,
    encoding: str | None,
    to: str,
    batch_size: int,
    dry_run: bool,
    **chosen: Any,
) -> None:
    """Import lineage from a CSV file.

    FILE is a path, - for standard input, or an s3://, gs:// or abfs:// URL.
    """
    from streamheal.csv_import.importer import prepare
    from streamheal.csv_import.options import Options
    from streamheal.csv_import.report import Reporter
    from streamheal.csv_import.sheet import Sheet
    from streamheal.csv_import.source import open_source
    from streamheal.gms.client import Gms

    settings, output, options = common.settings, common.output, Options(**chosen)
    needs_gms = to == "gms" or options.prune
    if output and to != "file":
        raise click.UsageError(f"-o and --to {to} exclude each other")
    if output and output.exists() and Path(file).exists() and output.samefile(file):
        raise click.UsageError("-o names the file that is being imported")
    if needs_gms and not settings.datahub.server:
        raise click.UsageError(f"{'--prune' if options.prune else '--to gms'} needs datahub.server to be set")
    reads_gms = needs_gms or (settings.datahub.server and not common.catalog_files)
    gms = Gms(settings.datahub) if reads_gms else None
    held_by = "--dry-run" if dry_run else "shadow" if settings.shadow and to != "file" else None

    with open_source(file) as source, closing(Reporter(sys.stderr)) as report:
        sheet = Sheet(source, separator, encoding)
        catalog = common.open_catalog(whole=True)
        with prepare(sheet, catalog.table, catalog.healer, gms, settings, options, report) as proposals:
            if held_by:
                deque(proposals, maxlen=0)
                report.say(f"{held_by}: {proposals.count} proposals were not written")
            else:
                with ExitStack() as stack:
                    trail = proposals.trail = _trail(to, common, stack)
                    everything = chain(proposals, catalog.offline_healer().additions())
                    _write(everything, to, common, batch_size, trail)
        pruned = f", {proposals.pruned} pruned" if proposals.pruned or options.prune else ""
        report.say(f"{report.counts}{pruned}")


def _trail(to: str, common: Common, stack: ExitStack) -> "Trail | None":
    """A file is not audited, since it may never be ingested."""
    if to == "file":
        return None
    from streamheal.csv_import.trail import open_trail

    return stack.enter_context(open_trail(common.settings))


def _write(
    proposals: Iterable["Proposal"], to: str, common: Common, batch_size: int, trail: "Trail | None"
) -> None:
    from streamheal.csv_import.writer import send
    from streamheal.wire.files import write_proposals

    def send_by(write: Callable[[Sequence["Proposal"]], None]) -> None:
        def after_the_audit(batch: Sequence["Proposal"]) -> None:
            if trail:
                trail.flush()
            write(batch)

        send(proposals, after_the_audit, batch_size)

    if to == "gms":
        from streamheal.gms.client import Gms

        send_by(Gms(common.settings.datahub).write)
    elif to == "kafka":
        from streamheal.kafka.publisher import publisher

        with publisher(common.settings) as publish:
            send_by(publish)
    else:
        with common.open_output() as out:
            write_proposals(proposals, out, compact=True)
