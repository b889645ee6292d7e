"""The signals and approvals that count for one action."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import requests

from deployment_strategies.policy import WaitCondition
from deployment_strategies.progress import Record
from deployment_strategies.protocols.inbox import Answer
from deployment_strategies.scope import Purpose, Scope
from shipyard_runtime import gates
from shipyard_runtime.runtime import Runtime
from shipyard_store.inbox import StoredInbox
from shipyard_store.journal import StepJournal
from shipyard_store.records import Event

if TYPE_CHECKING:
    from shipyard_backends.simulator.hardware import SimulatedSite


@dataclass
class Announcement(Record):
    kind = "announcement"


class ActionInbox:
    def __init__(
        self,
        runtime: Runtime,
        family: Sequence[str],
        scope: Scope,
        journal: StepJournal,
        simulated: "SimulatedSite | None",
    ) -> None:
        """`family` is the action's id, then those of the actions that it retries."""
        self._runtime, self._family, self._scope = runtime, family, scope
        self._journal, self._simulated = journal, simulated
        self._stored = StoredInbox(runtime.database, family[0])

    def signals(self, gate: str) -> Sequence[Answer]:
        if self._simulated:
            self._let_nodes_signal(self._simulated, gate)
        return self._counting(gate)

    def _counting(self, gate: str) -> list[Answer]:
        """An earlier action's success counts, like a completed WaitCondition in Heat, unless a reinstall voids it."""
        void_senders, void_gates = self._voided
        return [
            answer
            for answer, action_id in self._stored.signals(gate)
            if action_id == self._family[0]
            or (
                answer.success
                and (action_id in self._family or not (gate in void_gates or answer.sender in void_senders))
            )
        ]

    @cached_property
    def _voided(self) -> tuple[set[str], set[str]]:
        scope = self._scope
        if scope.purpose is not Purpose.REINSTALL:
            return set(), set()
        after = [placed.gate for group in scope.groups for placed in scope.gates(group.name, "after")]
        return set(scope.targets), {gate.name for gate in after if isinstance(gate, WaitCondition)}

    def _let_nodes_signal(self, site: "SimulatedSite", gate: str) -> None:
        from shipyard_backends.simulator.gates import senders, signals_sent

        heard = {answer.sender for answer in self._counting(gate)}
        url = gates.signal_url(self._runtime, self._family[0], gate)
        for answer in signals_sent(site, [node for node in senders(self._scope)[gate] if node not in heard]):
            status = "SUCCESS" if answer.success else "FAILURE"
            signal = {"status": status, "id": answer.sender, "reason": answer.reason, "data": "simulated data"}
            # Like a real node's curl, it tries again later.
            with contextlib.suppress(requests.RequestException):
                requests.post(url, json=signal, timeout=10)

    def decision(self, gate: str) -> Answer | None:
        decision = self._stored.decision(gate)
        if decision is None and gate not in self._journal.load(Announcement):
            self._journal.save([Announcement(gate)], (), (), [Event(self._family[0], "approval_needed", gate)])
        return decision
