"""The few calls that streamheal makes to GMS.

They are the calls of acryl-datahub's `DataHubGraph`, but aspects stay parsed JSON: its typed objects drop
the fields that they do not know, and repair writes back what it reads.
"""

import json
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import msgspec
import requests
import tenacity
from more_itertools import chunked, map_reduce
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from streamheal.errors import SettingsError, TryAgainError
from streamheal.gms.features import BATCH_GET, ENTITY_SCROLL, MATCH_TYPE, RELATIONSHIP_SCROLL, Feature
from streamheal.lineage.proposal import Proposal
from streamheal.logs import redact
from streamheal.names.urns import entity_type
from streamheal.settings.service import DataHubSettings
from streamheal.wire.aspects import dump_aspect
from streamheal.wire.files import as_item

ALIAS_MARKER = "urn:li:dataHubUpgrade:dataset-aliases-v1"
PROBE_DATASET = "urn:li:dataset:(urn:li:dataPlatform:streamheal,probe,PROD)"

_READ_BATCH = 200
_MAX_SEARCH_PAGES = 1000
_MAX_PAUSE_SECONDS = 300
_UNKNOWN_ROUTE = (400, 404, 405, 500)  # an old GMS may take a new route for one of its own, and fail in it
# Rest.li answers a failed condition with the same status as an invalid aspect, so only the text tells.
_FAILED_CONDITION = re.compile(r"Expected version \S+, actual version|Item last modified \S+ >|PRECONDITION")
_CASINGS = """query casings($types: [EntityType!], $orFilters: [AndFilterInput!], $scrollId: String) {
  scrollAcrossEntities(input: {
    query: "*", types: $types, orFilters: $orFilters, count: 1000, scrollId: $scrollId,
    searchFlags: {skipCache: true, skipAggregates: true, skipHighlighting: true}
  }) { nextScrollId searchResults { entity { urn } } }
}"""


class RefusedError(TryAgainError):
    """GMS is there, but will not do this. Asking again at once is of no use."""


class ForbiddenError(RefusedError):
    """The token is missing, has expired, or lacks a privilege."""


class ConditionError(RefusedError):
    """A conditional write came too late: the aspect has been written since."""


class MissingFeatureError(RefusedError):
    """This DataHub is too old for what was asked."""


