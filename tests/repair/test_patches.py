"""Patches from acryl-datahub's own builders, applied as GMS applies them."""

import json

import pytest
from datahub.metadata.schema_classes import FineGrainedLineageClass, UpstreamClass
from datahub.specific.chart import ChartPatchBuilder
from datahub.specific.dashboard import DashboardPatchBuilder
from datahub.specific.datajob import DataJobPatchBuilder
from datahub.specific.dataset import DatasetPatchBuilder

from streamheal.errors import UnreadableError
from streamheal.heal.origins import Origins
from streamheal.heal.patches import heal_patch
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import references
from tests.support.metadata import CHART, JOB, VIEW, col, ds, happen, healer_of, table_of, upstream
from tests.support.patches import apply_patch, built

REAL, BROKEN, OTHER = ds("s3:b/t"), ds("s3:B/T"), ds("s3:B/t")
OUT = col(VIEW, "out")


def add(urn):
    return built(DatasetPatchBuilder(VIEW).add_upstream_lineage(UpstreamClass(urn, "TRANSFORMED")))


def remove(urn):
    return built(DatasetPatchBuilder(VIEW).remove_upstream_lineage(urn))


def column_edge(urn, to=OUT, transform=None):
    return FineGrainedLineageClass("FIELD_SET", "FIELD", [urn], [to], transform)


class Stored:
    """One aspect in GMS, behind a relay."""

    def __init__(self, entity=VIEW, name="upstreamLineage", datasets=None, **settings):
        self.table = table_of(datasets or {REAL: ["Id"]})
        self.healer = healer_of(self.table, **settings)
        self.entity, self.name, self.origins, self.aspect = entity, name, Origins(), None

    def patch(self, payload, adds=True):
        result = heal_patch(
            self.healer, Proposal(self.entity, self.name, payload), self.origins, "all" if adds else "none"
        )
        self.aspect = apply_patch(self.name, self.aspect, result.healed.aspect)
        return result

    @property
    def edges(self):
        return {urn for _, _, urn in references(self.name, self.aspect)}


@pytest.mark.parametrize("wrap", [lambda ops: ops, lambda ops: {"arrayPrimaryKeys": {}, "patch": ops}])
def test_an_add_heals_in_path_and_value_and_its_remove_takes_the_edge_away(wrap):
    stored = Stored()
    payload = stored.patch(wrap(add(BROKEN))).healed.aspect
    last = (payload["patch"] if isinstance(payload, dict) else payload)[-1]
    assert last["path"] == "/upstreams/" + REAL.replace("/", "~1")
    assert (last["value"]["dataset"], last["value"]["matchType"]) == (REAL, "NORMALIZED")
    assert type(payload) is type(wrap([]))
    assert len(stored.patch(wrap(remove(BROKEN))).redirected) == 1
    assert stored.edges == set()


def test_an_add_takes_away_the_broken_spelling():
    stored = Stored()
    stored.aspect = {"upstreams": [upstream(BROKEN)]}
    stored.patch(add(BROKEN))
    assert stored.edges == {REAL}


def test_an_add_takes_away_the_edge_that_it_made_before_the_exact_table_came():
    stored = Stored()
    stored.patch(add(BROKEN))
    happen(stored.table, BROKEN)
    stored.patch(add(BROKEN))
    assert stored.edges == {BROKEN}


def test_a_remove_that_the_ledger_does_not_know_is_not_healed():
    stored = Stored()
    stored.aspect = {"upstreams": [upstream(REAL)]}
    assert not stored.patch(remove(BROKEN)).healed.changed
    assert stored.edges == {REAL}


@pytest.mark.parametrize("second", [REAL, OTHER])
@pytest.mark.parametrize("order", [1, -1])
def test_an_edge_stays_until_the_last_of_its_spellings_is_removed(second, order):
    stored = Stored()
    spellings = [BROKEN, second][::order]
    for urn in spellings:
        stored.patch(add(urn))
    stored.patch(remove(spellings[0]))
    assert stored.edges == {REAL}
    stored.patch(remove(spellings[1]))
    assert stored.edges == set()


