import json
import random
from pathlib import Path

import jsonschema
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import column_lineage_dataset as columns

from streamheal.openlineage.runs import Runs
from streamheal.stream.preflight import routes
from tests.support import avro
from tests.support.datahub import DataHubModel, on_kafka
from tests.support.metadata import col, ds
from tests.support.openlineage import JOB, NOON, PRODUCER, RUN, RUN_ID, dataset, event, lineage_of, status_of
from tests.support.world import eventually

SCHEMA = json.loads((Path(__file__).parents[2] / "schemas/openlineage-runs.v1.json").read_text())
A, B, OUT = (dataset("kafka://b", name) for name in ("a", "b", "out"))


def datahub(world):
    model = DataHubModel()
    for message in world.read():
        assert message.key().decode() == avro.unframe(message.value())["entityUrn"]
        model.consume(message.value())
    return model


def statuses(world):
    proposals = [avro.unframe(message.value()) for message in world.read()]
    return [
        json.loads(each["aspect"]["value"]) for each in proposals if each["aspectName"].endswith("RunEvent")
    ]


def send(world, *events, **options):
    world.send_all([(None, json.dumps(each).encode()) for each in events], "events", **options)


def counted(runtime, outcome="converted"):
    return runtime.metrics.registry.get_sample_value(
        "streamheal_openlineage_events_total", {"outcome": outcome}
    )


def test_the_real_client_delivers_over_http_and_kafka_and_healed_proposals_come_out(world, overrides):
    world.ingest(ds("snowflake:db.s.orders"), "amount")
    world.ingest(ds("glue:sales.totals"), "total")
    service = world.start(**overrides(openlineage={"http": {"enabled": True, "token": "sesame"}})).ready()
    auth = {"type": "api_key", "apiKey": "sesame"}
    http = {"type": "http", "url": service.url, "auth": auth, "compression": "gzip"}
    kafka = {"type": "kafka", "topic": world.topics["events"], "config": world.client}
    fields = {"TOTAL": columns.Fields([columns.InputField("snowflake://acct", "DB.S.ORDERS", "AMOUNT")])}
    facets = {"columnLineage": columns.ColumnLineageDatasetFacet(fields)}
    read = [InputDataset("snowflake://acct", "DB.S.ORDERS"), InputDataset("kafka://b", "missing")]
    written = [OutputDataset("arn:aws:glue:us-east-1:1", "table/Sales/Totals", facets=facets)]
    same = {"run": Run(RUN_ID), "job": Job("etl", "daily.load"), "producer": PRODUCER}
    for transport, members in (
        (http, {"eventType": RunState.START, "eventTime": "2026-01-01T12:00:00Z", "inputs": read}),
        (kafka, {"eventType": RunState.COMPLETE, "eventTime": "2026-01-01T12:00:05Z", "outputs": written}),
    ):
        OpenLineageClient(config={"transport": transport}).emit(RunEvent(**same, **members))

    eventually(lambda: service.metric("openlineage_events_total", outcome="converted") == 2)
    model = datahub(world)
    assert lineage_of(model) == (
        [ds("kafka:missing"), ds("snowflake:db.s.orders")],
        [ds("glue:sales.totals")],
        [(col("snowflake:db.s.orders", "amount"), col("glue:sales.totals", "total"))],
    )
    assert status_of(model) == "SUCCESS"
    assert service.metric("openlineage_datasets_total", result="linked") == 3
    assert service.metric("openlineage_datasets_total", result="no_dataset") == 1
    assert "'kafka/b/missing'" in service.log
    assert "sesame" not in service.log
    assert service.stop() == 0


def test_repair_heals_what_did_not_link_and_leaves_what_was_refused(world, replica):
    source, written, lake = ds("postgres:db.s.a"), ds("postgres:db.s.out"), ds("s3:b/t")
    read = [dataset("postgres://h", "DB.S.A"), dataset("s3a://b", "t/x"), dataset("mysql://theirs", "db.t")]
    output = dataset("postgres://h", "DB.S.OUT", columns={"TOTAL": ("postgres://h", "DB.S.A", "ID")})
    settings = {
        "repair": {"enabled": True, "via": "kafka"},
        "heal": {"downstream": True, "paths": [{"expression": "s3://b/t/*", "dataset": lake}]},
        "openlineage": {"sources": [{"platform": "mysql", "namespace": "mysql://ours"}]},
    }
    with on_kafka(DataHubModel(), world) as model, replica(**settings):
        send(world, event("COMPLETE", read, [output]))
        eventually(lambda: lineage_of(model)[2])
        for arrival in ([lake], [ds("mysql:db.t")], [source, "id"], [written, "total"]):
            model.ingest(*arrival)
        inputs = [ds("openlineage:mysql/theirs/db.t"), source, ds("s3:s3a://b/t/x")]
        edges = [(col(source, "id"), col(written, "total"))]
        eventually(lambda: lineage_of(model) == (inputs, [written], edges))
        eventually(lambda: model.aspect(RUN, "dataProcessInstanceInput") == {"inputs": inputs})