class ThrottledError(TryAgainError):
    """GMS is overloaded and has done nothing. It asks for a pause of `seconds`."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class Entity(msgspec.Struct, frozen=True):
    """Those of the aspects asked for that the entity has, and their systemMetadata, by name."""

    urn: str
    aspects: dict[str, Any]
    system_metadata: dict[str, dict[str, Any]]


class Page(msgspec.Struct, frozen=True):
    """One page of a scroll, and how many entities the whole scroll has."""

    entities: list[Entity]
    total: int
    cursor: str | None
    """Where the next page starts, for a few minutes. None after the last page."""


class Gms:
    """The client of GMS, for one thread. Every failure is a TryAgainError, after `retries` more attempts."""

    def __init__(
        self, settings: DataHubSettings, *, retries: int = 3, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        if settings.server is None:
            raise SettingsError("this needs DataHub: set datahub.server")
        self.deadline: float | None = None
        """A `time.monotonic()` past which no call waits."""
        self.name = f"GMS at {redact(settings.server)}"
        self._url = settings.server.rstrip("/")
        self._settings = settings
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: type(error) in (TryAgainError, ThrottledError)),
            stop=tenacity.stop_after_attempt(retries + 1),
            wait=_pause,
            sleep=sleep,
            reraise=True,
        )
        self._session = requests.Session()
        self._session.headers.update({"X-RestLi-Protocol-Version": "2.0.0", "User-Agent": "streamheal"})
        if settings.token:
            self._session.headers["Authorization"] = f"Bearer {settings.token.get_secret_value().strip()}"

    def version(self) -> str | None:
        """The server's version, such as `v1.7.0`, if it tells."""
        return _version_in(self._config())

    def has_match_type(self) -> bool:
        """Whether the server is known to accept matchType. An older one rejects the whole aspect."""
        return bool(MATCH_TYPE.is_in(self.core_version()))

    def core_version(self) -> str | None:
        """As `version`, but None for DataHub Cloud, whose versions are numbered in another way."""
        config = self._config()
        return _version_in(config) if _dig(config, "datahub", "serverEnv") in (None, "", "core") else None

    def missing(self, feature: Feature, version: str | None) -> MissingFeatureError:
        """The one message for a feature that the server lacks."""
        return MissingFeatureError(
            f"{self.name} is {version or 'of an unknown version'}, and {feature.name} needs DataHub "
            f"{feature.since_text} or newer. streamheal uses it for {feature.needed_for}"
        )

    def aliases_ready(self) -> bool:
        """Whether every dataset has its alias. Until then `casings` may miss some."""
        path = f"/aspects/{quote(ALIAS_MARKER, safe='')}?aspect=dataHubUpgradeResult&version=0"
        marker = self._call(path, optional=True)
        return bool(
            _dig(marker, "aspect", "com.linkedin.upgrade.DataHubUpgradeResult", "state") == "SUCCEEDED"
        )

    def casings(self, keys: Collection[str]) -> set[str]:
        """The live datasets that the search index has under these case-folded URNs."""
        # A name in lower case has no alias, so it is found by its URN.
        filters = [
            {"and": [{"field": field, "condition": "EQUAL", "values": sorted(keys)}]}
            for field in ("lowercasedUrn", "urn")
        ]
        variables: dict[str, Any] = {"types": ["DATASET"], "orFilters": filters, "scrollId": None}
        found: set[str] = set()
        for _ in range(_MAX_SEARCH_PAGES):
            answer = self._call("/api/graphql", {"query": _CASINGS, "variables": variables})
            if errors := _dig(answer, "errors"):
                raise TryAgainError(f"{self.name} answered a search with errors: {str(errors)[:300]}")
            page = _dig(answer, "data", "scrollAcrossEntities")
            urns = [_dig(result, "entity", "urn") for result in self._list(_dig(page, "searchResults"))]
            if not all(isinstance(urn, str) for urn in urns):
                raise self._odd()
            found.update(urns)
            variables["scrollId"] = page.get("nextScrollId")
            if not variables["scrollId"]:
                return found
        raise TryAgainError(f"{self.name} sent {_MAX_SEARCH_PAGES} pages for one search")

    def referrers(self, urn: str) -> list[str]:
        """The entities, soft-deleted ones too, with an edge of any kind to `urn` in the graph index.

        The index lags the database. A reference to a dataset's column is an edge to that column.
        """
        criterion = {"field": "urn", "values": [urn], "condition": "EQUAL"}
        body = {"destinationFilter": {"and": [{"criteria": [criterion]}]}}
        path, cursor = "/openapi/v3/relationship/scroll?count=1000&includeSoftDelete=true", None
        found: set[str] = set()
        for _ in range(_MAX_SEARCH_PAGES):
            answer = self._call(
                f"{path}&scrollId={quote(cursor, safe='')}" if cursor else path, body, RELATIONSHIP_SCROLL
            )
            for edge in self._list(_dig(answer, "results")):
                if not isinstance(source := _dig(edge, "source", "urn"), str):
                    raise self._odd()
                if _dig(edge, "destination", "urn") == urn:
                    found.add(source)
            if not (cursor := answer.get("scrollId")):
                return sorted(found)
        raise TryAgainError(f"{self.name} sent {_MAX_SEARCH_PAGES} pages of edges to one entity")

    def read(self, urns: Iterable[str], aspects: Sequence[str]) -> dict[str, Entity]:
        """Reads from GMS's database, not its index. An entity with none of the aspects is left out."""
        return self._batch_get({"urn": urn, **{name: {} for name in aspects}} for urn in urns)

    def read_versions(self, aspect: str, versions: Mapping[str, int]) -> dict[str, Entity]:
        """Reads an earlier version of one aspect of each entity. One that retention removed is left out."""
        return self._batch_get(
            {"urn": urn, aspect: {"headers": {"If-Version-Match": str(version)}}}
            for urn, version in versions.items()
        )

    def scroll(
        self,
        kind: str,
        aspects: Sequence[str],
        *,
        criteria: Sequence[Mapping[str, Any]] = (),
        system_metadata: bool = False,
        page_size: int = 1000,
    ) -> Iterator[Page]:
        """Every entity of one type that has one of `aspects`, soft-deleted ones too, by URN.

        An old server ignores `criteria`, so check them again. A page may be empty and not the last.
        """
        body: dict[str, Any] = {
            "entities": [kind],
            "aspects": list(aspects),
            "sortCriteria": [{"field": "urn", "order": "ASCENDING"}],
        }
        if criteria:
            body["filter"] = {"and": [{"criteria": list(criteria)}]}
        path = (
            f"/openapi/v3/entity/scroll?count={page_size}&sort=urn&includeSoftDelete=true&skipCache=true"
            f"&systemMetadata={str(system_metadata).lower()}"
        )
        cursor = None
        while True:
            answer = self._call(
                f"{path}&scrollId={quote(cursor, safe='')}" if cursor else path, body, ENTITY_SCROLL
            )
            entities = self._entities(_dig(answer, "entities"))
            following = answer.get("scrollId") or None
            if following is not None and following == cursor:
                raise TryAgainError(f"{self.name} sent the same page of a scroll twice")
            cursor = following
            yield Page(entities, answer.get("totalCount") or 0, cursor)
            if cursor is None:
                return

    def write(self, proposals: Sequence[Proposal]) -> None:
        """Stores the proposals before it returns."""
        wrapped = [_for_restli(proposal) for proposal in proposals]
        self._call("/aspects?action=ingestProposalBatch", {"proposals": wrapped, "async": "false"})

    def write_one(self, proposal: Proposal) -> None:
        """Stores it in a transaction of its own. Raises ConditionError if a condition does not hold."""
        self._call("/aspects?action=ingestProposal", {"proposal": _for_restli(proposal), "async": "false"})

    def delete_aspect(self, urn: str, aspect_name: str) -> None:
        """A hard delete of one aspect. It needs the Delete privilege."""
        response = self._request(
            "DELETE", f"/openapi/v3/entity/{entity_type(urn)}/{quote(urn, safe='')}/{aspect_name}"
        )
        if not response.ok:
            self._parse(response)

    def may_write(self) -> bool:
        """Whether the token may edit datasets. Nothing is stored: GMS asks that first, and then validates."""
        try:
            self.write_one(Proposal(PROBE_DATASET, "upstreamLineage", {"upstreams": "invalid"}))
        except RefusedError as error:
            return not isinstance(error, ForbiddenError)
        return True

    def _config(self) -> Any:
        config = self._call("/config")
        if _dig(config, "noCode") != "true":
            raise RefusedError(f"{self.name} does not answer as GMS does: is datahub.server the web UI?")
        return config

    def _batch_get(self, wanted: Iterable[dict[str, Any]]) -> dict[str, Entity]:
        found: dict[str, Entity] = {}
        for kind, of_kind in map_reduce(wanted, lambda each: entity_type(each["urn"]) or "dataset").items():
            for some in chunked(of_kind, _READ_BATCH):
                path = f"/openapi/v3/entity/{kind}/batchGet?systemMetadata=true"
                entities = self._entities(self._call(path, some, BATCH_GET))
                found.update((entity.urn, entity) for entity in entities if entity.aspects)
        return found

    def _entities(self, answer: Any) -> list[Entity]:
        entities = []
        for given in self._list(answer):
            if not isinstance(_dig(given, "urn"), str):
                raise self._odd()
            stored = {name: each for name, each in given.items() if _dig(each, "value") is not None}
            entities.append(
                Entity(
                    given["urn"],
                    {name: each["value"] for name, each in stored.items()},
                    {name: each.get("systemMetadata") or {} for name, each in stored.items()},
                )
            )
        return entities

    def _list(self, answer: Any) -> list[Any]:
        if not isinstance(answer, list):
            raise self._odd()
        return answer

    def _odd(self) -> TryAgainError:
        return TryAgainError(f"{self.name} gave an answer of an unknown shape")

    def _call(
        self, path: str, body: object = None, feature: Feature | None = None, *, optional: bool = False
    ) -> Any:
        def attempt() -> Any:
            response = self._request("GET" if body is None else "POST", path, body)
            if feature and response.status_code in _UNKNOWN_ROUTE:
                self._raise_if_missing(feature, response.status_code)
            return None if optional and response.status_code == 404 else self._parse(response)

        return self._retrying(attempt)

    def _raise_if_missing(self, feature: Feature, status: int) -> None:
        """Judges by the server's version, or by the status alone where the version says nothing."""
        try:
            version = self.core_version()
        except TryAgainError:
            return  # the caller reports its own failure
        has_it = feature.is_in(version)
        if has_it is False or (has_it is None and status in (404, 405)):
            raise self.missing(feature, version)

    def _request(self, method: str, path: str, body: object = None) -> requests.Response:
        timeout = self._settings.timeout_seconds
        if self.deadline is not None:
            timeout = min(timeout, self.deadline - time.monotonic())
            if timeout <= 0:
                raise TryAgainError(f"{self.name} did not answer within datahub.lookup_seconds")
        try:
            return self._session.request(
                method,
                self._url + path,
                json=body,
                timeout=timeout,
                verify=str(self._settings.ca_file) if self._settings.ca_file else True,
            )
        except requests.RequestException as error:
            # Only the kind of error: the text of some holds a header, and so the token.
            raise TryAgainError(f"{self.name} gave no answer: {type(error).__name__}") from None
        except UnicodeError:
            raise RefusedError("datahub.token holds a character that no token has") from None
        except OSError as error:
            raise RefusedError(f"datahub.ca_file: {error}") from None

    def _parse(self, response: requests.Response) -> Any:
        status = response.status_code
        if status in (401, 403):
            raise ForbiddenError(f"{self.name} answered {status}: check datahub.token and its privileges")
        try:
            answer = msgspec.json.decode(response.content or b"null")
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            answer = None
        if not response.ok:
            detail = _dig(answer, "message") or _dig(answer, "error")
            if status == 429 or (status == 503 and "Retry-After" in response.headers):
                raise ThrottledError(f"{self.name} answered {status}", _retry_after(response))
            kind = TryAgainError if status == 408 or status >= 500 else RefusedError
            if status == 412 or is_failed_condition(str(detail)):
                kind = ConditionError
            raise kind(f"{self.name} answered {status}" + (f": {str(detail)[:300]}" if detail else ""))
        if answer is None:
            raise RefusedError(f"{self.name} did not answer with JSON: is datahub.server the web UI?")
        return answer


def is_failed_condition(message: str) -> bool:
    """Whether GMS's message says that a conditional write came too late."""
    return _FAILED_CONDITION.search(message) is not None


def _retry_after(response: requests.Response) -> float:
    try:
        return min(Retry().parse_retry_after(response.headers.get("Retry-After", "1")), _MAX_PAUSE_SECONDS)
    except InvalidHeader:
        return 1


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return error.seconds if isinstance(error, ThrottledError) else float(2**state.attempt_number / 8)


def _dig(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _version_in(config: Any) -> str | None:
    version = _dig(config, "versions", "acryldata/datahub", "version")
    return version if isinstance(version, str) else None


def _for_restli(proposal: Proposal) -> dict[str, Any]:
    kind = "application/json-patch+json" if proposal.is_patch else "application/json"
    return as_item(proposal) | {"aspect": {"value": _ascii_json(proposal.aspect), "contentType": kind}}


def _ascii_json(aspect: object) -> str:
    """Rest.li carries bytes as text with one character for each, so only ASCII arrives as it left."""
    return re.sub(r"[^\0-\x7f]+", lambda found: json.dumps(found[0])[1:-1], dump_aspect(aspect).decode())
