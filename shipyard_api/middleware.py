"""What happens around every request."""

import logging
import time
from typing import Any

import falcon

from shipyard_api import logs, metrics
from shipyard_api.identity import ANONYMOUS, Authority
from shipyard_api.operations import OPEN, Resource
from shipyard_api.parameters import VERBOSITY
from shipyard_api.policy import Policy
from shipyard_api.request import Request
from shipyard_runtime.errors import Invalid

log = logging.getLogger("shipyard_api.requests")


class Recorder:
    """Names, logs and counts each request."""

    def process_request(self, req: Request, resp: falcon.Response) -> None:
        logs.request_fields.set({"request_id": req.id, "context_marker": req.context_marker})
        # Replies may hold secrets, and text of the caller's.
        resp.set_headers({"X-Shipyard-Req": req.id, "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})

    def process_response(self, req: Request, resp: falcon.Response, resource: object, succeeded: bool) -> None:
        seconds = time.monotonic() - req.started
        metrics.count_request(req.method, req.uri_template, resp.status_code, seconds)
        fields = {
            "method": req.method,
            "path": req.path,
            "status": resp.status_code,
            "duration_ms": round(seconds * 1000, 1),
            "user": None if req.caller is ANONYMOUS else req.caller.name,
            "address": req.remote_addr,
        }
        log.info("%s %s %s", req.method, req.path, resp.status_code, extra={"fields": fields})
        logs.request_fields.set({})


class Guard:
    """Lets a request reach its responder only if the responder's rule allows the caller."""

    def __init__(self, authority: Authority, policy: Policy) -> None:
        self._authority, self._policy = authority, policy

    def process_resource(self, req: Request, resp: falcon.Response, resource: Resource, params: dict[str, Any]) -> None:
        if "" in params.values():
            raise falcon.HTTPRouteNotFound  # Falcon takes a trailing slash for an empty name.
        if not (operation := resource.operations.get(req.method)):
            return  # Falcon answers: 405, or the list of methods for OPTIONS.
        if operation.rule is not OPEN:
            if token := req.get_header("X-Service-Token") or req.get_header("X-Auth-Token"):
                req.caller = self._authority.identify(token)
            req.policy = self._policy
            req.require(operation.rule)
        VERBOSITY.read(req)
        if "\0" in req.path:
            raise Invalid("Invalid path", "A path may not hold a NUL character")
        resp.status = operation.status

    def process_response(self, req: Request, resp: falcon.Response, resource: object, succeeded: bool) -> None:
        if resp.status_code == 401:
            resp.set_header("WWW-Authenticate", f'Keystone uri="{self._authority.url}"')
