"""DataHub puts what it refuses on its failed-proposal topic. The service counts those that it changed."""

import json
import time

import pytest

from streamheal.wire.failed_proposals import FailedProposalReader
from tests.support import avro
from tests.support.codec import CODEC
from tests.support.metadata import CHART, VIEW, chart_info, ds, lineage
from tests.support.world import eventually

REAL, BROKEN, LINEAGE = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T"), "upstreamLineage"
INVALID = "Failed to validate record: ERROR :: /upstreams/0/type :: field is required"
LOST_CONDITION = "AspectValidationException(subType=PRECONDITION, msg=Expected version 1, actual version 2)"
COUNT = "refused_proposals_total"


def run(name):
    return {"systemMetadata": {"runId": name, "lastObserved": int(time.time() * 1000)}}


def refuse(world, *proposals, error=INVALID):
    world.send_all([(VIEW, avro.failed(each, error)) for each in proposals], "failed")


def counted(world, service):
    """The counts that are not 0, once the service has dealt with the whole topic."""
    sent = len(world.read("failed"))
    eventually(lambda: world.committed("failed", f"{world.group}-failed") == sent)
    counts = {by: service.metric(COUNT, by=by) for by in ("relay", "repair", "openlineage", "import")}
    return {by: count for by, count in counts.items() if count}


def test_a_healed_proposal_that_is_refused_is_counted_and_logged_even_after_a_restart(world):
    world.create("failed")
    world.ingest(REAL)
    world.propose(VIEW, LINEAGE, lineage(BROKEN), **run("first"))
    world.propose(VIEW, LINEAGE, lineage(REAL), **run("spelled rightly"))
    world.propose(VIEW, LINEAGE, lineage(ds("snowflake:other")), **run("first"))
    world.propose(CHART, "chartInfo", chart_info(REAL), **run("first"))
    world.propose(VIEW, "status", {"removed": "no"}, **run("first"))
    service = world.start().ready()
    sent_on = [each.value() for each in world.read(at_least=5)]
    assert service.stop() == 0

    refuse(world, *sent_on)
    world.send_all([(VIEW, b"\0junk"), (VIEW, None), (VIEW, sent_on[0])], "failed")
    service = world.start().ready()
    assert counted(world, service) == {"relay": 1}
    (line,) = [line for line in service.log.splitlines() if "DataHub refused" in line]
    assert all(part in line for part in (VIEW, LINEAGE, INVALID, world.topics["failed"]))
    assert service.metric("failed_proposals_followed") == 1


def test_own_writes_and_stamps_count_and_a_lost_condition_does_not(world):
    world.create("failed")
    service = world.start(heal={"stamp_match_type": True}).ready()
    repair = avro.record(VIEW, LINEAGE, lineage(REAL), headers={"X-Streamheal": "repair"})
    stamped = lineage(REAL)
    stamped["upstreams"][0]["matchType"] = "EXACT"
    refuse(world, repair, error=LOST_CONDITION)
    refuse(world, avro.record(VIEW, LINEAGE, stamped))
    assert counted(world, service) == {}

    refuse(world, repair, avro.record(VIEW, "status", {}, **run("streamheal-openlineage")))
    refuse(world, avro.record(VIEW, LINEAGE, stamped), error="/upstreams/0/matchType :: unrecognized field")
    assert counted(world, service) == {"repair": 1, "openlineage": 1, "relay": 1}


def test_in_shadow_nothing_was_changed(world):
    world.create("failed")
    world.ingest(REAL)
    world.propose(VIEW, LINEAGE, lineage(BROKEN, REAL), **run("first"))
    service = world.start(shadow=True).ready()
    world.read("audit", at_least=1)
    refuse(world, world.read(at_least=1)[0].value())
    assert counted(world, service) == {}


def test_without_the_topic_the_service_runs_and_says_so(world):
    service = world.start().ready()
    eventually(lambda: "refusals go unnoticed" in service.log)
    assert (service.metric("failed_proposals_followed"), service.metric("retries_total")) == (0, 0)


@pytest.mark.parametrize("error", ["plain text", "[]", '[{"message": null}]', '{"message": "x"}'])
def test_an_error_that_is_not_a_list_of_exceptions_is_kept_as_it_is(error):
    record = avro.failed(avro.record(VIEW, "status", {}), error, as_trace=False)
    assert FailedProposalReader(CODEC).read(record).error == error


def test_a_refusal_recorded_from_a_live_datahub_is_read(corpus):
    recorded = json.loads((corpus / "gms/failed-proposal-relay-carried.json").read_text())
    aspect = recorded["metadataChangeProposal"]["aspect"]
    aspect["value"] = aspect["value"].encode()
    failed = FailedProposalReader(CODEC).read(avro.frame(recorded, avro.FAILED_PROPOSAL))
    assert (failed.aspect_name, failed.system_metadata["pipelineName"]) == (LINEAGE, "querylog-crm")
    assert failed.error.startswith("Failed to validate record") and "ReferencePipeline" not in failed.error
