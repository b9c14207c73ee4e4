"""What becomes of merged stubs when the estate changes."""

from tests.support.metadata import col, lineage, upstream

LINEAGE = "upstreamLineage"
MERGE = {"stubs": "merge", "patches": "heal", "same_platform": True, "downstream": True}


def test_a_whole_write_lands_after_a_column_patch_of_the_stub(datahub, names, install):
    real, stub = names.dataset("snowflake:db.s.orders"), names.dataset("snowflake:DB.S.ORDERS")
    source, other = names.dataset("postgres:app.orders"), names.dataset("postgres:app.refunds")
    for urn in (real, source, other):
        datahub.describe(urn, "id")
    install.start(heal=MERGE)
    column_edge = f"/fineGrainedLineages/NONE/{col(stub, 'id')}/NONE/{col(source, 'id')}"
    patch = [
        {"op": "add", "path": f"/upstreams/{source}", "value": upstream(source)},
        {"op": "add", "path": column_edge, "value": {"confidenceScore": 1.0}},
    ]
    install.send(stub, LINEAGE, patch, "PATCH", pipelineName="querylog")
    install.await_relay()
    install.await_rest()
    install.send(real, LINEAGE, lineage(other), pipelineName="snowflake")
    install.await_relay()
    datahub.assert_graph({(source, stub), (source, real), (other, real)})
    assert (col(real, "id"), "DownstreamOf") in datahub.edges_to(col(source, "id"))
