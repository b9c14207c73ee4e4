from pathlib import Path

import click

from streamheal.cli.options import Common, common_options, output_option
from streamheal.cli.stubs import list_curated, migrations_option

_IN_SHADOW = "shadow is true, so --apply changes no lineage. It only audits, for `history --shadow`."


@click.group("repair")
def command() -> None:
    """Heal lineage that DataHub has already stored."""


@command.command()
@click.option("--apply", is_flag=True, help="Write the repairs. Without it, they are only listed.")
@click.option(
    "--restart", is_flag=True, help="Start from the beginning, though an earlier scan was cut short."
)
@migrations_option
@common_options(output_option)
def scan(common: Common, apply: bool, restart: bool, migrations: Path | None) -> None:
    """Look at all lineage in GMS, and list each reference that can be healed."""
    from collections import Counter

    from streamheal.cli.changes import DRY_RUN, echo_ledger_place, list_changes
    from streamheal.cli.progress import progress_bars
    from streamheal.errors import StreamhealError
    from streamheal.names.display import counted
    from streamheal.repair.bookmark import ScanBookmark
    from streamheal.repair.retirement import ReviewedStubs
    from streamheal.repair.scan import Scan
    from streamheal.repair.session import causes, open_session

    echo_ledger_place(common.settings)
    settings = common.settings
    bookmark = ScanBookmark(settings) if apply else None
    if bookmark and restart:
        bookmark.clear()
    if bookmark and bookmark.resumes:
        click.echo("going on from where the last scan stopped; --restart starts again", err=True)
    counts, done, curated = Counter[str](), Counter[str](), dict[str, str]()
    opened = open_session(settings, "scan", apply=apply, shadow=settings.shadow)
    with opened as session, progress_bars() as show, common.open_output() as out:
        pages = Scan(
            session,
            lambda ledger: common.open_catalog(whole=True).healer(merges=ledger),
            bookmark,
            settings.shadow,
        )
        for page in pages:
            batch = page.batch
            done[page.kind] += page.entities
            curated |= batch.curated if isinstance(batch, ReviewedStubs) else {}
            counts.update(aspects=batch.aspects, waiting=batch.waiting)
            counts.update(repairs=len(batch.repairs), references=list_changes(batch.repairs, out))
            if page.total:
                show(page.kind, done[page.kind], page.total)
    if bookmark:
        bookmark.clear()
    list_curated(curated, migrations)
    verb = "repaired" if apply and not settings.shadow else "would be repaired"
    click.echo(
        f"lineage aspects: {counts['aspects']}, {verb}: {counts['repairs']} "
        f"({counted(counts['references'], 'reference')}), "
        f"waiting: {counts['waiting']}, left alone: {len(pages.undone)}"
        + ("" if apply else f"\n{DRY_RUN}")
        + (f"\n{_IN_SHADOW}" if settings.shadow else ""),
        err=True,
    )
    if apply and pages.undone:
        raise StreamhealError(
            f"{counted(len(pages.undone), 'aspect')} could not be repaired: {causes(pages.undone.values())}. "
            "Run the scan again"
        )
