"""A DataHub whose proposal topic is renamed: its registry has no stock subject."""

import json

import pytest
import requests

from streamheal.errors import TryAgainError
from streamheal.kafka.publisher import publisher
from streamheal.lineage.proposal import Proposal
from streamheal.ops.http import serve_http
from streamheal.ops.passthrough import PREFIX, PassThrough
from streamheal.settings import Settings
from streamheal.wire.framings import codec_for
from tests.support import avro
from tests.support.metadata import VIEW

STOCK = "MetadataChangeProposal_v1"
LAYOUTS = {
    "inline": {"topics": {"input": "acme.proposals", "output": "acme.healed"}},
    "own-input": {"topics": {"input": "acme.raw", "output": "acme.proposals"}},
    "repair-only": {"topics": {"output": "acme.proposals"}, "relay": {"enabled": False}},
}


@pytest.fixture(params=LAYOUTS)
def settings(request, registry):
    registry.topics["acme.proposals"] = registry.topics.pop(STOCK)
    given = {"kafka": {"schema_registry_url": registry.url}, "http": {"port": 0}}
    return Settings.model_validate(given | LAYOUTS[request.param])


def test_the_schema_to_write_with_is_found_and_not_that_of_another_datahub(settings, registry):
    assert codec_for(settings).proposal_layout().schema_id == avro.PROPOSAL
    registry.schemas[99], registry.topics[STOCK] = registry.schemas[avro.PROPOSAL], 99
    assert codec_for(settings).proposal_layout().schema_id == avro.PROPOSAL


def test_it_is_found_in_an_old_registry_that_only_answers_a_registration(settings, registry):
    registry.fault = lambda call: (501, {}) if call.path.endswith("/latest") else None
    assert codec_for(settings).proposal_layout().schema_id == avro.PROPOSAL


def test_if_neither_topic_is_datahubs_the_error_names_the_settings(settings, registry):
    registry.topics.clear()
    with pytest.raises(TryAgainError, match=r"acme\.proposals-value.*topics\.output"):
        codec_for(settings).proposal_layout()


def test_the_pass_through_answers_for_both_topics(settings):
    with serve_http(settings.http, {}, {PREFIX: PassThrough(settings)}) as port:
        for topic in (settings.topics.input, settings.topics.output):
            url = f"http://127.0.0.1:{port}{PREFIX}subjects/{topic}-value/versions"
            assert requests.post(url, json={"schema": "{}"}).json() == {"id": avro.PROPOSAL}
            assert requests.get(f"{url}/latest").json()["subject"] == f"{topic}-value"


def test_a_command_publishes_and_check_passes_the_registry(any_world, streamheal):
    world = any_world
    del world.registry.topics[STOCK]
    config = world.config(http={"registry_passthrough": True})
    findings = json.loads(streamheal("check", "--json", "--config", config).stdout)["findings"]
    assert [each["status"] for each in findings if each["check"] == "registry"] == ["ok"]

    with publisher(world.settings()) as publish:
        publish([Proposal(VIEW, "status", {"removed": False})])
    assert avro.aspect_of(world.read("input", at_least=1)[0].value()) == {"removed": False}
