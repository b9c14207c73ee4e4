"""Short stories, each of which once broke a promise. They hold whatever the generator makes of its seeds."""

import pytest

from tests.stories.estate import Edge, Setup, dataset, job
from tests.stories.events import (
    CollectGarbage,
    Configure,
    Describe,
    EditInUi,
    HardDelete,
    Patch,
    Race,
    Rest,
    SetStatus,
    Step,
    Write,
)
from tests.stories.generate import Story
from tests.stories.telling import Telling

A, UPPER_A, SHORT_A, DEV_A = (dataset(0, each) for each in ("real", "upper", "short", "dev"))
B, UPPER_B, SHORT_B, DEV_B, MOVED_B = (
    dataset(1, each) for each in ("real", "upper", "short", "dev", "moved")
)
JOB = job(1)
RETIRE, LIMITED, ALWAYS = Setup(stubs="retire"), Setup(dev_rule="limited"), Setup(dev_rule="always")


def column(source, target):
    return Edge(source, target, True)


def describe(urn):
    return Describe(urn=urn, writer="connector", via="rest")


def write(urn, *edges, writer="dbt", via="kafka"):
    return Write(urn=urn, edges=edges, writer=writer, via=via)


def patch(urn, *add, remove=(), writer="dbt", via="kafka"):
    return Patch(urn=urn, add=add, remove=remove, writer=writer, via=via)


def story(*events, setup=None, batch_consumer=False):
    return Story(setup or Setup(), (describe(A), describe(B), Rest(), *events), batch_consumer)


