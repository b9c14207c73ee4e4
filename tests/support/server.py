"""A JSON server on loopback that can be made to fail, for the stand-ins."""

import gzip
import json
import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Call:
    method: str
    path: str
    query: dict
    headers: Message
    body: object


class StandIn:
    """Subclasses define `answer(call)`, which gives a status and JSON.

    `fault(call)` may give them instead, or "hang up". `calls` holds every request.
    """

    def __init__(self, tls=None):
        self.calls = []
        self.fault = lambda call: None
        self.delay = 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self._server.handle_error = lambda *_: None  # a client that timed out has hung up
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        stand_in = self.server.stand_in
        url = urlsplit(self.path)
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        raw = gzip.decompress(raw) if self.headers.get("Content-Encoding") == "gzip" else raw
        body = json.loads(raw) if raw else None
        call = Call(self.command, unquote(url.path), dict(parse_qsl(url.query)), self.headers, body)
        stand_in.calls.append(call)
        time.sleep(stand_in.delay)
        try:
            answer = stand_in.fault(call) or stand_in.answer(call)
        except Exception as error:
            answer = 500, {"message": f"the stand-in failed: {error!r}"}
        if answer == "hang up":
            return
        payload = json.dumps(answer[1]).encode()
        self.send_response(answer[0])
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        for name, value in (answer[2] if len(answer) > 2 else {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass
