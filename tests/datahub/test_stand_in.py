"""The stand-in for GMS: held against GMS's Java libraries, and against what DataHub's source says."""

import copy
import random
import subprocess
import sys
from collections import Counter

import pytest
import requests
from datahub.configuration.common import OperationalError
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.rest_emitter import DataHubRestEmitter, EmitMode
from datahub.metadata.schema_classes import StatusClass

from tests.support import avro, patch_cases
from tests.support.aspect_schema import InvalidError, check_aspect, schema
from tests.support.datahub import DataHubModel
from tests.support.patch_cases import COLUMNS, ENTITIES, TABLES, VIEW, step

LINEAGE = "upstreamLineage"
A, B = ({"dataset": urn, "type": "VIEW"} for urn in TABLES[:2])
WRONG = [
    None,
    1,
    1.5,
    True,
    "",
    "x",
    [],
    {},
    [1],
    {"x": 1},
    "urn:li:x:y",
    "urn:li:x:(a",
    "urn:li:x:(a,)",
    "urn:x",
]


def outcome(call, *arguments):
    try:
        call(*arguments)
    except InvalidError:
        return "refused"
    return "accepted"


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from places(inner)


def test_it_imports_nothing_from_the_product():
    program = "import sys, tests.support.gms, tests.support.registry; sys.exit('streamheal' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("name", ENTITIES)
def test_it_takes_and_refuses_the_same_patches_as_the_java_libraries(java, name):
    outcomes = Counter()
    for seed in range(100):
        rng, ours, theirs = random.Random(seed), DataHubModel(), DataHubModel(java)
        for _ in range(8):
            write = ENTITIES[name], name, patch_cases.patch(rng, name, odd=0.1), "PATCH"
            outcomes[expected := outcome(theirs.write, *write)] += 1
            assert outcome(ours.write, *write) == expected, (seed, ours.invalid[-1:], theirs.invalid[-1:])
            assert ours.aspect(*write[:2]) == theirs.aspect(*write[:2]), seed
    assert min(outcomes["accepted"], outcomes["refused"]) > 150


def test_it_takes_and_refuses_the_same_aspects_as_the_java_libraries(java):
    rng, model, outcomes = random.Random(0), DataHubModel(), Counter()
    for name, entity in [*ENTITIES.items()] * 10:
        outcome(model.write, entity, name, patch_cases.patch(rng, name), "PATCH")
    aspects = {name: model.aspect(entity, name) for name, entity in ENTITIES.items()}
    aspects["chartInfo"]["inputs"] = [{"string": TABLES[0]}]
    for name, good in [*aspects.items(), ("schemaMetadata", schema("a"))] * 400:
        aspect = copy.deepcopy(good)
        holder, key = rng.choice(list(places(aspect)))
        if rng.random() < 0.3:
            del holder[key]
        else:
            holder["unknown" if isinstance(key, str) and rng.random() < 0.1 else key] = rng.choice(WRONG)
        outcomes[expected := outcome(java.check_aspect, name, aspect)] += 1
        assert outcome(check_aspect, name, aspect) == expected, (key, holder)
    assert min(outcomes["accepted"], outcomes["refused"]) > 300


@pytest.mark.parametrize(
    ("operations", "expected"),
    [
        (["remove"], "accepted"),
        (["remove", "remove"], "refused"),
        (["remove", "add", "remove"], "accepted"),
        (["replace"], "refused"),
        (["add", "replace"], "accepted"),
    ],
)
def test_a_missing_key_can_be_removed_once_and_never_replaced(java, operations, expected):
    patch = [{"op": op, "path": f"/upstreams/{step(A['dataset'])}", "value": A} for op in operations]
    assert outcome(DataHubModel(java).write, VIEW, LINEAGE, patch, "PATCH") == expected


def test_a_list_of_urns_needs_the_urn_as_the_value():
    name, path = "dataJobInputOutput", f"/inputDatasetFields/{step(COLUMNS[0])}"
    for value, expected in ((COLUMNS[0], "accepted"), ({}, "refused")):
        patch = [{"op": "add", "path": path, "value": value}]
        assert outcome(DataHubModel().write, ENTITIES[name], name, patch, "PATCH") == expected


def test_it_keeps_the_first_pipeline_and_an_echo_of_its_own_properties_hides_a_change():
    model, events, chart = DataHubModel(), [], ENTITIES["chartInfo"]
    model.write(chart, "status", {"removed": False})
    model.on_event = lambda urn, record, time: events.append(avro.unframe(record)["systemMetadata"])
    for pipeline in ("first", "second"):
        model.write(chart, "inputFields", {"fields": []}, system_metadata={"pipelineName": pipeline})
    stored = model.entities[chart]["inputFields"][1]
    assert (stored["pipelineName"], stored["properties"]["isNoOp"], len(events)) == ("first", "true", 1)
    model.write(chart, "inputFields", {"fields": [{"schemaFieldUrn": COLUMNS[0]}]}, system_metadata=stored)
    assert len(events) == 1
    model.write(chart, "inputFields", {"fields": []}, system_metadata={"pipelineName": "third"})
    assert (events[-1]["pipelineName"], events[-1]["version"]) == ("third", "3")


@pytest.mark.parametrize(
    ("batch", "version", "left"), [(False, "1", [B]), (True, "1", []), (False, "9", [B]), (True, "9", [A])]
)
def test_in_a_batch_a_conditional_write_erases_the_write_before_it(batch, version, left):
    model = DataHubModel()
    model.batch_consumer = batch
    model.write(VIEW, LINEAGE, {"upstreams": [A]})
    model.consume(
        avro.record(VIEW, LINEAGE, {"upstreams": [B]}),
        avro.record(VIEW, LINEAGE, {"upstreams": []}, headers={"If-Version-Match": version}),
    )
    assert model.aspect(VIEW, LINEAGE) == {"upstreams": left}


def test_the_emitter_of_acryl_datahub_meets_conditions_and_privileges(gms):
    def emit(version):
        proposal = MetadataChangeProposalWrapper(
            entityUrn=VIEW, aspect=StatusClass(False), headers={"If-Version-Match": version}
        )
        DataHubRestEmitter(gms.url, openapi_ingestion=False).emit_mcp(
            proposal, emit_mode=EmitMode.SYNC_PRIMARY
        )

    emit("-1")
    assert gms.model.aspect(VIEW, "status") == {"removed": False}
    with pytest.raises(OperationalError, match="Expected version -1, actual version 1"):
        emit("-1")
    gms.may_write = lambda urn: False
    with pytest.raises(OperationalError, match="unauthorized to modify"):
        emit("1")


@pytest.mark.parametrize(("version", "status"), [("v1.6.0", 422), ("v1.7.0", 200)])
def test_an_older_gms_refuses_match_type(gms, version, status, refused_writes):
    gms.version = version
    aspect = f'{{"upstreams": [{{"dataset": "{TABLES[0]}", "type": "VIEW", "matchType": "EXACT"}}]}}'
    proposal = {"entityType": "dataset", "entityUrn": VIEW, "changeType": "UPSERT", "aspectName": LINEAGE}
    body = {"proposal": {**proposal, "aspect": {"value": aspect, "contentType": "application/json"}}}
    url = f"{gms.url}/aspects?action=ingestProposal"
    assert requests.post(url, json={**body, "async": "false"}, timeout=10).status_code == status
    refused_writes.clear()
