"""Moves each node that has been admitted through the teardown steps against its deadlines."""

import math
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

from deployment_strategies.board import Board, Tally
from deployment_strategies.errors import BackendError, Refused
from deployment_strategies.jobs import PATIENCE
from deployment_strategies.progress import GUARDS, PHASES, GroupStage, NodeProgress, Stage, Withdrawal
from deployment_strategies.scope import Purpose
from deployment_strategies.sequencing import Sequencer, doomed
from deployment_strategies.teardown.admission import Admission
from deployment_strategies.teardown.steps import QuorumAtRisk, Steps
from deployment_strategies.wording import listing
from deployment_strategies.world import World

LONGEST_INTERVAL_S = 5
ETCD_STAGES = (Stage.UNLABELLING, Stage.LEAVING_ETCD, Stage.ETCD_SETTLING)


@dataclass(frozen=True)
class Rule:
    step: Callable[[Steps, Withdrawal], list[str]]
    timeout: str
    then: Stage


RULES = {
    Stage.DRAINING: Rule(Steps.drain, "drain_timeout", Stage.DETACHING),
    Stage.DETACHING: Rule(Steps.detach, "drain_timeout", Stage.UNLABELLING),
    Stage.UNLABELLING: Rule(Steps.unlabel, "clear_labels_timeout", Stage.LEAVING_ETCD),
    Stage.LEAVING_ETCD: Rule(Steps.leave_etcd, "remove_etcd_timeout", Stage.ETCD_SETTLING),
    Stage.ETCD_SETTLING: Rule(Steps.etcd_health, "etcd_ready_timeout", Stage.WITHDRAWN),
    Stage.DELETING: Rule(Steps.delete, "destroy_timeout", Stage.WIPED),
    Stage.REJOINING_ETCD: Rule(Steps.rejoin_etcd, "etcd_ready_timeout", Stage.DEPLOYED),
}


