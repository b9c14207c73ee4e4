"""GMS's HTTP API as producers, operators and the UI use it. It works on the stand-in too."""

import json

import requests
import tenacity

_UPDATE_LINEAGE = "mutation edit($input: UpdateLineageInput!) { updateLineage(input: $input) }"


class GmsApi:
    """Each method but `call` and `try_write` fails the test unless GMS answers 200."""

    def __init__(self, url, token=None):
        self.url, self.token = url.rstrip("/"), token

    def call(self, path, body=None, method=None):
        """The response, whatever its status. It is a GET unless there is a body."""
        headers = {"X-RestLi-Protocol-Version": "2.0.0"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        method = method or ("GET" if body is None else "POST")
        return requests.request(method, self.url + path, json=body, headers=headers, timeout=120)

    def ask(self, path, body=None):
        response = self.call(path, body)
        assert response.status_code == 200, f"{path}: {response.status_code} {response.text[:1000]}"
        return response.json()

    def graphql(self, query, **variables):
        answer = self.ask("/api/graphql", {"query": query, "variables": variables})
        assert not answer.get("errors"), answer["errors"]
        return answer["data"]

    def try_write(self, urn, name, aspect, change_type="UPSERT", headers=None, **system_metadata):
        """One synchronous write, which passes no relay. Gives the response."""
        proposal = proposal_fields(urn, name, aspect, change_type, headers, system_metadata)
        return self.call("/aspects?action=ingestProposal", {"proposal": proposal, "async": "false"})

    def write(self, urn, name, aspect, change_type="UPSERT", headers=None, **system_metadata):
        response = self.try_write(urn, name, aspect, change_type, headers, **system_metadata)
        assert response.status_code == 200, response.json().get("message")

    def patch(self, urn, name, operations, **system_metadata):
        self.write(urn, name, operations, "PATCH", **system_metadata)

    def soft_delete(self, urn):
        self.write(urn, "status", {"removed": True})

    def hard_delete(self, urn):
        self.ask("/entities?action=delete", {"urn": urn})

    def edit_lineage(self, downstream, add=(), remove=()):
        """Adds and removes upstreams as the UI's lineage editor does."""

        def edges(upstreams):
            return [{"downstreamUrn": downstream, "upstreamUrn": each} for each in upstreams]

        self.graphql(_UPDATE_LINEAGE, input={"edgesToAdd": edges(add), "edgesToRemove": edges(remove)})

    def restore_indices(self, urn):
        self.ask("/operations?action=restoreIndices", {"urn": urn})

    def roll_back(self, run_id):
        self.ask("/runs?action=rollback", {"runId": run_id, "dryRun": False, "safe": False})

    def entity(self, urn, *names):
        """Those of the named aspects that are stored, each as {"value": ..., "systemMetadata": ...}."""
        path = f"/openapi/v3/entity/{urn.split(':')[2]}/batchGet?systemMetadata=true"
        found = self.ask(path, [{"urn": urn, **{name: {} for name in names}}])
        return {name: stored for entity in found for name, stored in entity.items() if name != "urn"}

    def aspect(self, urn, name):
        """The stored aspect, or None."""
        return self.entity(urn, name).get(name, {}).get("value")

    def edges_to(self, urn):
        """The (source, relationship type) pairs that lead to this URN in the graph index, which lags."""
        found = self.relationships("destinationFilter", [urn])
        return {(source, kind) for source, kind, _ in found}

    def relationships(self, side, urns):
        """The graph index's (source, type, destination) triples with one of `urns` on that side."""
        body = {side: {"and": [{"criteria": [{"field": "urn", "values": urns, "condition": "EQUAL"}]}]}}
        path, cursor = "/openapi/v3/relationship/scroll?count=1000&includeSoftDelete=true", ""
        while True:
            page = self._ask_index(path + cursor, body)
            for edge in page["results"]:
                yield edge["source"]["urn"], edge["relationshipType"], edge["destination"]["urn"]
            if not page.get("scrollId"):
                return
            cursor = f"&scrollId={requests.utils.quote(page['scrollId'], safe='')}"

    @tenacity.retry(stop=tenacity.stop_after_attempt(5), wait=tenacity.wait_exponential(2), reraise=True)
    def _ask_index(self, path, body):
        """GMS answers 500 while its own writes take up all its connections to the index."""
        return self.ask(path, body)


def proposal_fields(urn, name, aspect, change_type="UPSERT", headers=None, system_metadata=None):
    """A proposal in Rest.li's JSON."""
    content_type = "application/json-patch+json" if change_type == "PATCH" else "application/json"
    fields = {
        "entityType": urn.split(":")[2],
        "entityUrn": urn,
        "changeType": change_type,
        "aspectName": name,
        "aspect": {"value": json.dumps(aspect), "contentType": content_type},
        "systemMetadata": system_metadata,
        "headers": headers,
    }
    return {key: value for key, value in fields.items() if value}
