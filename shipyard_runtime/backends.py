"""Builds the back ends that the settings name. Each is imported when first used, since every task starts afresh."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

from deployment_strategies.errors import ShipyardError
from deployment_strategies.policy import Policy, Stack
from deployment_strategies.progress import Clock
from deployment_strategies.protocols.cluster import Cluster
from deployment_strategies.protocols.etcd import Etcd
from deployment_strategies.protocols.orchestrator import Orchestrator
from deployment_strategies.protocols.provisioner import Provisioner
from deployment_strategies.protocols.software import Software
from deployment_strategies.protocols.validator import DesignValidator
from shipyard_backends.clocks import WallClock
from shipyard_backends.settings import KeystoneSettings, ServiceSettings
from shipyard_design.site import Site
from shipyard_runtime.catalog import Need
from shipyard_runtime.runtime import Runtime
from shipyard_store import revisions

if TYPE_CHECKING:
    from shipyard_backends.http import Service
    from shipyard_backends.promenade import Promenade
    from shipyard_backends.simulator.hardware import SimulatedSite

T = TypeVar("T")
GateValues = Callable[[str], Mapping[str, Mapping[str, Any]]]


class NotConfigured(ShipyardError):
    pass


@dataclass(frozen=True)
class Hooks:
    """What a running step lends to its back ends."""

    context_marker: str | None = None
    user: str | None = None
    gate_values: GateValues = lambda node: {}
    before_change: Callable[[], None] = lambda: None
    log: Callable[[str], None] = lambda line: None


class Backends:
    """Building one calls no back end."""

    def __init__(
        self, runtime: Runtime, site: Site | None, revision_id: int | None, hooks: Hooks | None = None
    ) -> None:
        self._runtime, self._settings, self._hooks = runtime, runtime.settings, hooks or Hooks()
        self._site, self._revision_id = site, revision_id
        self._policy = site.policy if site else Policy()

    def needed(self, needs: Collection[Need]) -> set[Need]:
        """Those that this site has any use for."""
        unused = {
            Need.KUBERNETES: not self._policy.kubernetes,
            Need.SOFTWARE: not self._policy.software,
            Need.HEAT: not any(isinstance(gate, Stack) for gate in self._policy.gates()),
        }
        return {need for need in needs if not unused.get(need)}

    def checks(self, needs: Collection[Need], timeout_s: float) -> dict[str, Callable[[], str]]:
        """By name, a call that proves each back end. Raises NotConfigured if one that is needed is missing."""
        checks: dict[str, Callable[[], str]] = {}
        if Need.PROVISIONER in needs:
            checks[Need.PROVISIONER] = self.provisioner.check
            if self._promenade:
                checks["promenade"] = self._promenade.check
        if Need.KUBERNETES in needs:
            advice = "the kubernetes section, or declare `kubernetes: false` in the site's RolloutPolicy"
            checks[Need.KUBERNETES] = _required(self.cluster, advice).check
        if Need.ETCD in needs:
            checks |= {f"etcd {etcd.name}": etcd.check for etcd in self.etcd}
        if Need.SOFTWARE in needs:
            software = self.software
            checks[Need.SOFTWARE] = lambda: software.check(timeout_s)
        if Need.HEAT in needs:
            checks[Need.HEAT] = _required(self.orchestrator, "the heat section, which a stack gate needs").check
        return checks

    @cached_property
    def _design_ref(self) -> str:
        reference = self._runtime.design_ref(self._revision_id)
        if not self._revision_id:
            return reference
        # Drydock caches by URL, and after a restore or a new installation a number can mean other documents.
        with revisions.reading(self._runtime.database) as view:
            return f"{reference}?v={int(view.created_at(self._revision_id).timestamp()):x}"

    @cached_property
    def simulated(self) -> "SimulatedSite | None":
        if not (settings := self._settings.simulator):
            return None
        from shipyard_backends.simulator.home import open_site

        return open_site(settings.home, settings.scenario, settings.speed, self._site.nodes if self._site else {})

    @cached_property
    def clock(self) -> Clock:
        if not (settings := self._settings.simulator):
            return WallClock()
        from shipyard_backends.simulator.home import open_clock

        return open_clock(settings.home, settings.speed)

    @cached_property
    def provisioner(self) -> Provisioner:
        if self.simulated:
            from shipyard_backends.simulator.hardware import SimulatedProvisioner

            return SimulatedProvisioner(self.simulated)
        if _required(self._settings.provisioner, "`provisioner` to drydock or ironic") == "drydock":
            from shipyard_backends import drydock

            return drydock.Drydock(
                self._service("Drydock", self._settings.drydock, drydock.SERVICE_TYPE), self._design_ref
            )
        from shipyard_backends import ironic

        service = self._service("Ironic", self._settings.ironic, ironic.SERVICE_TYPE)
        return ironic.Ironic(service, self._site, self._hooks.gate_values)

    @cached_property
    def cluster(self) -> Cluster | None:
        if not self._policy.kubernetes:
            return None
        if self.simulated:
            from shipyard_backends.simulator.cluster import SimulatedCluster

            return SimulatedCluster(self.simulated)
        if not self._settings.kubernetes:
            return None
        from shipyard_backends.kubernetes import Kubernetes

        return Kubernetes(self._settings.kubernetes)

    @cached_property
    def etcd(self) -> list[Etcd]:
        if self.simulated:
            from shipyard_backends.simulator.cluster import etcd_clusters

            return list(etcd_clusters(self.simulated, self._site.genesis_host if self._site else None))
        from shipyard_backends.etcd import EtcdCluster

        return [EtcdCluster(settings) for settings in self._settings.etcd]

    @cached_property
    def software(self) -> Software:
        rendered = self._site.rendered if self._site else None
        if self.simulated:
            from shipyard_backends.simulator.software import SimulatedSoftware

            return SimulatedSoftware(self.simulated, rendered, self._hooks.before_change)
        advice = "`software` to armada or helm, or declare `software: false` in the site's RolloutPolicy"
        if _required(self._settings.software, advice) == "armada":
            from shipyard_backends import armada

            return armada.Armada(self._service("Armada", self._settings.armada, armada.SERVICE_TYPE), self._design_ref)
        from shipyard_backends.helm import Helm

        kubernetes = _required(self._settings.kubernetes, "the kubernetes section, which Helm needs")
        return Helm(self._settings.helm, kubernetes, rendered, self._hooks.before_change, self._hooks.log)

    @cached_property
    def orchestrator(self) -> Orchestrator | None:
        if self.simulated:
            from shipyard_backends.simulator.gates import SimulatedOrchestrator

            return SimulatedOrchestrator(self.simulated)
        if not (settings := self._settings.heat):
            return None
        from shipyard_backends import heat

        return heat.Heat(self._service("Heat", settings, heat.SERVICE_TYPE, settings.keystone))

    @cached_property
    def _promenade(self) -> "Promenade | None":
        if not self._settings.promenade:
            return None
        from shipyard_backends import promenade

        service = self._service("Promenade", self._settings.promenade, promenade.SERVICE_TYPE)
        return promenade.Promenade(service, self._design_ref)

    def validators(self, needs: Collection[Need]) -> list[DesignValidator]:
        """The configured services that have their own opinion of the design."""
        services: list[object] = []
        if Need.PROVISIONER in needs:
            services += [self.provisioner if self._settings.provisioner else None, self._promenade]
        if Need.SOFTWARE in needs and self._settings.software and self._policy.software:
            services.append(self.software)
        return [service for service in services if isinstance(service, DesignValidator)]

    def _service(
        self, name: str, settings: ServiceSettings, kind: str, keystone: KeystoneSettings | None = None
    ) -> "Service":
        from shipyard_backends.http import Service

        given = {"X-Context-Marker": self._hooks.context_marker, "X-End-User": self._hooks.user}
        headers = {name: quote(value, safe="@ ") for name, value in given.items() if value}
        return Service(name, settings, kind, keystone or self._settings.keystone, headers)


def _required(value: T | None, advice: str) -> T:
    if value is None:
        raise NotConfigured(f"A back end is not configured: in Shipyard's settings, set {advice}")
    return value
