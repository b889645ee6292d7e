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
from deployment_strategies.scope import Scope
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
        """An earlier action's success counts, like a completed WaitCondition in Heat."""
        signals = self._stored.signals(gate)
        return [answer for answer, action_id in signals if answer.success or action_id == self._family[0]]

    def forget(self, nodes: Sequence[str]) -> None:
        """What scripts told earlier actions about these nodes' groups goes too."""
        holders = (name for name, members in self._waited_for if not members.isdisjoint(nodes))
        void = [
            (gate, answer.sender)
            for gate in holders
            for answer, action_id in self._stored.signals(gate)
            if answer.sender not in self._scope.nodes and action_id not in self._family
        ]
        with self._journal.fenced() as held:
            self._stored.drop_signals(held.connection, nodes, void)

    @cached_property
    def _waited_for(self) -> list[tuple[str, set[str]]]:
        """Each wait condition after a group, with that group's nodes."""
        after = (placed for group in self._scope.groups for placed in self._scope.gates(group.name, "after"))
        members = self._scope.members
        return [(each.gate.name, set(members[each.group])) for each in after if isinstance(each.gate, WaitCondition)]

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
