import pytest

from streamheal.errors import StreamhealError, TryAgainError
from streamheal.settings import Settings
from streamheal.settings.kafka import KafkaSettings
from streamheal.wire.framings import codec_for
from tests.support import avro
from tests.support.registry import BuiltInRegistry


@pytest.mark.parametrize("auth", [{"token": "hunter2€"}, {"username": "u", "password": "hunter2€"}])
def test_credentials_that_no_header_can_hold_are_refused_and_not_shown(registry, auth):
    settings = KafkaSettings(schema_registry_url=registry.url, schema_registry_auth=auth)
    with pytest.raises(StreamhealError, match="schema_registry_auth") as raised:
        codec_for(Settings(kafka=settings)).layout(avro.PROPOSAL)
    assert "hunter2" not in repr(raised.value)


def test_a_redirect_is_followed_and_credentials_stay_with_their_server(registry):
    with BuiltInRegistry() as moved:
        moved.fault = lambda call: (307, {}, {"Location": f"{registry.url}schemas/ids/{avro.PROPOSAL}"})
        settings = KafkaSettings(schema_registry_url=moved.url.replace("://", "://u:p@"))
        assert codec_for(Settings(kafka=settings)).layout(avro.PROPOSAL).schema_id == avro.PROPOSAL
    assert [server.calls[-1].headers["Authorization"] for server in (moved, registry)] == ["Basic dTpw", None]


@pytest.mark.parametrize("answer", [(200, {}), (200, []), (200, "a web page"), (503, {}), "hang up"])
def test_an_answer_that_is_no_schema_is_not_remembered(registry, answer):
    schemas, registry.fault = (
        codec_for(Settings(kafka=KafkaSettings(schema_registry_url=registry.url))),
        lambda call: answer,
    )
    with pytest.raises(TryAgainError):
        schemas.layout(avro.PROPOSAL)
    registry.fault = lambda call: None
    assert schemas.layout(avro.PROPOSAL).schema_id == avro.PROPOSAL


def test_the_schema_to_write_with_follows_an_upgrade(registry):
    schemas = codec_for(Settings(kafka=KafkaSettings(schema_registry_url=registry.url)))
    assert schemas.proposal_layout().schema_id == avro.PROPOSAL
    registry.schemas[99], registry.topics["MetadataChangeProposal_v1"] = registry.schemas[avro.PROPOSAL], 99
    assert schemas.proposal_layout().schema_id == 99
