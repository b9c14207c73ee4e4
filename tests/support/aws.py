"""Glue's framing and a stand-in for its registry, and an environment in which boto3 finds nothing real."""

import os
import zlib
from uuid import UUID

from tests.support.avro import CHANGELOG, PROPOSAL, SCHEMAS
from tests.support.server import StandIn

REGION, KEY_ID, SECRET_KEY = "eu-west-1", "AKIDOFTHISTEST", "secret-key-of-this-test"
GLUE = {"region": REGION, "registry": "datahub"}
_FIRST_VERSION = UUID("b7b4a7f0-9c96-4e4a-a687-fb5d00000000").int


def use_dummy_credentials(monkeypatch, endpoint):
    """For this process and its children. Every AWS call goes to `endpoint`."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "BOTO_"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
    }.items():
        monkeypatch.setenv(name, value)


def version_id(schema_id):
    """The UUID that stands for one of `avro.SCHEMAS`."""
    return UUID(int=_FIRST_VERSION + schema_id)


def to_glue(record, *, compressed=False):
    """A record in Confluent's framing, in Glue's."""
    body = zlib.compress(record[5:]) if compressed else record[5:]
    return bytes([3, 5 if compressed else 0]) + version_id(int.from_bytes(record[1:5])).bytes + body


def from_glue(record):
    assert record[0] == 3 and record[1] in (0, 5)
    body = zlib.decompress(record[18:]) if record[1] else record[18:]
    return b"\0" + (int.from_bytes(record[2:18]) - _FIRST_VERSION).to_bytes(4) + body


class GlueRegistry(StandIn):
    """GetSchemaVersion, for the registry `datahub`. The newest version of a topic in `refused` failed."""

    def __init__(self):
        super().__init__()
        self.schemas = dict(SCHEMAS)
        self.topics = {"MetadataChangeProposal_v1": PROPOSAL, "MetadataChangeLog_Versioned_v1": CHANGELOG}
        self.refused = set()

    def answer(self, call):
        scope = call.headers.get("Authorization", "").partition("Credential=")[2].partition(",")[0].split("/")
        if scope[:1] + scope[2:4] != [KEY_ID, REGION, "glue"]:
            return 400, {"__type": "UnrecognizedClientException", "message": "The security token is invalid."}
        if call.headers["X-Amz-Target"] != "AWSGlue.GetSchemaVersion":
            return 400, {"__type": "AccessDeniedException", "message": "Not authorized."}
        schema_id, number = None, 1
        if "SchemaVersionId" in call.body:
            schema_id = UUID(call.body["SchemaVersionId"]).int - _FIRST_VERSION
        elif call.body["SchemaId"]["RegistryName"] == GLUE["registry"]:
            name = call.body["SchemaId"]["SchemaName"]
            schema_id = self.topics.get(name)
            number = call.body["SchemaVersionNumber"].get("VersionNumber", 1 + (name in self.refused))
        if schema_id not in self.schemas:
            return 400, {"__type": "EntityNotFoundException", "Message": "Schema version is not found."}
        return 200, {
            "SchemaVersionId": str(version_id(schema_id if number == 1 else 999_999)),
            "SchemaDefinition": self.schemas[schema_id],
            "DataFormat": "AVRO",
            "VersionNumber": number,
            "Status": "AVAILABLE" if number == 1 else "FAILURE",
        }
