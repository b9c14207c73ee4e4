from urllib.parse import quote_plus

import pytest
from datahub.metadata.urns import Urn
from hypothesis import given, settings
from hypothesis import strategies as st

from streamheal.openlineage.changes import changes_of
from streamheal.openlineage.lineage import EventLineage
from streamheal.openlineage.naming.platforms import PLATFORMS
from streamheal.openlineage.naming.urns import orchestrator_of
from streamheal.openlineage.proposals import all_proposals
from streamheal.wire.files import as_item
from tests.support.metadata import col, ds, healer_of
from tests.support.openlineage import (
    FLOW,
    JOB,
    NOON,
    RUN,
    convert,
    dataset,
    event,
    lineage_of,
    status_of,
    stored,
)

PG = "postgres://h:5432"
CATALOG = {"postgres:db.s.a": ["id"], "postgres:db.s.b": ["id"], "postgres:db.s.out": ["total"]}
A, B = dataset(PG, "DB.S.A"), dataset(PG, "DB.S.B")
OUT = dataset(PG, "DB.S.OUT", columns={"TOTAL": (PG, "DB.S.A", "ID")})


def proposals(*events, catalog=CATALOG, **heal):
    lineage = EventLineage()
    for each in events:
        lineage.add(convert(each, catalog, **heal))
    return [as_item(proposal) for proposal in all_proposals(changes_of(lineage))]


def test_both_ends_and_their_columns_link_whatever_the_scope_settings_say():
    written = proposals(event(inputs=[A], outputs=[OUT]), same_platform=False, downstream=False)
    assert lineage_of(stored(written)) == (
        [ds("postgres:db.s.a")],
        [ds("postgres:db.s.out")],
        [(col("postgres:db.s.a", "id"), col("postgres:db.s.out", "total"))],
    )


def test_an_event_makes_a_flow_a_job_and_a_run_and_writes_to_no_dataset():
    parent = {
        "runId": RUN.rpartition(":")[2],
        "facets": {"parent": {"run": {"runId": "p"}}, "mine": {"x": 1}},
    }
    job = {"namespace": "etl", "name": "daily.load", "facets": {"documentation": {"description": "Loads"}}}
    model = stored(proposals({**event(inputs=[A, dataset(PG, "no.such.table")], job=job), "run": parent}))
    assert set(model.entities) == {FLOW, JOB, RUN}
    assert model.aspect(FLOW, "dataFlowInfo") == {"name": "daily", "customProperties": {}}
    info = {"name": "load", "type": {"string": "spark"}, "flowUrn": FLOW, "description": "Loads"}
    assert model.aspect(JOB, "dataJobInfo") == {**info, "customProperties": {}}
    assert lineage_of(model)[0] == [ds("postgres:db.s.a"), ds("postgres:no.such.table")]
    relationships = model.aspect(RUN, "dataProcessInstanceRelationships")
    assert (relationships["parentTemplate"], relationships["parentInstance"][-2:]) == (JOB, ":p")


STORY = [
    event("START", [A], second=1),
    event("RUNNING", [B], second=2),
    event("OTHER", [], [OUT], second=3),
    event("COMPLETE", second=9),
]


@settings(max_examples=20)
@given(st.lists(st.sampled_from(STORY), max_size=3).flatmap(lambda repeats: st.permutations(STORY + repeats)))
def test_a_run_adds_up_in_any_order_and_with_repeats(events):
    assert proposals(*events) == proposals(*STORY)
    one_by_one = stored([item for each in events for item in proposals(each)])
    assert lineage_of(one_by_one) == (
        [ds("postgres:db.s.a"), ds("postgres:db.s.b")],
        [ds("postgres:db.s.out")],
        [(col("postgres:db.s.a", "id"), col("postgres:db.s.out", "total"))],
    )


def test_nothing_that_another_writer_gave_the_job_is_erased():
    model = stored(proposals(event("START", [A])))
    mine = {"description": "Mine", "customProperties": {"a": "b"}}
    model.write(JOB, "dataJobInfo", {"name": "x", "type": {"string": "x"}, **mine})
    stored(proposals(event("COMPLETE")), model)
    assert lineage_of(model)[0] == [ds("postgres:db.s.a")]
    assert model.aspect(RUN, "dataProcessInstanceInput") == {"inputs": [ds("postgres:db.s.a")]}
    assert mine.items() < model.aspect(JOB, "dataJobInfo").items()


