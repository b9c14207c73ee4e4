"""A stand-in for GMS's HTTP API, over the model of its store."""

import re

from tests.support import refusals
from tests.support.aspect_schema import InvalidError, check_aspect
from tests.support.datahub import ConditionError, DataHubModel, Proposal
from tests.support.server import StandIn

MARKER = "urn:li:dataHubUpgrade:dataset-aliases-v1"
# The oldest build that was seen to take matchType, and the first release with dataset aliases.
_MATCH_TYPE_SINCE, _ALIASES_SINCE = (1, 6, 0, 16), (1, 7)
_NOT_FOUND = "com.linkedin.metadata.restli.NonExceptionHttpErrorResponse"


class GmsStandIn(StandIn):
    """`unindexed` holds the URNs that search does not find yet. `page_limit` shortens every page.

    `may_write(urn)` is the token's Edit Entity privilege. `queued` holds what came without `async: false`,
    which GMS only puts on its proposal topic.
    """

    def __init__(self, version="v1.7.0", token=None, tls=None):
        super().__init__(tls)
        self.model = DataHubModel()
        self.version, self.token = version, token
        self.server_env = "core"
        self.may_write = lambda urn: True
        self.queued = []
        self.model.has_aliases = self._is_at_least(_ALIASES_SINCE)
        self.alias_state = "SUCCEEDED" if self.model.has_aliases else None
        self.unindexed = set()
        self.page_limit = 10_000
        self.routes = {
            r"GET /config": self._config,
            r"GET /aspects/(.+)": self._aspect,
            r"POST /aspects": self._ingest,
            r"POST /api/graphql": self._graphql,
            r"POST /entities": self._delete,
            r"POST /operations": self._restore_indices,
            r"POST /runs": self._roll_back,
            r"POST /openapi/v3/relationship/scroll": self._relationships,
            r"POST /openapi/v3/entity/scroll": self._scroll,
            r"POST /openapi/v3/entity/\w+/batchGet": self._batch_get,
            r"DELETE /openapi/v3/entity/\w+/(urn:li:.+)/(\w+)": self._delete_aspect,
        }

    def answer(self, call):
        if self.token and call.path != "/config" and call.headers["Authorization"] != f"Bearer {self.token}":
            return 401, {
                "timestamp": self.model.now(),
                "status": 401,
                "error": "Unauthorized",
                "path": call.path,
            }
        for pattern, route in self.routes.items():
            if match := re.fullmatch(pattern, f"{call.method} {call.path}"):
                with self.model.lock:
                    return route(call, *match.groups())
        return 404, {"message": "Not found"}

    def _is_at_least(self, version):
        numbers = re.match(r"v(\d+(?:\.\d+)+)", self.version or "")
        return not numbers or tuple(map(int, numbers[1].split("."))) >= version

    def _config(self, call):
        versions = {"acryldata/datahub": {"version": self.version, "commit": "0" * 40}}
        return 200, {
            "noCode": "true",
            "patchCapable": True,
            "statefulIngestionCapable": True,
            "versions": versions,
            "datahub": {"serverType": "prod", "serverEnv": self.server_env},
        }

    def _aspect(self, call, urn):
        if urn != MARKER or self.alias_state is None:
            return 404, {"exceptionClass": _NOT_FOUND, "status": 404}
        result = {"timestampMs": 1, "state": self.alias_state}
        return 200, {"version": 0, "aspect": {"com.linkedin.upgrade.DataHubUpgradeResult": result}}

    def _ingest(self, call):
        parameter = {"ingestProposal": "proposal", "ingestProposalBatch": "proposals"}.get(
            call.query["action"]
        )
        if parameter not in call.body or call.body.keys() - {parameter, "async"}:
            return _error(400, f"Parameters of method '{call.query['action']}' failed validation")
        given = call.body[parameter]
        try:
            proposals = [_proposal(each) for each in (given if parameter == "proposals" else [given])]
        except (InvalidError, ValueError, KeyError) as error:
            return _error(400, f"Parameters of method '{call.query['action']}' failed validation: {error}")
        if denied := [
            f"HttpStatus: 403 Urn: {each.urn}" for each in proposals if not self.may_write(each.urn)
        ]:
            return _error(
                403, f"User urn:li:corpuser:svc is unauthorized to modify entity: {', '.join(denied)}"
            )
        if call.body.get("async") != "false":
            self.queued += proposals
            return 200, {"value": "success"}
        self.model.has_match_type = self._is_at_least(_MATCH_TYPE_SINCE) and self.server_env in ("core", None)
        try:
            self.model.request(proposals)
        except InvalidError as error:
            refusals.note(error.proposal, error)
            return _error(422, f"Failed to validate record: {error}")
        except ConditionError as error:
            # Rest.li has no 412 for this, and the reason comes after a description of the item.
            item = f"EntityAspect:({proposals[0].urn},{proposals[0].name})"
            cause = (
                f"AspectValidationException(item=ChangeMCP{{{'.' * 300}}}, subType=PRECONDITION, msg={error})"
            )
            return _error(422, f"ValidationExceptionCollection{{{item} Exceptions: [{cause}]}}")
        return 200, {"value": "success"}

    def _delete(self, call):
        assert call.query["action"] == "delete"
        self.model.delete(call.body["urn"], call.body.get("aspectName"))
        return 200, {"value": {"urn": call.body["urn"]}}

    def _delete_aspect(self, call, urn, name):
        if not self.may_write(urn):
            return 403, {"error": "urn:li:corpuser:svc is unauthorized to DELETE entities."}
        self.model.delete(urn, name)
        return 200, {}

    def _restore_indices(self, call):
        assert call.query["action"] == "restoreIndices"
        self.model.restore_indices(call.body["urn"])
        return 200, {"value": ""}

    def _roll_back(self, call):
        assert (call.query["action"], call.body["dryRun"], call.body["safe"]) == ("rollback", False, False)
        self.model.roll_back(call.body["runId"])
        return 200, {"value": {}}

    def _graphql(self, call):
        if "updateLineage" not in call.body["query"]:
            return self._search(call)
        edit = call.body["variables"]["input"]
        for urn in {edge["downstreamUrn"] for edges in edit.values() for edge in edges}:
            add, remove = (
                [edge["upstreamUrn"] for edge in edit[key] if edge["downstreamUrn"] == urn]
                for key in ("edgesToAdd", "edgesToRemove")
            )
            self.model.edit_lineage(urn, add, remove)
        return 200, {"data": {"updateLineage": True}}

    def _search(self, call):
        variables = call.body["variables"]
        groups = [group["and"] for group in variables["orFilters"]]
        urns, cursor, _ = self._page(["dataset"], groups, False, variables.get("scrollId"), 1000)
        results = [{"entity": {"urn": urn}} for urn in urns]
        return 200, {"data": {"scrollAcrossEntities": {"nextScrollId": cursor, "searchResults": results}}}

    def _scroll(self, call):
        groups = [group["criteria"] for group in call.body.get("filter", {}).get("and", [])]
        removed_too, count = call.query.get("includeSoftDelete") == "true", int(call.query.get("count", 10))
        urns, cursor, total = self._page(
            call.body["entities"], groups, removed_too, call.query.get("scrollId"), count
        )
        entities = [self._entity(call, urn, call.body["aspects"]) for urn in urns]
        answer = {"entities": [each for each in entities if len(each) > 1], "totalCount": total}
        return 200, answer | ({"scrollId": cursor} if cursor else {})

    def _relationships(self, call):
        ((criterion,),) = [group["criteria"] for group in call.body["destinationFilter"]["and"]]
        removed_too = call.query.get("includeSoftDelete") == "true"
        found = sorted(
            (urn, kind, destination)
            for urn, kind, destination in self.model.edges_to(*criterion["values"])
            if urn not in self.unindexed
            and (removed_too or not (self.model.aspect(urn, "status") or {}).get("removed"))
        )
        start = int(call.query.get("scrollId", 0))
        end = start + min(int(call.query.get("count", 10)), self.page_limit)
        results = [
            {"relationshipType": kind}
            | {side: {"urn": urn, "entityType": urn.split(":")[2]} for side, urn in ends.items()}
            for source, kind, destination in found[start:end]
            for ends in [{"source": source, "destination": destination}]
        ]
        return 200, {"results": results} | ({"scrollId": str(end)} if end < len(found) else {})

    def _batch_get(self, call):
        entities = [self._entity(call, wanted["urn"], set(wanted) - {"urn"}) for wanted in call.body]
        for entity, wanted in zip(entities, call.body, strict=True):
            for name in entity.keys() & wanted.keys() - {"urn"}:
                if version := int(wanted[name].get("headers", {}).get("If-Version-Match", 0)):
                    del entity[name]
                    if earlier := self.model.earlier_version(entity["urn"], name, version):
                        entity[name] = {"value": earlier[0], "systemMetadata": earlier[1]}
        return 200, [each for each in entities if len(each) > 1]

    def _entity(self, call, urn, names):
        entity = {"urn": urn}
        for name, (value, metadata) in self.model.entities.get(urn, {}).items():
            if not names or name in names:
                entity[name] = {"value": value}
                entity[name] |= (
                    {"systemMetadata": metadata} if call.query.get("systemMetadata") == "true" else {}
                )
        return entity

    def _page(self, kinds, groups, removed_too, after, count):
        found = [
            urn
            for urn in sorted(self.model.entities.keys() - self.unindexed)
            if urn.split(":")[2] in kinds
            and (removed_too or not (self.model.aspect(urn, "status") or {}).get("removed"))
            and (not groups or any(all(self._meets(urn, rule) for rule in group) for group in groups))
        ]
        rest = [urn for urn in found if urn > (after or "")]
        page = rest[: min(count, self.page_limit)]
        return page, page[-1] if len(page) < len(rest) else None, len(found)

    def _meets(self, urn, rule):
        document = {
            "urn": urn,
            "removed": "false",
            **(self.model.aspect(urn, "datasetKey") or {}),
            **(self.model.aspect(urn, "aliases") or {}),
        }
        value = document.get(rule["field"].removesuffix(".keyword"))
        met = (
            value > rule["values"][0] if rule.get("condition") == "GREATER_THAN" else value in rule["values"]
        )
        return met != bool(rule.get("negated"))


def _proposal(given):
    """Rest.li validates the envelope too, and has no null."""
    check_aspect("systemMetadata", given.get("systemMetadata", {}))
    if None in given.values() or not all(isinstance(each, str) for each in given.get("headers", {}).values()):
        raise InvalidError("a null, or a header that is no string")
    return Proposal.of(given, "latin-1")


def _error(status, message):
    kind = "com.linkedin.restli.server.RestLiServiceException"
    return status, {"exceptionClass": kind, "message": message, "status": status}
