"""Airship's Armada, which applies a manifest of charts."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

import requests

from deployment_strategies.errors import Refused, Unavailable
from deployment_strategies.protocols.software import Applied, Release
from deployment_strategies.protocols.validator import Finding
from shipyard_backends import airship
from shipyard_backends.http import Service
from shipyard_backends.replies import shorten

SERVICE_TYPE = "armada"
# Armada waits 60 s for its lock and 300 s for a release's tests.
TEST_TIMEOUT_S = 420
LOCKED = 409

log = logging.getLogger(__name__)


class Armada:
    def __init__(self, service: Service, design_ref: str) -> None:
        self._service = service
        self._design_ref = design_ref

    def check(self, timeout_s: float) -> str:
        # /health and /status are constants; this needs both our credentials and the cluster.
        count = len(self.releases(timeout_s))
        return f"Armada at {self._service.url}, with {count} releases"

    def validate_design(self, timeout_s: float) -> Sequence[Finding]:
        airship.require_fetchable(self._service, self._design_ref)
        return airship.validate(self._service, self._design_ref, timeout_s)

    def apply(self, manifest: str, timeout_s: float) -> Applied:
        """Armada works on after a timeout here, holding its lock; a repeat then skips the charts that are done."""
        airship.require_fetchable(self._service, self._design_ref)
        # No `timeout` parameter: it would replace the wait of every chart.
        response = airship.call(
            self._service,
            "POST",
            "/apply",
            params={"target_manifest": manifest},
            json={"hrefs": [self._design_ref]},
            accept=(LOCKED, 500),
            timeout_s=timeout_s,
        )
        self._raise_if_locked(response)
        if not response.ok:
            raise self._service.error(response, Refused if self._is_verdict(response) else Unavailable)
        with self._service.reading(response) as reply:
            changes = reply["message"]
            for release in _releases(changes.get("protected") or ()):
                log.warning("Armada skipped %s: it is protected, and its last deployment did not succeed", release)
            return Applied(_releases(changes["install"]), _releases(changes["upgrade"]))

    def releases(self, timeout_s: float) -> Sequence[Release]:
        with self._service.reading(airship.call(self._service, "GET", "/releases", timeout_s=timeout_s)) as reply:
            return sorted(Release(namespace, name) for namespace, names in reply["releases"].items() for name in names)

    def test(self, releases: Sequence[Release]) -> Mapping[Release, str]:
        failures = {}
        for release in releases:
            route = f"/test/{quote(release.namespace, safe='')}/{quote(release.name, safe='')}"
            timeout_s = max(TEST_TIMEOUT_S, self._service.settings.timeout_s)
            response = airship.call(self._service, "GET", route, accept=(LOCKED,), timeout_s=timeout_s)
            self._raise_if_locked(response)
            with self._service.reading(response) as reply:
                # The status is 200 either way.
                if not reply["result"].startswith("PASSED"):
                    failures[release] = shorten(f"Armada says {reply['result']}; see the logs of its test pods")
        return failures

    def _raise_if_locked(self, response: requests.Response) -> None:
        if response.status_code == LOCKED:
            raise Unavailable(f"Armada is busy with another apply or test: {self._service.words(response)}")

    def _is_verdict(self, response: requests.Response) -> bool:
        """Failed charts and invalid documents come in this shape. A failed fetch, or a proxy's 500, does not."""
        try:
            return bool(response.json()["type"] == "error")
        except (ValueError, LookupError, TypeError):
            return False


def _releases(pairs: Any) -> tuple[Release, ...]:
    return tuple(sorted(Release(namespace, name) for namespace, name in pairs))