STORIES = {
    "undo holds back a stub's edge that only a healed edge kept from being carried": story(
        write(UPPER_B, Edge(A, UPPER_B)), write(B, Edge(UPPER_A, B), writer="connector")
    ),
    "undo gives a collected stub its lineage as it was written": story(
        write(UPPER_B, Edge(UPPER_A, UPPER_B)), CollectGarbage(), setup=RETIRE
    ),
    "undo brings back a stub whose table has moved since it was retired": story(
        write(UPPER_B, Edge(A, UPPER_B)),
        Rest(),
        describe(MOVED_B),
        Configure("moved", "moved"),
        write(B),
        setup=RETIRE,
    ),
    "a scan does not take one writer's names for those of the aspect's first writer": story(
        write(B, via="rest"),
        write(B, Edge(DEV_A, B), writer="sandbox", via="rest"),
        Step("scan"),
        setup=LIMITED,
    ),
    "a scan does not hide what a person did in the UI": story(
        write(B, Edge(UPPER_A, B), column(UPPER_A, B)), EditInUi(B, A), Step("scan")
    ),
    "a batch that is delivered twice keeps its original spellings": story(
        write(B), write(B, Edge(UPPER_A, B), writer="queries"), Step("relay", crash="after")
    ),
    "two spellings of one downstream column keep their own upstreams": story(
        write(JOB, column(A, B), column(SHORT_A, SHORT_B))
    ),
    "a remove takes away only the column edge that has its spelling of the downstream": story(
        patch(JOB, column(A, B), column(A, SHORT_B)), patch(JOB, remove=(column(A, SHORT_B),))
    ),
    "a column edge that is also written rightly stays when its downstream is healed": story(
        write(JOB, column(A, UPPER_B), column(UPPER_A, UPPER_B), via="rest")
    ),
    "an edge comes back if a remove of its old spelling took it from a producer": story(
        write(B, Edge(SHORT_A, B)),
        Rest(),
        patch(B, remove=(Edge(SHORT_A, B),)),
        write(B, Edge(A, B), writer="connector", via="rest"),
    ),
    "a recipe that was fixed stays fixed when the warehouse moves": story(
        write(UPPER_B, Edge(A, UPPER_B)), write(B), describe(MOVED_B), Configure("moved", "moved")
    ),
    "a name that is rewritten to a moved table follows it when the old table is deleted": story(
        describe(MOVED_B), write(JOB, Edge(JOB, SHORT_B)), Rest(), HardDelete(B), setup=Setup(moved="moved")
    ),
    "a recipe counts as fixed although the batch consumer gives its write no event": story(
        write(SHORT_B, Edge(A, SHORT_B)), write(B), write(B, writer="connector"), batch_consumer=True
    ),
    "a patch leaves column edges to the writer who stated them": story(
        patch(B, Edge(A, B), column(DEV_A, B), writer="sandbox", via="rest"),
        patch(B, remove=(Edge(A, B),), via="rest"),
        setup=LIMITED,
    ),
    "a retired stub comes back for a writer whom the rule does not cover": story(
        write(DEV_B),
        Rest(),
        patch(DEV_B, Edge(DEV_A, DEV_B), writer="sandbox"),
        setup=Setup(stubs="retire", dev_rule="limited"),
    ),
    "a stub stays while a sandbox's stub points at it": story(
        write(DEV_B, Edge(DEV_A, DEV_B), writer="sandbox"),
        write(DEV_A),
        write(JOB, Edge(DEV_B, JOB)),
        setup=Setup(stubs="retire", dev_rule="limited"),
    ),
    "a retired stub comes back when its real table becomes a stub too": story(
        write(UPPER_B), Rest(), HardDelete(B), write(B, via="rest"), setup=RETIRE
    ),
    "a collected stub that is written again and then deleted owns no edge": story(
        write(UPPER_B, Edge(A, UPPER_B)),
        CollectGarbage(),
        write(UPPER_B, Edge(A, UPPER_B), via="rest"),
        HardDelete(UPPER_B),
        setup=RETIRE,
    ),
    "a collected stub that gets a status at once keeps its edges": story(
        write(UPPER_B, Edge(A, UPPER_B)),
        CollectGarbage(),
        SetStatus(urn=UPPER_B, writer="airflow", via="rest", removed=False),
        setup=RETIRE,
    ),
    "a stub that is deleted while it is being retired owns no edge": story(
        write(UPPER_B, Edge(A, UPPER_B)),
        Step("everything"),
        Race(Step("retire"), HardDelete(UPPER_B)),
        setup=RETIRE,
    ),
    "a write that changes nothing does not keep a stub's edge from being carried": story(
        patch(B, remove=(Edge(DEV_A, B),), writer="queries"),
        patch(UPPER_B, Edge(A, UPPER_B), writer="queries"),
        Step("relay", crash="after"),
    ),
    "a write that has no event is dated by its producer, and not by the relay": story(
        write(B),
        patch(B, remove=(Edge(A, B),), writer="connector"),
        patch(SHORT_B, column(A, SHORT_B), via="rest"),
        batch_consumer=True,
    ),
    "a rule leaves alone another writer's column edge from the same table": story(
        patch(B, column(DEV_A, B), writer="sandbox"), patch(B, Edge(DEV_A, B)), setup=LIMITED
    ),
    "a rule leaves alone another writer's column edge to the same column": story(
        patch(JOB, column(A, DEV_B), writer="sandbox"), patch(JOB, column(SHORT_A, DEV_B)), setup=ALWAYS
    ),
    "an edge that two writers state is stored as each of them means it": story(
        patch(B, Edge(DEV_A, B), writer="sandbox"),
        patch(B, Edge(DEV_A, B)),
        Rest(),
        patch(B, Edge(DEV_A, B), writer="sandbox"),
        setup=ALWAYS,
    ),
    "the relay alone keeps both meanings of an edge that two writers state": story(
        patch(B, Edge(DEV_A, B), writer="sandbox"),
        patch(B, Edge(DEV_A, B)),
        setup=Setup(stubs="keep", repair=False, dev_rule="limited"),
    ),
    "a whole write ends earlier spellings although the relay has combined it with a patch": story(
        patch(B, Edge(A, B)),
        Rest(),
        write(B, Edge(UPPER_A, B)),
        patch(B, Edge(UPPER_A, B), writer="queries"),
        Rest(),
        Configure("repair", True),
        setup=Setup(stubs="keep", repair=False),
    ),
    "a recipe is not fixed if it has written the stub since, though an older write lands last": story(
        write(SHORT_B, via="rest"), write(SHORT_B, Edge(A, SHORT_B)), write(B), write(SHORT_B, via="rest")
    ),
    "a recipe that writes both names is not fixed, though its first write has no event": story(
        write(B), patch(SHORT_B, Edge(A, SHORT_B)), write(B), batch_consumer=True
    ),
    "a collected stub gets its lineage back with the writer of each edge": story(
        patch(SHORT_B, Edge(DEV_A, SHORT_B), writer="sandbox"),
        patch(SHORT_B, Edge(A, SHORT_B)),
        CollectGarbage(),
        Configure("stubs", "merge"),
        setup=Setup(stubs="retire", dev_rule="always"),
    ),
    "a name that is also written rightly stays known when a repair leaves its rewrite as it stands": story(
        write(SHORT_B, via="rest"),
        write(JOB, Edge(JOB, SHORT_B), Edge(UPPER_A, JOB), Edge(A, JOB)),
        Configure("repair", False),
        Rest(),
        Configure("stubs", "keep"),
    ),
    "a stub is not retired under an edge that a hard delete has taken from DataHub's graph": story(
        write(JOB, Edge(JOB, DEV_B), writer="sandbox"),
        write(DEV_B, writer="sandbox"),
        Rest(),
        HardDelete(DEV_B),
        write(DEV_B, Edge(A, DEV_B)),
        setup=Setup(stubs="retire", dev_rule="limited"),
    ),
    "a write that lacks a list which every patch leaves is a whole one": story(
        patch(JOB, Edge(JOB, UPPER_B), Edge(JOB, B), via="rest"), Rest(), write(JOB, Edge(JOB, B), via="rest")
    ),
}


@pytest.mark.parametrize("name", STORIES)
def test_a_short_story_breaks_no_promise(name):
    telling = Telling(STORIES[name])
    with telling.site:
        telling.run()
    assert not [kind for kind in telling.counts if kind.startswith("left out")]
