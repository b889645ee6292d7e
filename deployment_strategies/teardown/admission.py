"""Which nodes may go down next: within every group's allowance, by a fresh look, and one etcd member at a time."""

import math
from collections.abc import Set

from deployment_strategies.board import Allowance, Board, Tally
from deployment_strategies.errors import BackendError
from deployment_strategies.progress import NodeProgress, Stage, Withdrawal
from deployment_strategies.protocols.cluster import Cluster
from deployment_strategies.sequencing import Sequencer, allowed_first
from deployment_strategies.wording import listing


class Admission:
    def __init__(self, board: Board, groups: Sequencer, cluster: Cluster | None) -> None:
        self._board, self._groups, self._cluster = board, groups, cluster
        self._timings = board.scope.configuration.kubernetes
        self._etcd_nodes = [node for node in board.nodes.values() if node.holds_etcd]
        self._held_until: dict[str, float] = {}
        self._in_service: Set[str] | None = None

    @property
    def due(self) -> float:
        return min(self._held_until.values(), default=math.inf)

    def admit(self, tallies: list[Tally], now: float) -> None:
        """`tallies` are the groups that want nodes to go down."""
        held, self._held_until, self._in_service = self._held_until, {}, None
        for tally in tallies:
            if self._board.scope.all_or_nothing:
                for name in list(tally.at[Stage.NOT_STARTED]):
                    self._take(name, now)
            elif held.get(tally.name, now) > now:
                self._held_until[tally.name] = held[tally.name]
            elif self._board.allowances[tally.name].has_room:
                self._admit(tally, now)

    def _admit(self, tally: Tally, now: float) -> None:
        board, waiting = self._board, tally.at[Stage.NOT_STARTED]
        canaries = allowed_first(tally)
        names = waiting if canaries is None else dict.fromkeys(name for name in canaries if name in waiting)
        first = next(filter(self._has_turn, names), None)
        if first is None:
            return
        try:
            in_service = self._look()
        except BackendError as error:
            self._hold(tally, board.nodes[first], [], str(error), now)
            return
        own, down = board.allowances[tally.name], _Down(in_service)
        # Those that are down already go first, since they cost nothing. Even so no more are taken than the limit:
        # a whole rack that is only out of reach must not be wiped at once.
        for name in sorted(down[own].intersection(names)):
            if self._has_turn(name):
                self._take(name, now)
        for name in list(names):
            if not down.has_room(own):
                break
            if name in waiting and self._has_turn(name) and all(map(down.has_room, board.allowances_of[name])):
                self._take(name, now)
        if first in waiting and self._has_turn(first):
            full = [each for each in board.allowances_of[first] if not down.has_room(each)]
            absent = listing(sorted(set().union(*(each.taken | down[each] for each in full))))
            cause = f"{absent} to be in service (max_unavailable of {listing([each.group for each in full])})"
            self._hold(tally, board.nodes[first], full, cause, now)

    def _look(self) -> Set[str]:
        """One call serves all the groups of a pass."""
        if self._cluster is None:
            return self._board.scope.nodes.keys() - self._board.withdrawals
        if self._in_service is None:
            self._in_service = self._cluster.in_service()
        return self._in_service

    def _hold(self, tally: Tally, node: NodeProgress, full: list[Allowance], cause: str, now: float) -> None:
        self._board.wait(node, [cause], now)
        if tally.progress.held_since is None:
            tally.progress.held_since = now
            self._board.ledger.keep(tally.progress)
        taken = (name for each in (self._board.allowances[tally.name], *full) for name in each.taken)
        timeout = self._timings.node_status_timeout
        if now >= tally.progress.held_since + timeout and all(name in self._board.at[Stage.FAILED] for name in taken):
            self._groups.end(tally, now, f"it ran out of node_status_timeout ({timeout} s), waiting for {cause}")
        else:
            self._held_until[tally.name] = now + self._timings.node_status_interval

    def _has_turn(self, name: str) -> bool:
        node = self._board.nodes[name]
        if node.holds_etcd and any(self._is_away(other, node) for other in self._etcd_nodes):
            return False
        return all(each.has_room for each in self._board.allowances_of[name])

    def _is_away(self, node: NodeProgress, asking: NodeProgress) -> bool:
        if node.stage is Stage.NOT_STARTED:
            return node.out_of_etcd and not asking.out_of_etcd
        if node.stage is Stage.FAILED:
            return node.name in self._board.withdrawals
        return node.stage is not Stage.DEPLOYED

    def _take(self, name: str, now: float) -> None:
        record = self._board.withdrawals.get(name) or Withdrawal(name)
        if record.wiped:
            # Reinstalled once, but never seen back in service. It is still owed to its etcd clusters.
            record = Withdrawal(name, etcd=record.etcd, left_etcd=record.left_etcd)
        self._board.withdrawals[name] = record
        self._board.ledger.keep(record)
        self._board.move(self._board.nodes[name], Stage.DRAINING, now)
        for tally in self._board.groups_of[name]:
            if tally.progress.held_since is not None:
                tally.progress.held_since = None
                self._board.ledger.keep(tally.progress)


class _Down(dict[Allowance, frozenset[str]]):
    """Each group's members that one look found out of service."""

    def __init__(self, in_service: Set[str]) -> None:
        self._in_service = in_service

    def __missing__(self, allowance: Allowance) -> frozenset[str]:
        return self.setdefault(allowance, allowance.members.difference(self._in_service))

    def has_room(self, allowance: Allowance) -> bool:
        return len(allowance.taken) + len(self[allowance] - allowance.taken) < allowance.limit
