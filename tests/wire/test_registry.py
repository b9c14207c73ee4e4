import pytest

from streamheal.errors import StreamhealError
from streamheal.settings.kafka import KafkaSettings
from streamheal.wire.registry import Registry
from tests.support import avro


@pytest.mark.parametrize("auth", [{"token": "hunter2€"}, {"username": "u", "password": "hunter2€"}])
def test_credentials_that_no_header_can_hold_are_refused_and_not_shown(registry, auth):
    settings = KafkaSettings(schema_registry_url=registry.url, schema_registry_auth=auth)
    with pytest.raises(StreamhealError, match="schema_registry_auth") as raised:
        Registry(settings).layout(avro.PROPOSAL)
    assert "hunter2" not in repr(raised.value)
