"""A stand-in for the schema registry that is built into GMS."""

import re

from tests.support.avro import CHANGELOG, PROPOSAL, SCHEMAS
from tests.support.server import StandIn

PREFIX = "/schema-registry/api/"


class BuiltInRegistry(StandIn):
    """It knows only the subjects of `topics`, and gives each a fixed id whatever schema is registered."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.url += PREFIX
        self.schemas = dict(SCHEMAS)
        self.topics = {"MetadataChangeProposal_v1": PROPOSAL, "MetadataChangeLog_Versioned_v1": CHANGELOG}

    def answer(self, call):
        route = f"{call.method} {re.sub('/+', '/', call.path).removeprefix(PREFIX)}"
        if route == "GET ":
            return 200, {}
        if match := re.fullmatch(r"GET schemas/ids/(\d+)", route):
            schema = self.schemas.get(int(match[1]))
            return (200, {"schema": schema, "schemaType": "AVRO"}) if schema else (404, {})
        if match := re.fullmatch(r"(GET|POST) subjects/(.+)-value/versions(/latest|/1)?", route):
            schema_id = self.topics.get(match[2])
            if schema_id is None:
                return 404, {"error_code": 40401, "message": "Subject not found"}
            if match[1] == "POST":
                return 200, {"id": schema_id}
            subject = f"{match[2]}-value"
            return 200, {"subject": subject, "id": schema_id, "version": 1, "schema": self.schemas[schema_id]}
        if re.fullmatch(r"POST subjects/[^/]+|GET (subjects|config)", route):
            return 501, {"error_code": 501, "message": "Not implemented"}
        return 404, {"error_code": 404, "message": "Not found"}
