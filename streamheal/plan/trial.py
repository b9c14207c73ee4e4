"""Tries some settings in a dry run, and finds the paths that they cut."""

from collections.abc import Collection
from dataclasses import dataclass

from streamheal.analysis.dry_run import DryRun, dry_run
from streamheal.analysis.estate import Estate
from streamheal.analysis.remedies import MakeHealer
from streamheal.lineage.graph import GraphEdge, StoredLineage
from streamheal.names.urns import table_of
from streamheal.plan.cuts import find_cuts
from streamheal.plan.model import Cut
from streamheal.settings import HealSettings


@dataclass
class Trial:
    """Some settings, and what a dry run of them gave."""

    settings: HealSettings
    run: DryRun
    edges: Collection[GraphEdge]
    cuts: list[Cut]


def try_settings(estate: Estate, make_healer: MakeHealer, settings: HealSettings, *, quiet: bool) -> Trial:
    run = dry_run(estate, make_healer(settings), quiet=quiet)
    edges, meant = run.stored.table_edges(), estate.evidence.meant | run.moves
    cuts = find_cuts(estate.edges, edges, estate.stored.other_edges(), meant)
    columns = find_cuts(_joined_by_columns(estate.stored), _joined_by_columns(run.stored), (), meant)
    cuts += [cut for cut in columns if cut not in cuts]
    # Where two writers are known to mean different tables by one name, no real path ever joined them.
    two_tables = estate.evidence.refuted | (run.moves.keys() & estate.inventory.described.keys())
    two_tables.update(use.name for use in (run.uses if cuts else ()) if use.target != meant[use.name])
    return Trial(settings, run, edges, [cut for cut in cuts if two_tables.isdisjoint(cut.through)])


def _joined_by_columns(stored: StoredLineage) -> set[GraphEdge]:
    """The tables that a column edge joins. Such a path can be cut while that of the tables is whole."""
    return {(table_of(start), table_of(end)) for start, end, _ in stored.column_edges()}
