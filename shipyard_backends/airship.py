"""What Drydock, Armada and Promenade share: an API prefix, design references and validation replies."""

from collections.abc import Iterable, Mapping
from typing import Any

import requests

from deployment_strategies.errors import Refused, Unavailable
from deployment_strategies.protocols.validator import Finding
from shipyard_backends.http import Service
from shipyard_backends.replies import shorten

PREFIX = "/api/v1.0"


def call(service: Service, method: str, route: str, **options: Any) -> requests.Response:
    """The catalog's addresses end in the prefix; one that a user types often does not."""
    return service.request(method, service.url.removesuffix(PREFIX) + PREFIX + route, **options)


def require_fetchable(service: Service, design_ref: str) -> None:
    """Drydock and Armada answer this scheme with a 500 that would pass for an outage."""
    if design_ref.startswith("deckhand+https:"):
        raise Refused(f"{service.name} cannot fetch a design over https: give it an http:// address of Shipyard's API")


def validate(service: Service, design_ref: str, timeout_s: float) -> list[Finding]:
    body = {"rel": "design", "href": design_ref, "type": "application/x-yaml"}
    response = call(service, "POST", "/validatedesign", json=body, accept=(400,), timeout_s=timeout_s)
    with service.reading(response) as reply:
        if not response.ok and "details" not in reply:
            raise Unavailable(f"{service.error(response)} (it answers so when it cannot fetch the design)")
        entries = (reply.get("details") or {}).get("messageList") or []
        findings = [_finding(service.name, entry) for entry in entries if not _is_passed_rule(entry)]
        passed = response.ok and reply["status"].lower() == "success"
    if not passed and not errors(findings):
        findings.append(Finding(service.words(response), "Error", service.name))
    return findings


def errors(findings: Iterable[Finding]) -> list[str]:
    return [finding.message for finding in findings if finding.level == "Error"]


def _is_passed_rule(entry: Mapping[str, Any]) -> bool:
    # Drydock lists dozens of these for every design.
    return not entry.get("error") and str(entry.get("message")).endswith("Validation successful.")


def _finding(source: str, entry: Mapping[str, Any]) -> Finding:
    is_warning = str(entry.get("level")).lower() == "warning"
    return Finding(
        message=shorten(str(entry["message"])),
        level="Error" if entry.get("error") else "Warning" if is_warning else "Info",
        source=source,
        name=entry.get("name"),
        diagnostic=shorten(str(entry.get("diagnostic") or "")) or None,
        documents=tuple((str(found.get("schema")), str(found.get("name"))) for found in entry.get("documents") or ()),
    )
