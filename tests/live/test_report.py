"""The earlier versions that a live GMS keeps tell which writer erased an edge."""

from streamheal.analysis.erased import find_erasures, history_in_gms
from streamheal.gms.client import Gms
from streamheal.lineage.proposal import Proposal
from streamheal.settings.service import DataHubSettings
from tests.support.metadata import lineage

LINEAGE = "upstreamLineage"


def test_the_edge_that_a_second_writer_erased_is_found_with_both_writers(datahub, names):
    table, first, second = (names.dataset(f"hive:db.{name}") for name in ("t", "first", "second"))
    datahub.write(table, LINEAGE, lineage(first), runId="dbt-2026_01_01-02_00_00")
    datahub.write(table, LINEAGE, lineage(second), runId="hive-2026_01_02-02_00_00")
    gms = Gms(DataHubSettings(server=datahub.url, token=datahub.token, timeout_seconds=60))
    entity = gms.read([table], [LINEAGE])[table]
    stored = Proposal(table, LINEAGE, entity.aspects[LINEAGE], "UPSERT", entity.system_metadata[LINEAGE])
    history = history_in_gms(gms, [stored])
    (row,) = find_erasures(lambda: history, {})
    assert (row.writer, row.erased_by, row.edges) == ("dbt", "hive", [(first, table)])
