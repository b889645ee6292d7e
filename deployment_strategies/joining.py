"""Waits for installed nodes to become Ready in Kubernetes."""

import math
from collections import Counter

from deployment_strategies.board import Board
from deployment_strategies.errors import BackendError, Refused
from deployment_strategies.jobs import PATIENCE
from deployment_strategies.progress import NodeProgress, Stage
from deployment_strategies.protocols.cluster import Cluster, ClusterNode
from deployment_strategies.scope import Override


class JoinWatch:
    def __init__(self, board: Board, cluster: Cluster | None) -> None:
        self._board, self._cluster = board, cluster
        self._timings = board.scope.configuration.kubernetes
        self._setbacks: Counter[str] = Counter()
        self._last_look = -math.inf
        self.due = -math.inf if board.at[Stage.JOINING] else math.inf

    def begin(self, node: NodeProgress, wait_s: float, now: float) -> None:
        if self._cluster is None:
            self._joined(node, now)
            return
        self._board.move(node, Stage.JOINING, now)
        node.look_from = now + wait_s
        node.deadline = node.look_from + self._timings.node_status_timeout
        self.due = min(self.due, self._next_look(node))

    def look(self, now: float) -> None:
        if now < self.due or self._cluster is None:
            return
        joining = self._board.at[Stage.JOINING]
        nodes = [node for name in joining if (node := self._board.nodes[name]).look_from <= now]
        if nodes:
            self._last_look = now
            try:
                registered = self._cluster.nodes()
            except BackendError as error:
                for node in nodes:
                    self._set_back(node, error, now)
            else:
                for node in nodes:
                    self._judge(self._cluster, node, registered.get(node.name), now)
        self.due = min((self._next_look(self._board.nodes[name]) for name in joining), default=math.inf)

    def _next_look(self, node: NodeProgress) -> float:
        regular = max(node.look_from, self._last_look + self._timings.node_status_interval)
        return min(regular, node.deadline) if node.deadline and node.deadline > self._last_look else regular

    def _judge(self, cluster: Cluster, node: NodeProgress, found: ClusterNode | None, now: float) -> None:
        withdrawal = self._board.withdrawals.get(node.name)
        if found is None:
            trouble = "it has not registered"
        elif withdrawal and withdrawal.wiped and found.uid == withdrawal.old_uid:
            trouble = "Kubernetes has only the Node from before the wipe"
        elif not found.ready:
            trouble = "its Node is not Ready"
        else:
            self._label(cluster, node, found, now)
            return
        del self._setbacks[node.name]
        if node.deadline is not None and now >= node.deadline:
            self._time_out(node, f"{trouble}; see its kubelet's log", now)

    def _label(self, cluster: Cluster, node: NodeProgress, found: ClusterNode, now: float) -> None:
        wanted = self._board.scope.nodes[node.name].labels
        if missing := {key: value for key, value in wanted.items() if found.labels.get(key) != value}:
            self._board.ledger.before_acting()
            try:
                cluster.set_labels(node.name, missing)
            except BackendError as error:
                self._set_back(node, error, now)
                return
        self._joined(node, now)

    def _joined(self, node: NodeProgress, now: float) -> None:
        withdrawal = self._board.withdrawals.get(node.name)
        owed = withdrawal and withdrawal.wiped and withdrawal.etcd
        rejoins = owed and Override.ETCD_REJOIN not in self._board.scope.overrides
        self._board.move(node, Stage.REJOINING_ETCD if rejoins else Stage.DEPLOYED, now)

    def _set_back(self, node: NodeProgress, error: BackendError, now: float) -> None:
        self._setbacks[node.name] += 1
        if isinstance(error, Refused):
            self._board.fail(node, str(error), now)
        elif self._setbacks[node.name] >= PATIENCE and node.deadline is not None and now >= node.deadline:
            self._time_out(node, str(error), now)
        elif self._setbacks[node.name] == 1:
            self._board.ledger.tell_of(node.name, f"Will look again ({error})")

    def _time_out(self, node: NodeProgress, trouble: str, now: float) -> None:
        limit = f"node_status_timeout ({self._timings.node_status_timeout} s)"
        self._board.fail(node, f"{node.name} did not join Kubernetes within {limit}: {trouble}", now)
