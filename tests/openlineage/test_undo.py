"""The links that `openlineage` and `import` make by a rule, in `history` and `undo`, on a real broker."""

import json

import jsonschema
import pytest

from streamheal.undo import choosing
from tests.openlineage.test_step import SCHEMA, counted, send
from tests.support import sheets
from tests.support.datahub import on_kafka
from tests.support.metadata import col, ds
from tests.support.openlineage import RUN, dataset, event, lineage_of
from tests.support.world import eventually

OLD, A, B, OUT = (ds(f"kafka:{name}") for name in ("old-a", "a", "b", "out"))
HEAL = {"rewrites": [{"name": "moved", "match": "^old-", "replace": ""}]}


@pytest.fixture
def datahub(world, gms, overrides):
    with on_kafka(gms.model, world) as model:
        for urn in (A, B, OUT):
            model.ingest(urn, "x", "y", "id")
        yield model


@pytest.fixture
def run(world, gms, overrides, streamheal):
    def run(*arguments, **options):
        config = world.config(**overrides(datahub={"server": gms.url}, heal=HEAL))
        result = streamheal(*arguments, "--config", config, **options)
        assert result.exit_code == 0, result.output
        return [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]

    return run


@pytest.fixture
def expired_audit(monkeypatch):
    """`undo` finds no audit record, though `history` does."""
    monkeypatch.setattr(choosing, "choose", lambda *given, choose=choosing.choose: choose(*given[:2], []))


def reading(source):
    """The lineage of a job that makes two columns of one."""
    return [source], [OUT], [(col(source, "id"), col(OUT, name)) for name in "xy"]


def job_run(name, second, source):
    output = dataset("kafka://h", "out", columns=dict.fromkeys("xy", ("kafka://h", source, "id")))
    return event(
        "COMPLETE", [dataset("kafka://h", source)], [output], second, **({"run": name} if name else {})
    )


@pytest.mark.usefixtures("expired_audit")
def test_an_events_link_is_shown_undone_and_not_made_again(world, replica, datahub, run):
    with replica(heal=HEAL) as runtime:
        eventually(lambda: len(world.read("catalog")) > 9)
        eventually(lambda: runtime.metrics.registry.get_sample_value("streamheal_table_datasets") == 3)
        send(world, job_run(None, 1, "old-a"))
        eventually(lambda: lineage_of(datahub) == reading(A) and counted(runtime) == 1)
        told = run("history", "--json")
        assert len(told) == 4
        assert {(each["by"], each["source"]) for each in told} == {("openlineage", "moved")}

        eventually(lambda: datahub.aspect(RUN, "dataProcessInstanceInput"))
        run("undo", "--rule", "moved", "--apply")
        eventually(lambda: lineage_of(datahub) == reading(OLD))
        assert datahub.aspect(RUN, "dataProcessInstanceInput") == {"inputs": [OLD]}

        send(world, job_run("next", 2, "old-a"))
        eventually(lambda: datahub.aspect("urn:li:dataProcessInstance:next", "dataProcessInstanceInput"))
        eventually(lambda: counted(runtime) == 2)
    assert lineage_of(datahub) == reading(OLD)
    assert sum(each["by"] == "openlineage" for each in run("history", "--json")) == 4


@pytest.mark.usefixtures("expired_audit")
def test_a_dataset_events_link_is_undone_and_not_made_again_and_unused_lineage_is_counted(
    world, replica, datahub, run
):
    def upstreams():
        aspect = datahub.aspect(OUT, "upstreamLineage") or {}
        columns = [urn for each in aspect.get("fineGrainedLineages", ()) for urn in each["upstreams"]]
        return [each["dataset"] for each in aspect.get("upstreams", ())], columns

    def view(name):
        given = dataset("kafka://h", name, columns={"x": ("kafka://h", "old-a", "id")})
        return {"eventTime": "2026-01-01T12:00:00Z", "dataset": given}

    with replica(heal=HEAL) as runtime:
        sample = runtime.metrics.registry.get_sample_value
        eventually(lambda: len(world.read("catalog")) > 9 and sample("streamheal_table_datasets") == 3)
        send(world, view("out"), view("missing"))
        eventually(lambda: upstreams() == ([A], [col(A, "id")]) and counted(runtime, "ignored") == 1)
        assert sample("streamheal_openlineage_lineage_unused_total", {"reason": "dataset_not_linked"}) == 1

        run("undo", "--rule", "moved", "--apply")
        eventually(lambda: upstreams() == ([OLD], [col(OLD, "id")]))
        send(world, view("out"), job_run("next", 2, "b"))
        eventually(lambda: counted(runtime) == 3)
    assert upstreams() == ([OLD], [col(OLD, "id")])
    assert sum(each["by"] == "openlineage" for each in run("history", "--json")) == 2


@pytest.mark.parametrize("only_in", ["audit", "ledger"])
def test_an_imported_link_is_shown_undone_and_not_made_again(datahub, run, only_in, request, monkeypatch):
    if only_in == "ledger":
        request.getfixturevalue("expired_audit")
    else:  # as release 0.2 left them
        monkeypatch.setattr(choosing, "_links", lambda ledger: ())
    rows = [sheets.row(sheets.column(col(OLD, "id")), sheets.column(col(OUT, name))) for name in "xy"]
    both = [sheets.row(source, OUT, "both") for source in (OLD, A)]
    text = sheets.sheet(*rows, *both)
    run("import", "-", "--to", "gms", input=text)
    assert lineage_of(datahub, sheets.LOAD) == reading(A)
    assert {(each["by"], each["pipeline"]) for each in run("history", "--json")} == {
        ("import", "streamheal-import")
    }

    run("undo", "--pipeline", "streamheal-import", "--apply")
    for _ in range(2):
        assert lineage_of(datahub, sheets.LOAD) == reading(OLD)
        assert lineage_of(datahub, sheets.LOAD.replace("load", "both"))[0] == [A, OLD]
        run("import", "-", "--to", "gms", input=text)


def test_a_new_replica_prunes_the_edge_that_an_earlier_one_wrote(world, replica, datahub):
    for second, (source, urn) in enumerate([("a", A), ("b", B)]):
        with replica(openlineage={"prune": True}, state_dir=str(world.folder / source)) as runtime:
            given = job_run(source, second, source)
            given["job"]["facets"] = {"documentation": 7}
            send(world, given)
            eventually(lambda: counted(runtime) == 1)
            eventually(lambda urn=urn: lineage_of(datahub) == reading(urn))
    metric = "streamheal_openlineage_facets_ignored_total", {"facet": "documentation"}
    assert runtime.metrics.registry.get_sample_value(*metric) == 1
    (removal,) = [json.loads(each.value()) for each in world.read("audit")]
    assert (removal["before"], removal["rule"]) == (A, "removed")
    for message in filter(lambda each: each.value(), world.read("runs")):
        jsonschema.validate(json.loads(message.value()), SCHEMA)
