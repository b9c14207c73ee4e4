"""How whole the graph is that DataHub holds today. `report` shows this, and the service exports it."""

from collections import Counter
from collections.abc import Collection

from streamheal.analysis.dry_run import DryRun
from streamheal.analysis.estate import Estate
from streamheal.analysis.model import BeforeAndAfter, GraphHealth
from streamheal.analysis.wholeness import EdgeCounter
from streamheal.lineage.graph import GraphEdge, StoredLineage


def measure_health(
    estate: Estate, run: DryRun, today: StoredLineage
) -> tuple[GraphHealth, BeforeAndAfter, BeforeAndAfter]:
    """Counts the edges that producers mean in three graphs: as written, as `run` heals them, and `today`.

    Returns today's figures, and then the other two for table edges and for column edges.
    """
    counter = EdgeCounter(estate, run.moves)
    healed = run.stored.table_edges()
    intended, stored = (
        counter.table_edges(healed),
        estate.edges if today is estate.stored else today.table_edges(),
    )
    written_columns, healed_columns = (
        dict.fromkeys(estate.stored.column_edges()),
        set(run.stored.column_edges()),
    )
    stored_columns = written_columns if today is estate.stored else set(today.column_edges())
    columns = counter.column_edges(written_columns, healed_columns)
    health = GraphHealth(
        intended.count(stored),
        columns.count(stored_columns),
        intended.healed(estate.edges, stored),
        columns.healed(written_columns, stored_columns),
        _by_writer(estate, set(intended.broken(stored))),
    )
    return health, intended.compare(estate.edges, healed), columns.compare(written_columns, healed_columns)


def _by_writer(estate: Estate, edges: Collection[GraphEdge]) -> dict[str, int]:
    """Counts each edge for the last writer that stated it. The largest count comes first."""
    writers = {edge: write.writer.name for write in estate.writes for edge in write.drawn() if edge in edges}
    return dict(sorted(Counter(writers.values()).items(), key=lambda each: (-each[1], each[0])))