@pytest.mark.parametrize(
    ("kinds", "status"),
    [
        (["START"], "STARTED"),
        (["RUNNING"], "STARTED"),
        (["OTHER"], None),
        (["START", "COMPLETE"], "SUCCESS"),
        (["START", "FAIL"], "FAILURE"),
        (["ABORT"], "FAILURE"),
        (["FAIL", "COMPLETE"], "FAILURE"),
        (["COMPLETE", "START"], "SUCCESS"),
    ],
)
def test_a_runs_status_is_both_the_last_written_and_the_latest_in_time(kinds, status):
    items = proposals(*(event(kind, second=second) for second, kind in enumerate(kinds)))
    assert status_of(stored(items)) == status
    times = [
        item["aspect"]["json"]["timestampMillis"] for item in items if item["aspectName"].endswith("Event")
    ]
    assert times == sorted(set(times))


def test_a_finished_run_has_its_start_and_its_duration():
    model = stored(proposals(*reversed(STORY)))
    assert model.aspect(RUN, "dataProcessInstanceProperties")["created"]["time"] == NOON + 1000
    assert model.aspect(RUN, "dataProcessInstanceRunEvent")["durationMillis"] == 8000


def test_a_job_event_has_lineage_but_no_run_and_a_dataset_event_without_lineage_has_nothing():
    time = {"eventTime": "2026-01-01T00:00:00Z"}
    job_event = {key: value for key, value in event(inputs=[A]).items() if key not in ("run", "eventType")}
    model = stored(proposals(job_event, {**time, "dataset": B}))
    assert (set(model.entities), lineage_of(model)[0]) == ({FLOW, JOB}, [ds("postgres:db.s.a")])


@pytest.mark.parametrize(
    ("read", "named", "expected"),
    [
        (dataset("s3://b", "t"), ("s3a://b", "/t"), "s3:b/t"),
        (dataset("s3://b", "t", ("hive://h", "db.t")), ("s3a://b", "/t"), "hive:db.t"),
        (
            dataset("s3://b", "t", ("https://c", "ns.t"), framework="iceberg"),
            ("https://c", "ns.t"),
            "iceberg:ns.t",
        ),
        (A, (PG, "s.a"), "postgres:db.s.a"),
        (A, ("postgres://h", "a"), "postgres:db.s.a"),
        (A, ("postgres://other", "s.a"), "postgres:s.a"),
        (A, (PG, "db.s.b"), "postgres:db.s.b"),
        (dataset("kafka://b", "x.orders"), ("kafka://b", "orders"), "kafka:orders"),
    ],
)
def test_column_lineage_finds_the_input_that_it_spells_differently(read, named, expected):
    output = dataset(PG, "db.s.out", columns={"total": (*named, "id")})
    ((upstream, _),) = lineage_of(stored(proposals(event(inputs=[read], outputs=[output]))))[2]
    assert upstream == col(expected, "id")


def test_a_short_name_that_fits_two_inputs_is_tied_to_neither():
    output = dataset(PG, "db.s.out", columns={"total": (PG, "s.a", "id")})
    ((upstream, _),) = lineage_of(stored(proposals(event("START", [A, dataset(PG, "db2.s.a")], [output]))))[2]
    assert upstream == col("postgres:s.a", "id")


@pytest.mark.parametrize(
    ("inputs", "named", "expected"),
    [
        ([], ("oracle://h:1521", "svc.crm.leads"), ["oracle:crm.leads"]),
        ([], (PG, "db.s.unknown"), ["postgres:db.s.unknown"]),
        ([A], (PG, "DB.S.B"), ["postgres:db.s.a", "postgres:db.s.b"]),
        ([A], (PG, "db.s.unknown"), ["postgres:db.s.a"]),
        ([], (PG, "DB.S.OUT"), []),
    ],
)
def test_a_table_that_only_column_lineage_names_is_an_input_too(inputs, named, expected):
    given = event(inputs=inputs, outputs=[dataset(PG, "db.s.out", columns={"total": (*named, "id")})])
    model = stored(proposals(given, catalog={**CATALOG, "oracle:crm.leads": ["id"]}))
    assert lineage_of(model)[0] == list(map(ds, expected))
    assert (model.aspect(RUN, "dataProcessInstanceInput") or {}).get("inputs", []) == list(map(ds, expected))


@pytest.mark.parametrize(("subtype", "inputs"), [("FILTER", [A, B]), ("JOIN", [A])])
def test_the_columns_of_a_filter_or_a_join_are_input_fields_of_the_job(subtype, inputs):
    output = dataset(PG, "db.s.out", columns={"total": (PG, "db.s.a", "id")})
    used = {"namespace": PG, "name": "DB.S.B", "field": "ID"}
    output["facets"]["columnLineage"]["dataset"] = [
        {**used, "transformations": [{"type": "INDIRECT", "subtype": subtype}]}
    ]
    model = stored(proposals(event(inputs=inputs, outputs=[output])))
    assert model.aspect(JOB, "dataJobInputOutput")["inputDatasetFields"] == [col("postgres:db.s.b", "id")]
    assert lineage_of(model)[0] == [ds("postgres:db.s.a"), ds("postgres:db.s.b")]
    assert len(lineage_of(model)[2]) == 1


