"""Takes a row of gates from waiting to passed or failed."""

import math
from collections.abc import Sequence

from deployment_strategies.errors import Refused, Unavailable
from deployment_strategies.jobs import PATIENCE
from deployment_strategies.ledger import Ledger
from deployment_strategies.policy import Approval, Gate, Sleep, Stack, WaitCondition
from deployment_strategies.progress import GateProgress, GateState, StackOutputs
from deployment_strategies.protocols.orchestrator import Orchestrator, StackState
from deployment_strategies.scope import GATE_KINDS, PlacedGate, Scope
from deployment_strategies.world import Surroundings

GATE_INTERVAL_S = 5

Outcome = tuple[GateState, str]


def title(gate: Gate) -> str:
    return "sleep" if isinstance(gate, Sleep) else f"{GATE_KINDS[type(gate)]} {gate.name}"


class GateKeeper:
    def __init__(self, owner: str, scope: Scope, surroundings: Surroundings, ledger: Ledger) -> None:
        self._owner, self._scope, self._world, self._ledger = owner, scope, surroundings, ledger
        self._progress = ledger.journal.load(GateProgress)
        self._next_look: dict[str, float] = {}
        self._outages: dict[str, int] = {}
        self._requests: set[tuple[str, bool]] = set()

    @property
    def due(self) -> float:
        return min(self._next_look.values(), default=math.inf)

    def advance(self, gates: Sequence[PlacedGate], first_time: bool, now: float, paused: bool) -> Outcome:
        """Work on the first gate that has not passed. While paused, no further gate is begun."""
        for placed in gates:
            progress = self._progress.get(placed.key)
            if progress is None:
                if paused:
                    return GateState.WAITING, ""
                progress = self._begin(placed, first_time, now)
            if progress.state is GateState.WAITING and self._next_look.get(placed.key, now) <= now:
                self._look(placed, progress, now)
            if progress.state is not GateState.PASSED:
                return progress.state, f"{title(placed.gate)}: {progress.detail}"
        return GateState.PASSED, ""

    def _begin(self, placed: PlacedGate, first_time: bool, now: float) -> GateProgress:
        gate = placed.gate
        seconds = self._scope.sleep_s(placed, gate, first_time) if isinstance(gate, Sleep) else gate.timeout
        progress = GateProgress(placed.key, now, None if seconds is None else now + seconds)
        self._progress[placed.key] = progress
        self._ledger.keep(progress)
        return progress

    def _look(self, placed: PlacedGate, progress: GateProgress, now: float) -> None:
        deadline = math.inf if progress.deadline is None else progress.deadline
        match gate := placed.gate:
            case Sleep():
                state = GateState.PASSED if now >= deadline else GateState.WAITING
                detail = f"{deadline - progress.started_at:.0f} s"
            case WaitCondition():
                state, detail = self._count_signals(gate)
            case Approval():
                state, detail = self._read_decision(gate)
            case Stack():
                state, detail = self._follow_stack(gate, progress, now)
        if state is GateState.WAITING and now >= deadline and isinstance(gate, WaitCondition | Approval):
            state, detail = GateState.FAILED, f"its timeout ({gate.timeout} s) passed while {detail}"
        if (state, detail) != (progress.state, progress.detail):
            progress.state, progress.detail = state, detail
            self._ledger.keep(progress)
            place = f"{placed.side} {placed.group}".strip()
            self._ledger.tell(f"Gate {title(gate)} ({place}) {state}: {detail}")
        if state is not GateState.WAITING:
            progress.ended_at = now
            self._next_look.pop(placed.key, None)
        elif isinstance(gate, Sleep):
            self._next_look[placed.key] = deadline
        else:
            self._next_look[placed.key] = min(now + GATE_INTERVAL_S, deadline if deadline > now else math.inf)

    def _count_signals(self, gate: WaitCondition) -> Outcome:
        signals = self._world.inbox.signals(gate.name)
        for signal in signals:
            if not signal.success:
                return GateState.FAILED, f"{signal.sender} reported FAILURE: {signal.reason or 'no reason given'}"
        if len(signals) >= gate.count:
            return GateState.PASSED, f"{len(signals)} of {gate.count} signals"
        return GateState.WAITING, f"it has {len(signals)} of {gate.count} signals"

    def _read_decision(self, gate: Approval) -> Outcome:
        decision = self._world.inbox.decision(gate.name)
        if decision is None:
            return GateState.WAITING, f"it needs `shipyard approve action/{self._owner} {gate.name}`"
        reason = f": {decision.reason}" if decision.reason else ""
        if decision.success:
            return GateState.PASSED, f"approved by {decision.sender}{reason}"
        return GateState.FAILED, f"rejected by {decision.sender}{reason}"

    def _follow_stack(self, stack: Stack, progress: GateProgress, now: float) -> Outcome:
        if self._world.orchestrator is None:
            return GateState.FAILED, "no Heat is configured"
        try:
            state, detail = self._step_stack(self._world.orchestrator, stack, progress)
        except Refused as refusal:
            return GateState.FAILED, str(refusal)
        except Unavailable as outage:
            self._outages[progress.name] = self._outages.get(progress.name, 0) + 1
            state, detail = GateState.WAITING, str(outage)
            if self._outages[progress.name] < PATIENCE:
                return state, detail
        else:
            self._outages.pop(progress.name, None)
        if state is GateState.WAITING and now >= (progress.deadline or math.inf):
            return GateState.FAILED, f"its timeout ({stack.timeout} s) passed: {detail}"
        return state, detail

    def _step_stack(self, orchestrator: Orchestrator, stack: Stack, progress: GateProgress) -> Outcome:
        report = orchestrator.look(stack.name)
        if not progress.deleting:
            key = f"{self._owner}/{progress.name}"
            if report.key != key:
                self._ledger.before_acting()
                orchestrator.apply(stack, key)
                self._asked(stack, progress)
            if report.key != key or report.state is StackState.WORKING:
                return GateState.WAITING, "it is being applied"
            if report.state is not StackState.COMPLETE:
                # A failed stack is kept, so that its resources can be examined.
                return GateState.FAILED, report.reason or "it vanished"
            progress.outputs = sorted(report.outputs)
            self._ledger.keep(StackOutputs(stack.name, dict(report.outputs)))
            self._ledger.keep(progress)
            if not stack.delete_afterwards:
                return GateState.PASSED, "complete"
            progress.deleting = True
        if report.state is StackState.ABSENT:
            return GateState.PASSED, "complete, and deleted afterwards"
        if report.state is StackState.FAILED:
            return GateState.FAILED, f"it completed, but could not be deleted: {report.reason}"
        if report.state is StackState.COMPLETE:
            self._ledger.before_acting()
            orchestrator.delete(stack.name)
            self._asked(stack, progress)
        return GateState.WAITING, "it is being deleted"

    def _asked(self, stack: Stack, progress: GateProgress) -> None:
        """The timeout runs from the request to Heat, so the time that the engine was down before it does not count."""
        if (progress.name, progress.deleting) not in self._requests:
            self._requests.add((progress.name, progress.deleting))
            progress.deadline = self._world.clock.now() + stack.timeout
            self._ledger.keep(progress)