class Teardown:
    def __init__(self, board: Board, groups: Sequencer, world: World, open_stages: Collection[Stage]) -> None:
        self._board, self._scope, self._steps = board, board.scope, Steps(board, world)
        self._groups, self._admission = groups, Admission(board, groups, world.cluster)
        self._open_stages, self._was_idle = open_stages, True
        self._stages = [stage for stage in (*RULES, Stage.RESTORING) if stage in open_stages]
        configuration = board.scope.configuration
        self._timeouts = vars(configuration.kubernetes_provisioner) | vars(configuration.physical_provisioner)
        self._interval = min(LONGEST_INTERVAL_S, configuration.kubernetes.node_status_interval)
        self._next_look: dict[str, float] = {}
        self._setbacks: Counter[str] = Counter()
        self._etcd_nodes = [node for node in board.nodes.values() if node.holds_etcd]

    @property
    def due(self) -> float:
        return min([self._admission.due, *self._next_look.values()])

    def advance(self, now: float, paused: bool) -> None:
        if self._was_idle and not paused and Stage.DESTROYING in self._open_stages:
            self._check_again()
        self._was_idle = paused
        wanting = []
        if self._scope.purpose is Purpose.REINSTALL:
            for tally in self._groups.at[GroupStage.RUNNING].values():
                if self._guard_has_failed() if self._scope.all_or_nothing else doomed(tally):
                    self._call_off(tally, now)
                elif not paused:
                    wanting.append(tally)
        self._admission.admit(wanting, now)
        for stage in self._stages:
            for name in list(self._board.at[stage]):
                node = self._board.nodes[name]
                if self._next_look.get(name, now) > now:
                    continue
                if stage is Stage.RESTORING:
                    self._restore(node, now)
                elif node.deadline is not None or self._may_begin(node, paused):
                    self._work(node, now)

    def _check_again(self) -> None:
        """After a pause or a restart, the last guard is passed once more before any wipe."""
        for name in list(self._board.at[Stage.WITHDRAWN]):
            self._board.place(self._board.nodes[name], Stage.ETCD_SETTLING)

    def _guard_has_failed(self) -> bool:
        return bool(self._board.at[Stage.RESTORING]) or not all(map(self._failed_later, self._board.at[Stage.FAILED]))

    def _failed_later(self, name: str) -> bool:
        record = self._board.withdrawals.get(name)
        return record is not None and (record.wiped or self._board.nodes[name].phase == PHASES[Stage.DESTROYING])

    def _may_begin(self, node: NodeProgress, paused: bool) -> bool:
        if node.stage not in GUARDS or node.stage is Stage.ETCD_SETTLING:
            return True
        if paused or (self._scope.all_or_nothing and self._guard_has_failed()):
            return False
        if node.stage in ETCD_STAGES and node.holds_etcd:
            return not any(self._has_etcd_turn(other) for other in self._etcd_nodes if other is not node)
        return True

    def _has_etcd_turn(self, node: NodeProgress) -> bool:
        return node.stage is Stage.ETCD_SETTLING or (node.stage in ETCD_STAGES and node.deadline is not None)

    def _work(self, node: NodeProgress, now: float) -> None:
        rule = RULES[node.stage]
        deadline = self._deadline(node, rule.timeout, now)
        try:
            waiting = rule.step(self._steps, self._board.withdrawals[node.name])
        except BackendError as error:
            self._setbacks[node.name] += 1
            patient = self._setbacks[node.name] < PATIENCE
            if isinstance(error, Refused) and not (patient and isinstance(error, QuorumAtRisk)):
                self._give_up(node, f"{node.name}: {error}", now)
                return
            waiting = [str(error)]
        else:
            del self._setbacks[node.name]
            patient = False
        if now >= deadline and node.name not in self._next_look and sorted(waiting) != node.waiting_for:
            # The deadline passed while the engine was down, yet the step can still move. These steps go on only while
            # the engine drives them, so it gets the time that it had left. One that is stuck as before does not.
            node.deadline = deadline = now + (deadline - node.waiting_since)
        if not waiting:
            self._next_look.pop(node.name, None)
            self._board.move(node, rule.then, now)
        elif now >= deadline and not patient:
            limit = f"{rule.timeout} ({self._timeouts[rule.timeout]} s)"
            self._give_up(node, f"{node.name} ran out of {limit}, waiting for {listing(sorted(waiting))}", now)
        else:
            self._board.wait(node, waiting, now)
            self._next_look[node.name] = min(now + self._interval, deadline if deadline > now else math.inf)

    def _deadline(self, node: NodeProgress, timeout: str, now: float) -> float:
        if node.deadline is None:
            node.deadline, node.waiting_since = now + self._timeouts[timeout], now
            self._board.ledger.keep(node)
        return float(node.deadline)

    def _give_up(self, node: NodeProgress, reason: str, now: float) -> None:
        self._forget(node)
        if node.stage in GUARDS:
            node.phase, node.reason = PHASES[node.stage], reason
            self._board.move(node, Stage.RESTORING, now)
        else:
            self._board.fail(node, reason, now)

    def _call_off(self, tally: Tally, now: float) -> None:
        """The group cannot succeed. Its nodes that are still whole go back into service."""
        for name in [name for stage in (*GUARDS, Stage.WITHDRAWN) for name in tally.at[stage]]:
            node = self._board.nodes[name]
            wanted = any(
                holder.progress.started_at is not None and not doomed(holder) for holder in self._board.groups_of[name]
            )
            record = self._board.withdrawals[name]
            if self._scope.all_or_nothing or not (wanted or record.left_etcd or record.wipe_asked):
                self._forget(node)
                node.phase = PHASES[node.stage]
                self._board.move(node, Stage.RESTORING, now)

    def _restore(self, node: NodeProgress, now: float) -> None:
        record = self._board.withdrawals[node.name]
        deadline = self._deadline(node, "clear_labels_timeout", now)
        try:
            if whole := self._steps.is_whole(record):
                self._steps.restore(record)
        except BackendError as error:
            self._setbacks[node.name] += 1
            if not isinstance(error, Refused) and (now < deadline or self._setbacks[node.name] < PATIENCE):
                self._board.wait(node, [str(error)], now)
                self._next_look[node.name] = now + self._interval
                return
            whole, aftermath = False, f"Its cordon and labels could not be restored ({error}); retry takes it up again"
        else:
            aftermath = (
                "It is back as it was" if whole else "It is no longer whole, so it stays out of service; retry goes on"
            )
        self._forget(node)
        if whole:
            self._board.forget_withdrawal(node.name)
        if whole and node.reason is None:
            node.phase = None
            self._board.move(node, Stage.NOT_STARTED, now)
        else:
            node.reason = f"{node.reason or 'Called off, since another node failed'}. It was not wiped. {aftermath}."
            self._board.move(node, Stage.FAILED, now)

    def _forget(self, node: NodeProgress) -> None:
        self._next_look.pop(node.name, None)
        del self._setbacks[node.name]
