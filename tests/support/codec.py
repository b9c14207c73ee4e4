"""Confluent's framing with DataHub's schemas at hand, for tests that need no registry."""

from streamheal.settings import Settings
from streamheal.wire.confluent import ConfluentCodec
from tests.support import avro


class OfflineCodec(ConfluentCodec):
    def fetch_schema(self, schema_id):
        return avro.SCHEMAS[schema_id]

    def latest(self, subject):
        return avro.PROPOSAL, avro.SCHEMAS[avro.PROPOSAL]


CODEC = OfflineCodec(Settings())
