"""One pass of each teardown step for one node: look, do a little, and say what is still awaited.

Every step is safe to repeat. An empty list means that it is done; Refused means that it never will be.
"""

from collections.abc import Sequence

from deployment_strategies.board import Board
from deployment_strategies.errors import Refused
from deployment_strategies.progress import Withdrawal
from deployment_strategies.protocols.cluster import ClusterNode
from deployment_strategies.protocols.etcd import Etcd, Member
from deployment_strategies.scope import Override
from deployment_strategies.teardown import drain, quorum
from deployment_strategies.wording import listing
from deployment_strategies.world import World

_UNLESS = f" (if it is not to be one, redeploy it with override {Override.ETCD_REJOIN})"


class Steps:
    def __init__(self, board: Board, world: World) -> None:
        self._board, self._scope, self._ledger = board, board.scope, board.ledger
        self._cluster, self._etcd = world.cluster, world.etcd

    def drain(self, record: Withdrawal) -> list[str]:
        node = self._registered(record)
        if not record.cordoned:
            for etcd in self._etcd:
                self._check_quorum(etcd, record, node)
        if self._cluster is None or node is None:
            return []
        if not node.cordoned:
            record.cordoned = True
            self._intend(record)
            self._cluster.set_cordon(node.name, True)
        # Listed on every pass: a pod that was refused may have moved, and another may have its name.
        pods = drain.must_leave(self._cluster.pods_on(node.name), node)
        if unmanaged := [cause for pod in pods if (cause := drain.unmanaged(pod, self._scope.overrides))]:
            return unmanaged
        waiting = []
        for pod in pods:
            refusal = None
            if not pod.terminating:
                self._ledger.before_acting()
                cap = self._scope.configuration.kubernetes_provisioner.drain_grace_period
                refusal = self._cluster.evict(pod, drain.grace_s(pod, node, cap))
            budgets = f" (budget {listing([budget.name for budget in pod.budgets])})" if pod.budgets else ""
            waiting.append(f"pod {pod}{budgets}: {refusal}" if refusal else f"pod {pod} to end")
        return waiting

    def detach(self, record: Withdrawal) -> list[str]:
        node = self._drained(record)
        if not self._cluster or not node or node.unreachable or Override.ATTACHED_VOLUMES in self._scope.overrides:
            return []
        # A DaemonSet's volume never detaches, since its pod stays.
        staying = {
            claim for pod in self._cluster.pods_on(node.name) if pod.owner in drain.STAYING for claim in pod.claims
        }
        return [
            f"volume {volume.name}{f' (claim {volume.claim})' if volume.claim else ''} to detach"
            for volume in self._cluster.attached_volumes(node.name)
            if volume.claim not in staying
        ]

    def unlabel(self, record: Withdrawal) -> list[str]:
        node = self._drained(record)
        if self._cluster is None or node is None:
            return []
        if changes := drain.label_changes({}, node):
            for etcd in self._etcd:
                members, own = self._check_quorum(etcd, record, node)
                if own and etcd.anchor_label in changes:
                    if waiting := self._move_leader(etcd, members, own):
                        return waiting
                    record.left_etcd = True
            record.labels |= {key: node.labels[key] for key in changes}
            self._intend(record)
            self._cluster.set_labels(node.name, changes)
            if (after := self._cluster.node(node.name)) and (left := drain.label_changes({}, after)):
                return [f"label {key} to go" for key in left]
        # The anchor's stop hook needs a live kubelet. Without one, the next step removes the member.
        anchored = [
            etcd
            for etcd in self._etcd
            if node.ready and etcd.name in record.etcd and etcd.anchor_label in record.labels
        ]
        waiting = []
        for etcd in anchored:
            members = etcd.members()
            if self._own(record, node, members):
                waiting.append(f"Promenade's anchor to take it out of etcd cluster {etcd.name}")
            else:
                waiting += _unhealthy(etcd, members, record)
        return waiting

    def leave_etcd(self, record: Withdrawal) -> list[str]:
        node = self._drained(record)
        # Every cluster must allow it before the node leaves any.
        checked = [(etcd, *self._check_quorum(etcd, record, node)) for etcd in self._etcd]
        for etcd, members, own in checked:
            if not own:
                continue
            if waiting := self._move_leader(etcd, members, own):
                return waiting
            record.left_etcd = True
            self._intend(record)
            etcd.remove(own[0], through=_survivors(members, own)[0])
            if self._own(record, node, etcd.members()):
                return [f"its removal from etcd cluster {etcd.name} to show"]
        return []

    def etcd_health(self, record: Withdrawal) -> list[str]:
        self._drained(record)
        return [cause for etcd in self._clusters_of(record) for cause in _unhealthy(etcd, etcd.members(), record)]

    def delete(self, record: Withdrawal) -> list[str]:
        node = self._cluster.node(record.name) if self._cluster else None
        if self._cluster is None or node is None:
            return []
        if node.uid != record.old_uid:
            raise Refused(
                "a Node of this name has registered since the drain; make sure that the right server was wiped"
            )
        self._ledger.before_acting()
        self._cluster.delete_node(node.name, node.uid)
        return ["its Node to be deleted"] if self._cluster.node(node.name) else []

    def rejoin_etcd(self, record: Withdrawal) -> list[str]:
        node = self._cluster.node(record.name) if self._cluster else None
        waiting = []
        for etcd in self._clusters_of(record):
            members = etcd.members()
            if not any(
                member.name and member.healthy and not member.learner for member in self._own(record, node, members)
            ):
                waiting.append(f"it to be a healthy member of etcd cluster {etcd.name} again{_UNLESS}")
            else:
                waiting += _unhealthy(etcd, members, record)
        return waiting

    def is_whole(self, record: Withdrawal) -> bool:
        if record.wipe_asked:
            return False
        node = self._cluster.node(record.name) if self._cluster else None
        return not record.left_etcd or all(
            self._own(record, node, etcd.members()) for etcd in self._clusters_of(record)
        )

    def restore(self, record: Withdrawal) -> None:
        if self._cluster is None or not (record.labels or record.cordoned) or not self._cluster.node(record.name):
            return
        if record.labels:
            self._ledger.before_acting()
            self._cluster.set_labels(record.name, record.labels)
        if record.cordoned:
            self._ledger.before_acting()
            self._cluster.set_cordon(record.name, False)

    def _registered(self, record: Withdrawal) -> ClusterNode | None:
        node = self._cluster.node(record.name) if self._cluster else None
        if node and node.uid != record.old_uid:
            record.old_uid = node.uid
            self._ledger.keep(record)
        return node

    def _drained(self, record: Withdrawal) -> ClusterNode | None:
        node = self._registered(record)
        if node and not node.cordoned:
            raise Refused("its Node has been uncordoned, or has registered, since the drain, so it may run pods again")
        return node

    def _intend(self, record: Withdrawal) -> None:
        self._ledger.keep(record)
        self._ledger.before_acting()

    def _clusters_of(self, record: Withdrawal) -> list[Etcd]:
        return [etcd for etcd in self._etcd if etcd.name in record.etcd]

    def _own(self, record: Withdrawal, node: ClusterNode | None, members: Sequence[Member]) -> list[Member]:
        return quorum.members_on(self._scope.nodes[record.name], node, members)

    def _check_quorum(
        self, etcd: Etcd, record: Withdrawal, node: ClusterNode | None
    ) -> tuple[Sequence[Member], list[Member]]:
        """Returns the members and the node's own among them, having made sure that those may go."""
        members = etcd.members()
        own = self._own(record, node, members)
        if own:
            away = quorum.nodes_away(etcd.name, members, self._board.withdrawals, self._scope.nodes)
            if danger := quorum.removal_danger(members, own, away):
                raise QuorumAtRisk(f"it cannot leave etcd cluster {etcd.name}: {danger}")
            record.etcd[etcd.name] = [member.id for member in members if not member.healthy and member not in own]
            self._ledger.keep(record)
        return members, own

    def _move_leader(self, etcd: Etcd, members: Sequence[Member], own: list[Member]) -> list[str]:
        leader = next((member for member in members if member.leader), None)
        if leader in own and leader:
            survivors = _survivors(members, own)
            # One that is not about to be taken down too, if there is one.
            successor = min(survivors, key=lambda member: member.name in self._board.withdrawals)
            self._ledger.before_acting()
            etcd.move_leader(leader, successor)
            leader = next((member for member in etcd.members() if member.leader), None)
        return (
            []
            if leader and leader.id not in {member.id for member in own}
            else [f"another member to lead etcd cluster {etcd.name}"]
        )


class QuorumAtRisk(Refused):
    """Unlike other refusals it is given a few looks: an election makes healthy members read unhealthy for seconds."""


def _survivors(members: Sequence[Member], own: list[Member]) -> list[Member]:
    return [member for member in members if member.healthy and member not in own]


def _unhealthy(etcd: Etcd, members: Sequence[Member], record: Withdrawal) -> list[str]:
    return [
        f"member {quorum.label(member)} of etcd cluster {etcd.name} to be healthy"
        for member in members
        if not member.healthy and member.id not in record.etcd[etcd.name]
    ]
