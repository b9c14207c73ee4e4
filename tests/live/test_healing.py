"""One broken reference, by each way that it can be written and healed."""

from tests.support.metadata import lineage, upstream, upstreams_of
from tests.support.world import eventually

LINEAGE = "upstreamLineage"
REPAIR_ALONE = {"relay": {"enabled": False}, "repair": {"enabled": True}}


def test_the_relay_heals_a_whole_write_and_a_patch_before_they_are_stored(datahub, names, install):
    orders, refunds = names.dataset("snowflake:db.s.orders"), names.dataset("snowflake:db.s.refunds")
    broken = names.dataset("snowflake:DB.S.ORDERS"), names.dataset("snowflake:DB.S.REFUNDS")
    view = names.dataset("looker:shop.view")
    datahub.describe(orders)
    datahub.describe(refunds)
    install.start(heal={"patches": "heal"})
    install.send(view, LINEAGE, lineage(broken[0]))
    add = {"op": "add", "path": f"/upstreams/{broken[1]}", "value": upstream(broken[1])}
    install.send(view, LINEAGE, [add], "PATCH")
    install.await_relay()
    datahub.assert_graph({(orders, view), (refunds, view)})
    assert datahub.entity(view, LINEAGE)[LINEAGE]["systemMetadata"]["version"] == "2"


def test_repair_heals_a_write_once_its_table_arrives_and_undo_takes_that_back(datahub, names, install):
    real, broken = names.dataset("snowflake:db.s.orders"), names.dataset("snowflake:DB.S.ORDERS")
    view = names.dataset("looker:shop.view")
    install.start(**REPAIR_ALONE)
    datahub.write(view, LINEAGE, lineage(broken), pipelineName="looker")
    datahub.describe(real)
    datahub.assert_graph({(real, view)})
    assert datahub.upstreams(view) == {real}
    install.command("undo", "--pipeline", "looker", "--apply")
    install.await_rest()
    datahub.assert_graph({(broken, view)})


def test_repair_keeps_what_a_person_edits_in_the_ui(datahub, names, install):
    real, broken = names.dataset("snowflake:db.s.orders"), names.dataset("snowflake:DB.S.ORDERS")
    view, by_hand = names.dataset("looker:shop.view"), names.dataset("postgres:app.orders")
    datahub.describe(real)
    datahub.describe(by_hand)
    install.start(**REPAIR_ALONE)
    datahub.send(view, LINEAGE, lineage(broken))
    eventually(lambda: upstreams_of(datahub.aspect(view, LINEAGE) or lineage()) == [real])
    datahub.edit_lineage(view, add=[by_hand], remove=[real])
    install.await_rest()
    datahub.assert_graph({(by_hand, view)})
