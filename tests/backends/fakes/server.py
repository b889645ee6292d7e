"""The base of the fake services: real HTTP on loopback, with faults on demand."""

import http.server
import json
import re
import threading
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

import requests
import yaml

from shipyard_backends.http import Service
from shipyard_backends.settings import ServiceSettings


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes = field(repr=False)

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Fault:
    route: str  # a pattern searched for in "METHOD /path"
    times: int
    reply: tuple | None  # None: hang up without a word
    takes_effect: bool


class FakeServer:
    """A context manager. `routes` maps patterns of "METHOD /path" to functions that return (status, body[, headers]).

    `authorise(token)` says whether a request's X-Auth-Token is good; by default none is needed.
    """

    def __init__(self, routes, authorise=None):
        self.routes = routes
        self.authorise = authorise
        self.requests = []
        self.lock = threading.RLock()
        self._faults = []

    def __enter__(self):
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.origin = self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def service(self, name, keystone=None, **settings):
        return Service(name, ServiceSettings(url=self.url, **settings), name.lower(), keystone)

    def outage(self, route="", times=1, status=503, body="Service Unavailable"):
        """Answer so, and do nothing."""
        self._faults.append(Fault(route, times, (status, body), takes_effect=False))

    def lose_reply(self, route="", times=1):
        """Do the work, then hang up."""
        self._faults.append(Fault(route, times, None, takes_effect=True))

    def count(self, route):
        return sum(bool(re.search(route, f"{request.method} {request.path}")) for request in self.requests)

    def answer(self, request):
        line = f"{request.method} {request.path}"
        with self.lock:
            self.requests.append(request)
            fault = next((fault for fault in self._faults if fault.times and re.search(fault.route, line)), None)
            if fault:
                fault.times -= 1
        if fault and not fault.takes_effect:
            return fault.reply
        reply = self._route(line, request)
        return fault.reply if fault else reply

    def _route(self, line, request):
        if self.authorise and not line.endswith("/health") and not self.authorise(request.headers["X-Auth-Token"]):
            return error(401, "Unauthenticated")
        for pattern, handler in self.routes.items():
            if match := re.fullmatch(pattern, line):
                return handler(request, *match.groups())
        if any(re.fullmatch(pattern.partition(" ")[2], request.path) for pattern in self.routes):
            return 405, {"title": "405 Method Not Allowed"}
        return 404, {"title": "404 Not Found"}


class AirshipFake(FakeServer):
    """`design_token` is what the service sends when it fetches a deckhand+http reference: text, or a function."""

    def __init__(self, routes, authorise, design_token):
        super().__init__({key.replace(" ", " /api/v1.0"): handler for key, handler in routes.items()}, authorise)
        self.design_token = design_token

    def __enter__(self):
        super().__enter__().url += "/api/v1.0"
        return self

    def fetch(self, design_ref):
        """The documents, or None if they cannot be fetched or are not a stream of maps."""
        url = design_ref.removeprefix("deckhand+")
        if not url.startswith("http://127.0.0.1:"):
            return None
        token = self.design_token() if callable(self.design_token) else self.design_token
        headers = {"Accept": "*/*"} | ({"X-Auth-Token": token} if token and url != design_ref else {})
        try:
            response = requests.get(url, headers=headers, timeout=60)
            documents = list(yaml.load_all(response.content, yaml.CSafeLoader))
        except (OSError, yaml.YAMLError):
            return None
        return documents if response.ok and all(isinstance(document, dict) for document in documents) else None


def named(documents, schema):
    """The data of the documents whose schema starts so, by name."""
    return {found["metadata"]["name"]: found["data"] for found in documents if found["schema"].startswith(schema)}


def error(status, message):
    return status, {"type": "error", "message": message, "retry": False}


def status_reply(code, entries, **fields):
    details = {"errorCount": sum(entry["error"] for entry in entries), "messageList": entries}
    body = {"kind": "Status", "apiVersion": "v1.0", "metadata": {}, "message": None, "reason": None, "code": code}
    return code, body | {"status": "Success" if code == 200 else "Failure", "details": details} | fields


class _Handler(http.server.BaseHTTPRequestHandler):
    def handle_any(self):
        target, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.fake.answer(
            Request(self.command, target.path, dict(parse_qsl(target.query)), self.headers, body)
        )
        if reply is None:
            return
        status, body, *headers = reply
        is_text = isinstance(body, str)
        content = (body if is_text else json.dumps(body)).encode()
        self.send_response(status)
        kind = {"Content-Type": "text/plain" if is_text else "application/json"} if content else {}
        for name, value in {**kind, "Content-Length": len(content), **(headers[0] if headers else {})}.items():
            self.send_header(name, value)
        try:
            self.end_headers()
            self.wfile.write(content)
        except ConnectionError:
            pass  # the client timed out

    do_GET = do_POST = do_PUT = do_DELETE = handle_any

    def log_message(self, *_):
        pass
