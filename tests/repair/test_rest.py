"""Repairs by GMS's API, on a real broker, with DataHub's batch consumer on."""

import time

import pytest

from streamheal.ledger.records import subject
from streamheal.repair.pacing import MAX_TRIES, not_before, with_tries_left
from streamheal.settings import Settings
from streamheal.undo.history import whole_audit
from tests.repair.rig import LINEAGE, Rig
from tests.support import avro
from tests.support.datahub import on_kafka
from tests.support.metadata import CHART, VIEW, col, ds, lineage, upstreams_of
from tests.support.world import eventually

REAL, BROKEN, NEWER = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T"), ds("snowflake:newer")
BOTH_WAYS = "datahub.server", "repair.via: kafka", "MCP_CONSUMER_BATCH_ENABLED=false"


@pytest.fixture
def datahub(world, gms):
    gms.model.batch_consumer = True
    with on_kafka(gms.model, world) as model:
        model.ingest(REAL, "id")
        yield model


def settings(gms, via="auto", **more):
    repair = {"enabled": True, "via": via}
    return {"relay": {"enabled": False}, "repair": repair, "datahub": {"server": gms.url}, **more}


def is_write(call):
    return call.path == "/aspects"


def repaired(datahub, entity=VIEW):
    return upstreams_of(datahub.aspect(entity, LINEAGE))[0] == REAL


def audited(world):
    return [record.entity for record in whole_audit(world.settings())]


def test_each_answer_of_gms_is_counted_and_only_a_write_that_it_took_is_audited(world, gms, datahub):
    late, invalid, unanswered, denied = (ds(f"looker:{name}") for name in ("late", "bad", "mute", "denied"))

    def fault(call):
        urn = is_write(call) and call.body["proposal"]["entityUrn"]
        if urn == late:
            datahub.write(late, LINEAGE, lineage(NEWER))
        if urn == unanswered:
            gms.answer(call)
        return {invalid: (422, {"message": "Failed to validate"}), unanswered: "hang up"}.get(urn)

    gms.fault, gms.may_write = fault, lambda urn: urn != denied
    service = world.start(**settings(gms, "rest")).ready()
    for entity in (late, invalid, unanswered, denied, VIEW):
        datahub.write(entity, LINEAGE, lineage(BROKEN))
    for outcome, n in {"written": 2, "conflict": 1, "refused": 2}.items():
        eventually(lambda: service.metric("repairs_total", outcome=outcome) == n)  # noqa: B023
    eventually(lambda: sorted(audited(world)) == [unanswered, VIEW])
    assert (repaired(datahub), upstreams_of(datahub.aspect(late, LINEAGE))) == (True, [NEWER])
    assert {(call.query["action"], call.body["async"]) for call in filter(is_write, gms.calls)} == {
        ("ingestProposal", "false")
    }
    assert world.read() == []
    assert "Edit Entity" in service.log
    assert late not in service.log


def test_auto_never_goes_by_kafka_although_the_token_may_not_write(world, gms, datahub):
    gms.may_write = lambda urn: False
    service = world.start(**settings(gms)).ready()
    datahub.write(VIEW, LINEAGE, lineage(BROKEN))
    eventually(lambda: "Edit Entity" in service.log or repaired(datahub))
    assert (world.read(), repaired(datahub)) == ([], False)


@pytest.mark.parametrize("needs_repair", [{"repair": {"enabled": True}}, {"heal": {"stubs": "merge"}}])
def test_without_a_server_the_service_stops_at_start_and_names_both_ways(world, needs_repair):
    world.create("output")
    service = world.start(**needs_repair)
    eventually(lambda: service.process.poll() is not None or service.status("/readyz") == 200)
    assert service.process.poll() not in (None, 0)
    assert all(each in service.log for each in BOTH_WAYS)


@pytest.mark.parametrize("command", [["repair", "scan"], ["undo", "--all"], ["redo", "--rule", "case"]])
def test_without_a_server_a_command_stops_and_names_both_ways(world, streamheal, command):
    result = streamheal(*command, "--apply", "--config", world.config())
    assert result.exit_code != 0
    assert all(each in result.stderr for each in BOTH_WAYS), result.stderr


def test_the_loop_stays_alive_and_in_its_group_while_gms_is_slow_and_then_away(world, gms, datahub):
    client = {"max.poll.interval.ms": 6000}
    service = world.start(**settings(gms, kafka={"client": client}, http={"stall_seconds": 3})).ready()

    def members():
        group = f"{world.group}-repair"
        return [
            each.member_id for each in world.admin.describe_consumer_groups([group])[group].result().members
        ]

    before = eventually(members)
    gms.fault = lambda call: (is_write(call) and time.sleep(7)) or (503, {})
    datahub.write(VIEW, LINEAGE, lineage(BROKEN))
    while "repairs wait" not in service.log:
        assert service.get("/healthz").status_code == 200
        time.sleep(0.25)
    assert (members(), repaired(datahub)) == (before, False)
    gms.fault = lambda call: None
    eventually(lambda: repaired(datahub))
    assert (audited(world), members()) == ([VIEW], before)


def test_undo_reads_again_after_a_conflict_and_says_what_still_stands(world, gms, datahub, streamheal):
    other, config = ds("looker:other"), ("--apply", "--config", world.config(**settings(gms)))
    for entity in (VIEW, other):
        datahub.write(entity, LINEAGE, lineage(BROKEN))
    gms.fault = lambda call: is_write(call) and other in str(call.body) and (422, {})
    assert (
        "repaired: 1 (1 reference), waiting: 0, left alone: 1" in streamheal("repair", "scan", *config).stderr
    )

    gms.fault = lambda call: is_write(call) and (422, {})
    refused = streamheal("undo", "--rule", "case", *config)
    assert (refused.exit_code, "1 of them still stand: 1 refused by GMS" in refused.stderr) == (1, True)

    def edit_first(call):
        if is_write(call):
            gms.fault = lambda call: None
            stored, metadata = datahub.entities[VIEW][LINEAGE]
            datahub.write(VIEW, LINEAGE, {**stored, "fineGrainedLineages": []}, system_metadata=metadata)

    gms.fault = edit_first
    assert "undone: 1" in streamheal("undo", "--rule", "case", *config).stderr
    assert datahub.aspect(VIEW, LINEAGE) == {**lineage(BROKEN), "fineGrainedLineages": []}
    assert (audited(world), world.read()) == ([VIEW, VIEW], [])


@pytest.mark.parametrize("via", ["rest", "kafka"])
def test_a_repair_of_input_fields_reaches_the_changelog(world, gms, datahub, streamheal, via):
    for _ in range(2):  # the second write leaves isNoOp=true in the stored properties
        datahub.write(CHART, "inputFields", {"fields": [{"schemaFieldUrn": col(BROKEN, "ID")}]})
    before = len(world.read("changelog"))
    streamheal("repair", "scan", "--apply", "--config", world.config(**settings(gms, via)))
    aspects = [avro.aspect_of(message.value()) for message in world.read("changelog", before + 1)]
    assert {"fields": [{"schemaFieldUrn": col(REAL, "id")}]} in aspects


def test_a_repair_that_gms_cannot_take_for_now_never_runs_out_of_tries():
    rig = Rig()
    rig.gms.consume = lambda record: False
    rig.gms.ingest(REAL)
    rig.write(lineage(BROKEN))
    rig.settle(3600)
    rig.settle(3600)
    stored = rig.ledger.stored(subject(VIEW, LINEAGE))
    (attempt,) = stored.attempts
    assert attempt.tries == MAX_TRIES
    assert not_before(with_tries_left(stored), attempt.digest, 300) <= attempt.at + 80


def test_rest_needs_a_server():
    with pytest.raises(ValueError, match=r"datahub\.server must be set"):
        Settings.model_validate({"repair": {"via": "rest"}})