def test_a_remove_by_the_healed_name_works():
    stored = Stored()
    stored.patch(add(BROKEN))
    stored.patch(remove(REAL))
    assert (stored.edges, stored.origins.pairs()) == (set(), set())


def test_under_skip_only_the_remove_of_a_healed_edge_changes():
    stored = Stored()
    stored.patch(add(BROKEN))
    assert not stored.patch(add(BROKEN) + add(ds("s3:x")), adds=False).healed.changed
    stored.patch(remove(BROKEN) + add(OTHER), adds=False)
    assert stored.edges == {ds("s3:x"), OTHER}


@pytest.mark.parametrize("transform", [None, "a / b"])
def test_column_lineage_heals_and_is_removed(transform):
    stored, edge = Stored(), column_edge(col(BROKEN, "ID"), transform=transform)
    stored.patch(built(DatasetPatchBuilder(VIEW).add_fine_grained_lineage(edge)))
    assert stored.edges == {OUT, col(REAL, "Id")}
    stored.patch(built(DatasetPatchBuilder(VIEW).remove_fine_grained_lineage(edge)))
    assert stored.edges == set()


@pytest.mark.parametrize("upstream_column", [col(BROKEN, "ID"), col(REAL, "Id")])
def test_a_remove_follows_a_healed_downstream_column(upstream_column):
    stored = Stored(datasets={REAL: ["Id"], VIEW: ["Out"]}, downstream=True)
    stored.patch(built(DatasetPatchBuilder(VIEW).add_fine_grained_lineage(column_edge(upstream_column))))
    assert stored.edges == {col(VIEW, "Out"), col(REAL, "Id")}
    stored.patch(built(DatasetPatchBuilder(VIEW).remove_fine_grained_lineage(column_edge(upstream_column))))
    assert stored.edges == set()


@pytest.mark.parametrize(
    ("builder", "name", "edges"),
    [
        (
            DataJobPatchBuilder(JOB).add_input_dataset(BROKEN).add_output_dataset(OTHER),
            "dataJobInputOutput",
            {REAL, OTHER},
        ),
        (ChartPatchBuilder(CHART).add_input_edge(BROKEN), "chartInfo", {REAL}),
        (ChartPatchBuilder(CHART).add_inputs([BROKEN]), "chartInfo", {REAL}),
        (DashboardPatchBuilder("urn:li:dashboard:(a,b)").add_dataset_edge(BROKEN), "dashboardInfo", {REAL}),
        (DashboardPatchBuilder("urn:li:dashboard:(a,b)").add_datasets([BROKEN]), "dashboardInfo", {REAL}),
        (
            DatasetPatchBuilder(VIEW).set_upstream_lineages([UpstreamClass(BROKEN, "COPY")]),
            "upstreamLineage",
            {REAL},
        ),
    ],
)
def test_every_builder_heals(builder, name, edges):
    stored = Stored(builder.urn, name)
    healed = stored.patch(built(builder)).healed.aspect
    assert stored.edges == edges
    assert "B/T" not in json.dumps([operation.get("value") for operation in healed])


def test_a_field_of_a_job_heals_in_path_and_value():
    stored, urn = Stored(JOB, "dataJobInputOutput"), col(BROKEN, "id")
    (operation,) = built(DataJobPatchBuilder(JOB).add_input_dataset_field(urn))
    stored.patch([{**operation, "value": urn}])  # the builder's own value is {}, which GMS refuses
    assert stored.edges == {col(REAL, "Id")}


def test_other_operations_and_an_add_that_disagrees_with_itself_pass():
    payload = [
        {"op": "add", "path": "/title", "value": BROKEN},
        {**add(BROKEN)[0], "value": upstream(OTHER)},
        {"op": "test", "path": add(BROKEN)[0]["path"]},
    ]
    assert (
        heal_patch(
            healer_of([REAL]), Proposal(VIEW, "upstreamLineage", payload), Origins(), "all"
        ).healed.aspect
        is payload
    )


@pytest.mark.parametrize(
    "payload", [{}, None, [1], [{"op": "add"}], [{"op": "add", "path": "/upstreams", "value": 1}]]
)
def test_a_patch_of_the_wrong_shape_is_unreadable(payload):
    with pytest.raises(UnreadableError):
        Stored().patch(payload)
