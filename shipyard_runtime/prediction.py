"""Predicts a rollout by running the real engine on the simulator and a virtual clock."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from deployment_strategies import report
from deployment_strategies.policy import WaitCondition
from deployment_strategies.progress import R, Record
from deployment_strategies.protocols.inbox import Answer
from deployment_strategies.rollout import Rollout, pass_software_gates
from deployment_strategies.scope import Purpose, Scope
from deployment_strategies.teardown import checks
from deployment_strategies.world import World
from shipyard_backends.clocks import VirtualClock
from shipyard_backends.simulator import gates
from shipyard_backends.simulator.cluster import SimulatedCluster, etcd_clusters
from shipyard_backends.simulator.hardware import SimulatedProvisioner, SimulatedSite
from shipyard_backends.simulator.history import History
from shipyard_backends.simulator.scenario import Scenario

OWNER = "plan"


class MemoryJournal:
    def __init__(self) -> None:
        self.records: defaultdict[str, dict[str, Record]] = defaultdict(dict)

    def load(self, kind: type[R]) -> dict[str, R]:
        return cast(dict[str, R], dict(self.records[kind.kind]))

    def save(self, changed: Sequence[Record], dropped: Sequence[Record], story: Sequence[str]) -> None:
        for record in changed:
            self.records[record.kind][record.name] = record
        for record in dropped:
            self.records[record.kind].pop(record.name, None)

    def paused(self) -> bool:
        return False


class PromptInbox:
    """Simulated nodes send their signals. People, and scripts that must make up a count, answer at once."""

    def __init__(self, site: SimulatedSite, scope: Scope) -> None:
        self._site, self._senders = site, gates.senders(scope)
        self._counts = {gate.name: gate.count for gate in scope.policy.gates() if isinstance(gate, WaitCondition)}

    def signals(self, gate: str) -> Sequence[Answer]:
        outside = range(self._counts[gate] - len(self._senders[gate]))
        return gates.signals_sent(self._site, self._senders[gate]) + [Answer(f"script-{n}", True) for n in outside]

    def forget(self, nodes: Sequence[str]) -> None:
        """Nothing is kept: signals are worked out from what is installed."""

    def decision(self, gate: str) -> Answer:
        return Answer("someone, assumed to answer at once", True)


def simulated_world(scope: Scope, scenario: Scenario, genesis_host: str | None = None) -> tuple[World, SimulatedSite]:
    site = SimulatedSite(scenario, VirtualClock(), scope.nodes, History(), History())
    world = World(
        site.clock,
        PromptInbox(site, scope),
        gates.SimulatedOrchestrator(site),
        SimulatedProvisioner(site),
        SimulatedCluster(site) if scope.policy.kubernetes else None,
        etcd_clusters(site, genesis_host),
    )
    return world, site


def predict(scope: Scope, scenario: Scenario, genesis_host: str | None = None) -> report.Report:
    reinstalling = scope.purpose is Purpose.REINSTALL
    if reinstalling:
        scenario = scenario.model_copy(update={"deployed": True})
    world, _ = simulated_world(scope, scenario, genesis_host)
    journal = MemoryJournal()
    blockers = checks.blockers(scope, world, scope.targets, checks.genesis(genesis_host), {}) if reinstalling else []
    failed = bool(blockers)
    if not failed:
        rollout = Rollout(OWNER, scope, world, journal)
        rollout.run()
        failed = bool(rollout.failure)
    if not failed and not reinstalling:
        failed = pass_software_gates(OWNER, scope, world, journal) is not None
    filled = report.fill_in(report.outline(scope, software_gates=not reinstalling), journal)
    del filled["started_at"]
    times = {key: filled[key] or 0 for key in ("makespan_s", "elapsed_s")}
    return {"result": "failed" if failed else "success", **filled, **times, "simulated": True, "blockers": blockers}