def test_a_rule_for_one_job_moves_the_jobs_edge_off_a_stub(world, replica):
    stub, real = ds("kafka:old.a"), ds("kafka:a")
    rewrite = {"match": "^old\\.", "replace": "", "entity": JOB}
    with on_kafka(DataHubModel(), world) as model:
        model.ingest(real)
        model.write(stub, "status", {"removed": False})
        with replica(heal={"stubs": "merge", "rewrites": [rewrite]}, repair={"via": "kafka"}) as runtime:
            eventually(lambda: runtime.metrics.registry.get_sample_value("streamheal_table_datasets") == 2)
            send(world, event(inputs=[dataset("kafka://b", "old.a")]))
            eventually(lambda: lineage_of(model)[0] == [real])
            eventually(lambda: counted(runtime) == 1)
    assert model.aspect(stub, "status") == {"removed": False}


def test_two_replicas_that_share_the_events_of_each_run_agree_on_all_of_them(world, replica):
    runs = [f"run-{n}" for n in range(60)]
    with replica() as one, replica(state_dir=str(world.folder / "two")) as two:
        # Until the second one has a partition.
        eventually(
            lambda: send(world, {}, partition=0) or send(world, {}, partition=1) or counted(two, "invalid")
        )
        order = random.Random(1)
        for run in runs:
            story = [event("START", [A], run=run), event("COMPLETE", [B], second=5, run=run)]
            for partition, each in enumerate(order.sample(story, 2)):
                world.producer.produce(world.topics["events"], json.dumps(each), partition=partition)
            world.producer.flush()
        eventually(lambda: counted(one) + counted(two) >= 120 and counted(one) and counted(two))
    model = datahub(world)
    for urn in (f"urn:li:dataProcessInstance:{run}" for run in runs):
        assert status_of(model, urn) == "SUCCESS"
        assert model.aspect(urn, "dataProcessInstanceInput") == {"inputs": [ds("kafka:a"), ds("kafka:b")]}


def test_bad_events_are_set_aside_the_rest_go_on_and_old_runs_are_deleted(world, replica):
    dead = world.create("dead_letter")
    bad = [b"not json", None, json.dumps(event(run=7)).encode()]
    world.send_all([(b"k", value) for value in bad], "events", partition=0)
    send(world, {"eventTime": "2026-01-01T00:00:00Z", "dataset": A}, event(inputs=[A]), partition=0)
    with replica(topics={"dead_letter": dead}, openlineage={"run_retention_days": 0.5 / 86_400}) as runtime:
        eventually(lambda: counted(runtime) == 1)
        assert (counted(runtime, "invalid"), counted(runtime, "ignored")) == (3, 1)
        assert "/api/v1/lineage" not in routes(runtime)
        _, *records = world.read("runs", at_least=5)[:5]
    written = sorted(each.key() for each in records if each.value())
    assert [key.partition(b"|")[0] for key in written] == [b"edge", b"run"]
    assert sorted(each.key() for each in records if each.value() is None) == written
    letters = world.read("dead_letter")
    assert [letter.value() for letter in letters] == bad
    assert dict(letters[2].headers())["streamheal.detail"].startswith(b"run.runId")
    assert lineage_of(datahub(world))[0] == [ds("kafka:a")]


def test_a_run_adds_up_across_shadow_and_a_restart_and_a_late_start_leaves_it_finished(world, replica):
    send(world, event("COMPLETE", [], [OUT], second=9), event("RUNNING", [B], second=2))
    with replica(shadow=True) as shadow:
        eventually(lambda: counted(shadow) == 2)
    assert (world.read(), world.partitions("runs")) == ([], [])
    with replica(kafka={"delivery": "exactly_once"}) as first:
        eventually(lambda: counted(first) == 2)
    before = len(statuses(world))
    send(world, event("START", [A], second=1), event("RUNNING", second=30), event("COMPLETE", second=9))
    with replica(state_dir=str(world.folder / "empty")) as second:
        eventually(lambda: counted(second) == 3)

    model = datahub(world)
    assert lineage_of(model, JOB)[:2] == ([ds("kafka:a"), ds("kafka:b")], [ds("kafka:out")])
    assert model.aspect(RUN, "dataProcessInstanceInput") == {"inputs": [ds("kafka:a"), ds("kafka:b")]}
    assert {status["status"] for status in statuses(world)[before:]} == {"COMPLETE"}
    assert statuses(world)[-1]["durationMillis"] == 8000
    assert world.committed("events", f"{world.group}-openlineage") == 5
    for message in world.read("runs"):
        jsonschema.validate(json.loads(message.value()), SCHEMA)


def test_the_ending_stays_last_when_clocks_disagree_and_when_a_replica_is_overtaken(
    world, replica, monkeypatch
):
    real, looks = Runs.read, []

    def out_of_date_twice(runs, news):
        """As if another replica ended the run just after this one looked."""
        looks.append(news)
        return real(runs, news) if len(looks) > 2 else dict(news)

    with replica() as runtime:
        for n, each in enumerate([event("RUNNING", second=30), event("FAIL", second=9), event("START")], 1):
            if n == 3:
                monkeypatch.setattr(Runs, "read", out_of_date_twice)
            send(world, each)
            eventually(lambda n=n: counted(runtime) == n)
    assert [(status["status"], status["timestampMillis"] - NOON) for status in statuses(world)] == [
        ("STARTED", 30_000),
        ("COMPLETE", 30_001),
        ("STARTED", 0),
        ("COMPLETE", 30_001),
    ]
