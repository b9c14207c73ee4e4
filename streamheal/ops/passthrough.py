"""A way in to the schema registry for writers to a topic that DataHub's built-in registry does not know."""

import json
import logging
import re
from contextlib import suppress

import requests
from werkzeug import Request, Response

from streamheal.logs import Throttle
from streamheal.settings import Settings
from streamheal.wire.confluent import ConfluentCodec

log = logging.getLogger(__name__)

PREFIX = "/schema-registry/api/"
MAX_BODY_BYTES = 4 << 20

_TIMEOUT_SECONDS = 10
_JSON = "application/vnd.schemaregistry.v1+json"
_FORWARDED = ("Accept", "Authorization", "Content-Type")
_SUBJECT = r"(?P<subject>(?!\.+(?:/|$))[A-Za-z0-9._-]+)"  # dots alone would climb the registry's path
# What serializers call. Nothing here deletes, or changes a registry's settings.
_ROUTES = [
    (method, re.compile(pattern))
    for method, pattern in (
        ("GET", r"|subjects|config|schemas/types|schemas/ids/[0-9]+(/(schema|subjects|versions))?"),
        ("GET", rf"subjects/{_SUBJECT}/versions(/(latest|-?[0-9]+)(/schema)?)?"),
        ("GET", rf"config/{_SUBJECT}"),
        ("POST", rf"subjects/{_SUBJECT}(/versions)?"),
    )
]


class PassThrough:
    """Answers for the input and output topics with the subject of DataHub's own proposal topic.

    The caller's own credentials go along. streamheal's never do: the port asks nobody who they are.
    """

    def __init__(self, settings: Settings) -> None:
        self._url = settings.kafka.schema_registry_url.rstrip("/")
        ca_file = settings.kafka.schema_registry_auth.ca_file
        self._verify = str(ca_file) if ca_file else True
        self._mapped = {f"{topic}-value" for topic in (settings.topics.input, settings.topics.output)}
        self._subjects = ConfluentCodec(settings).subjects
        self._throttle = Throttle(log)

    def body_limit(self, authorization: str) -> int:
        return MAX_BODY_BYTES

    def __call__(self, request: Request) -> Response:
        path = request.path.removeprefix(PREFIX).strip("/")
        matches = (pattern.fullmatch(path) for method, pattern in _ROUTES if method == request.method)
        match = next(filter(None, matches), None)
        if match is None:
            return _error(404, "streamheal does not forward this route")
        subject = match.groupdict().get("subject")
        if self._mapped.isdisjoint([subject, *request.args.getlist("subject")]):
            return self._forward(request, path)
        for known in self._subjects:
            if subject in self._mapped:
                start, end = match.span("subject")
                response = self._forward(request, path[:start] + known + path[end:], known)
                response = _renamed(response, known, subject)
            else:
                response = self._forward(request, path, known)
            if response.status_code != 404:
                break
        return response

    def _forward(self, request: Request, path: str, known: str = "") -> Response:
        """`known` takes the place of a mapped subject in the query."""
        body = request.get_data() if request.method == "POST" else None
        query = [
            (name, known if name == "subject" and value in self._mapped else value)
            for name, value in request.args.items(multi=True)
        ]
        try:
            answer = requests.request(
                request.method,
                f"{self._url}/{path}",
                params=query,
                data=body,
                headers={name: request.headers.get(name) for name in _FORWARDED},
                auth=lambda prepared: prepared,  # or those in the URL or in ~/.netrc would be added
                timeout=_TIMEOUT_SECONDS,
                verify=self._verify,
                allow_redirects=False,
            )
        except OSError as error:
            # Only the kind of error: the text of some holds a header.
            self._throttle.warn("away", "the schema registry gave no answer: %s", type(error).__name__)
            return _error(502, "the schema registry gave no answer")
        if answer.is_redirect:
            return _error(502, "the schema registry answered with a redirect, which is not followed")
        return Response(
            answer.content, answer.status_code, content_type=answer.headers.get("Content-Type", _JSON)
        )


def _renamed(response: Response, known: str, subject: str) -> Response:
    """Clients cache an answer under the subject that it names."""
    with suppress(ValueError):
        answer = json.loads(response.data)
        if isinstance(answer, dict) and answer.get("subject") == known:
            response.data = json.dumps({**answer, "subject": subject})
    return response


def _error(status: int, message: str) -> Response:
    return Response(json.dumps({"error_code": status, "message": message}), status, content_type=_JSON)
