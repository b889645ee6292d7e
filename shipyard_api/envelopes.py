"""Airship's two status envelopes, and which exception becomes which reply."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import falcon

from deployment_strategies.errors import ShipyardError
from deployment_strategies.protocols.validator import Finding
from shipyard_api.operations import API, JSON
from shipyard_api.readiness import STORE_ERRORS
from shipyard_design.problems import DesignError, Level, Problem
from shipyard_runtime.configdocs import Verdict
from shipyard_runtime.errors import Rejection
from shipyard_store import accounts

ACCOUNT_STATUSES = {accounts.BadAccount: 400, accounts.UnknownUser: 404, accounts.UserExists: 409}
log = logging.getLogger(__name__)

Entry = dict[str, Any]


def _finding_entry(finding: Finding) -> Entry:
    documents = [{"schema": schema, "name": name} for schema, name in finding.documents]
    return {
        "kind": "ValidationMessage",
        **asdict(finding),
        "error": finding.level == Level.ERROR,
        "documents": documents,
    }


def _problem_entry(problem: Problem) -> Entry:
    return {
        "kind": "ValidationMessage",
        "name": problem.kind,
        "message": str(problem),
        "error": problem.level is Level.ERROR,
        "level": problem.level,
        "diagnostic": None,
        "documents": [{"schema": problem.schema, "name": problem.name}] if problem.schema or problem.name else [],
        "file": problem.file,
        "line": problem.line,
    }


def _details(entries: Sequence[Entry]) -> dict[str, Any]:
    return {"errorCount": sum(entry["error"] for entry in entries), "messageList": entries}


def send_verdict(resp: falcon.Response, verdict: Verdict, remark: str = "") -> None:
    resp.media = {
        "kind": "Status",
        "apiVersion": "v1.0",
        "metadata": {},
        "status": "Success" if verdict.passed else "Failure",
        "message": ("Validations succeeded" if verdict.passed else "Validations failed") + remark,
        "reason": "Validation",
        "details": _details([*map(_problem_entry, verdict.problems), *map(_finding_entry, verdict.findings)]),
        "code": falcon.code_to_http_status(resp.status_code),
    }


def send_error(req: falcon.Request, resp: falcon.Response, error: Exception, params: dict[str, Any]) -> None:
    def send(status: int, message: str, reason: str, kind: str = "ApiError", problems: Sequence[Problem] = ()) -> None:
        resp.status, resp.content_type = status, JSON
        resp.media = {
            "kind": "status",
            "apiVersion": "v1.0" if req.path.startswith(API) else "N/A",
            "metadata": {},
            "status": "Failure",
            "message": message,
            "reason": reason,
            "details": {"errorType": kind}
            | _details([*map(_problem_entry, problems)] or [{"message": reason, "error": True}]),
            "code": falcon.code_to_http_status(status),
            "retry": status in (429, 500, 503) and not problems,
        }

    match error:
        case Rejection():
            send(error.status, error.title, str(error), error.error_type, error.problems)
        case DesignError():
            send(400, "Document validation failed", "InvalidConfigurationDocuments", problems=error.problems)
        case falcon.HTTPError():
            resp.set_headers(error.headers or {})
            send(error.status_code, error.description or error.title, error.title)
        case accounts.Throttled():
            resp.retry_after = error.wait_s
            send(429, "Too many failed logins", str(error))
        case ShipyardError() if type(error) in ACCOUNT_STATUSES:
            send(ACCOUNT_STATUSES[type(error)], "Unable to save the user", str(error))
        case ShipyardError():
            log.error("the request failed: %s", error)
            send(500, "Unable to complete the request", str(error), "AppError")
        case _ if isinstance(error, STORE_ERRORS):
            # Later lines of the driver's message may quote a row.
            log.error("the store failed: %s", str(error).partition("\n")[0])
            send(503, "The store is unavailable", "The database did not complete the request; try again", "AppError")
        case _:
            log.error("unhandled exception", exc_info=error)
            send(500, "Internal error", "The server's log has the cause, under this reply's X-Shipyard-Req", "AppError")
