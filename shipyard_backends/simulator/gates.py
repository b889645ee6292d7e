"""The simulated side of gates: nodes that send their signals, and a Heat that takes its time."""

from collections.abc import Sequence

from deployment_strategies.policy import Stack, WaitCondition
from deployment_strategies.protocols.inbox import Answer
from deployment_strategies.protocols.orchestrator import StackReport, StackState
from deployment_strategies.scope import Scope
from shipyard_backends.simulator.hardware import SimulatedSite, end_of


def senders(scope: Scope) -> dict[str, list[str]]:
    """Who signals each wait condition: the nodes that are deployed before it is reached."""
    found = {}
    for placed in scope.software_gates():
        if isinstance(placed.gate, WaitCondition):
            found[placed.gate.name] = scope.targets
    for group in scope.groups:
        for side in "before", "after":
            for placed in scope.gates(group.name, side):
                if isinstance(placed.gate, WaitCondition):
                    groups = [group.name] if side == "after" else scope.ancestors(group.name)
                    found[placed.gate.name] = sorted({node for name in groups for node in scope.members[name]})
    return found


def signals_sent(site: SimulatedSite, nodes: Sequence[str]) -> list[Answer]:
    """A node signals when it has booted its new system."""
    site.requests.refresh()
    now = site.clock.now()
    answers = []
    for name in nodes:
        script, installation = site.scenario.script(name), site.installation(name, now)
        if installation and site.is_up(name, installation, now) and script.hang != "signal":
            failed = script.fail == "signal"
            answers.append(Answer(name, not failed, "simulated failure: the boot script gave up" if failed else ""))
    return answers


class SimulatedOrchestrator:
    def __init__(self, site: SimulatedSite) -> None:
        self._site, self._script = site, site.scenario.site

    def check(self) -> str:
        return "simulated Heat"

    def apply(self, stack: Stack, key: str) -> None:
        with self._site.site_requests.accepting() as accepted:
            if self.look(stack.name).key != key:
                end = None if self._script.hang == "stack" else self._site.clock.now() + self._script.stack
                request = {"op": "apply_stack", "node": f"stack/{stack.name}", "key": key, "end": end}
                accepted.append(request | {"fails": self._script.fail == "stack"})

    def look(self, name: str) -> StackReport:
        self._site.site_requests.refresh()
        requests = self._site.site_requests.of(f"stack/{name}")
        if not requests or requests[-1]["op"] == "delete_stack":
            return StackReport(StackState.ABSENT)
        last = requests[-1]
        if end_of(last) > self._site.clock.now():
            return StackReport(StackState.WORKING, last["key"])
        if last["fails"]:
            return StackReport(StackState.FAILED, last["key"], "simulated failure: a resource could not be created")
        return StackReport(StackState.COMPLETE, last["key"])

    def delete(self, name: str) -> None:
        with self._site.site_requests.accepting() as accepted:
            accepted.append({"op": "delete_stack", "node": f"stack/{name}"})
