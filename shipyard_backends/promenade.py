"""Airship's Promenade. Shipyard only asks its opinion of a design: Drydock calls it for join scripts and labels."""

from collections.abc import Sequence

from deployment_strategies.protocols.validator import Finding
from shipyard_backends import airship
from shipyard_backends.http import Service

SERVICE_TYPE = "kubernetesprovisioner"


class Promenade:
    def __init__(self, service: Service, design_ref: str) -> None:
        self._service = service
        self._design_ref = design_ref

    def check(self) -> str:
        # /health asks for no credentials. This route checks them, and only then misses its parameters.
        airship.call(self._service, "GET", "/join-scripts", accept=(400,))
        return f"Promenade at {self._service.url}"

    def validate_design(self, timeout_s: float) -> Sequence[Finding]:
        return airship.validate(self._service, self._design_ref, timeout_s)