@pytest.mark.parametrize("facets", [{"parentRun": "p"}, {"parent": "p", "parentRun": "older"}])
def test_the_older_facet_parent_run_counts_as_parent(facets):
    given = event()
    given["run"]["facets"] = {name: {"run": {"runId": run}} for name, run in facets.items()}
    relationships = stored(proposals(given)).aspect(RUN, "dataProcessInstanceRelationships")
    assert relationships["parentInstance"] == "urn:li:dataProcessInstance:p"


def test_slashes_and_tildes_survive_a_patch_and_free_text_is_no_part_of_its_key():
    output = dataset("s3://b", "~out/x", columns={"a/b": ("s3://b", "in/~1", "f(x)")})
    source = output["facets"]["columnLineage"]["fields"]["a/b"]["inputFields"][0]
    source["transformations"] = [
        {"type": "INDIRECT", "subtype": "JOIN"},
        {"type": "DIRECT"},
        {"type": "a / b"},
    ]
    (entry,) = stored(proposals(event(outputs=[output]))).aspect(JOB, "dataJobInputOutput")[
        "fineGrainedLineages"
    ]
    assert entry["transformOperation"] == "DIRECT,INDIRECT:JOIN"
    assert entry["upstreams"] == [col("s3:b/in/~1", "f%28x%29")]
    assert entry["downstreams"] == [col("s3:b/~out/x", "a/b")]


def test_table_edges_do_not_share_a_patch_with_columns_which_an_older_gms_refuses():
    output = dataset(PG, "db.s.out", columns={"total": (PG, "db.s.a", "id")})
    items = [
        each for each in proposals(event(inputs=[A], outputs=[output])) if "Output" in each["aspectName"]
    ]
    patches = [each["aspect"]["json"] for each in items if each["changeType"] == "PATCH"]
    assert [{operation["path"].split("/")[1] for operation in patch} for patch in patches] == [
        {"inputDatasetEdges", "outputDatasetEdges"},
        {"fineGrainedLineages"},
    ]


def test_a_very_wide_job_is_written_whole_in_patches_that_kafka_takes():
    inputs = [dataset("s3://b", f"{'x' * 300}/{n}") for n in range(2000)]
    items = proposals(event(inputs=inputs))
    assert max(len(repr(item)) for item in items) < 600_000
    assert len(lineage_of(stored(items))[0]) == 2000


def test_what_did_not_link_is_healed_from_the_stored_aspect_once_the_catalog_has_it():
    model = stored(proposals(event(inputs=[A], outputs=[OUT]), catalog=[]))
    healed = healer_of(CATALOG, downstream=True).heal(
        JOB, "dataJobInputOutput", model.aspect(JOB, "dataJobInputOutput")
    )
    model.write(JOB, "dataJobInputOutput", healed.aspect)
    assert lineage_of(model) == lineage_of(stored(proposals(event(inputs=[A], outputs=[OUT]))))


@pytest.mark.parametrize(
    ("producer", "expected"),
    [
        ("https://github.com/OpenLineage/OpenLineage/tree/1.33.0/integration/dbt", "dbt"),
        ("https://github.com/apache/airflow/tree/providers-openlineage/1.14.0", "airflow"),
        ("https://github.com/trinodb/trino/plugin/trino-openlineage", "trino"),
        ("https://github.com/debezium/debezium/v3.2.0.CR1", "debezium"),
        ("https://example.com/Scheduler/v1.2/?key=x", "scheduler"),
        (None, "openlineage"),
    ],
)
def test_the_orchestrator_does_not_change_with_the_producers_version(producer, expected):
    assert orchestrator_of(producer) == expected


text = st.text(st.sampled_from('aZ1./:@,()~%"[] \n\0é\ud800$*;='), min_size=1, max_size=12)
text |= text.map(lambda short: short * 200)
schemes = st.sampled_from([scheme for platform in PLATFORMS for scheme in platform.schemes])
namespaces = text | st.builds("{}://{}".format, schemes, text)


@settings(max_examples=150)
@given(namespaces, text, text)
def test_any_names_give_urns_that_datahub_accepts(namespace, name, other):
    read = dataset(namespace, name, columns={other: (namespace, other, name)})
    linked = dataset("s3://b", "k", (namespace, name))
    job, run, *_ = convert(
        event("START", [linked], [read], run=other, job={"namespace": other, "name": name})
    )
    for urn in (job.flow, job.urn, run.urn, *(edge[1] for edge in job.edges if len(edge) == 2)):
        assert len(quote_plus(urn)) <= 512
        assert Urn.from_string(urn).urn() == urn
    for edge in (edge for edge in job.edges if len(edge) > 2):
        assert Urn.from_string(edge[-1]).entity_type == "schemaField"
