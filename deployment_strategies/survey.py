"""Where each node stands when a rollout begins. What an earlier action recorded counts only if the world agrees."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from deployment_strategies.board import Board
from deployment_strategies.errors import Refused
from deployment_strategies.jobs import Leftovers, Verdict
from deployment_strategies.joining import JoinWatch
from deployment_strategies.progress import WORKING, GroupStage, NodeProgress, Stage, Wipe, Withdrawal
from deployment_strategies.protocols.cluster import ClusterNode
from deployment_strategies.protocols.etcd import Member
from deployment_strategies.protocols.provisioner import Machine, MachineState, Operation
from deployment_strategies.scope import Purpose
from deployment_strategies.teardown import quorum
from deployment_strategies.world import World


@dataclass(frozen=True)
class Survey:
    machines: Mapping[str, Machine] = field(default_factory=dict)
    registered: Mapping[str, ClusterNode] = field(default_factory=dict)
    etcd_members: Mapping[str, Sequence[Member]] = field(default_factory=dict)  # by cluster

    def state(self, name: str) -> MachineState:
        return self.machines[name].state if name in self.machines else MachineState.NEW


@dataclass(frozen=True)
class Retry:
    first_action: str  # the one that was first asked for; ids sort by time
    finished_groups: Collection[str] = ()

    def has_wiped(self, wipe: Wipe | None) -> bool:
        """Whether any action has wiped this node since it was asked for."""
        return wipe is not None and wipe.action >= self.first_action


def take_survey(world: World, board: Board) -> Survey:
    needs_etcd = board.scope.purpose is Purpose.REINSTALL or any(
        each.left_etcd and not each.wiped for name, each in board.withdrawals.items() if name in board.nodes
    )
    members = {etcd.name: etcd.members() for etcd in world.etcd if needs_etcd}
    return Survey(world.provisioner.machines(), world.cluster.nodes() if world.cluster else {}, members)


@dataclass(frozen=True)
class Start:
    """Puts every node and group in its first stage."""

    owner: str
    board: Board
    joins: JoinWatch
    survey: Survey
    retry: Retry | None
    now: float

    def set_out(self, leftovers: Leftovers) -> None:
        board, running = self.board, leftovers.running
        failures = {verdict.node: verdict for verdict in leftovers.ended if verdict.failure}
        for name, operation in leftovers.given_up.items():
            if operation is Operation.DESTROY and self.survey.state(name) is MachineState.DEPLOYED:
                board.withdrawals[name].wipe_asked = False
                board.ledger.keep(board.withdrawals[name])
        for node in board.nodes.values():
            try:
                if node.name not in running:
                    self._forget_if_back(node.name)
                if board.scope.purpose is Purpose.REINSTALL:
                    self._for_reinstall(node, running.get(node.name))
                else:
                    self._for_deployment(node, running.get(node.name), failures.get(node.name))
            except Refused as refusal:
                board.fail(node, str(refusal), self.now)
            node.found_in = node.stage if node.entered else None
        finished = self._finished_groups()
        for tally in board.tallies.values():
            if tally.name in finished:
                tally.progress.stage = GroupStage.DEPLOYED
                tally.progress.started_at = tally.progress.ended_at = self.now
            nothing_deployed = not tally.count(Stage.DEPLOYED, Stage.JOINING)
            # With no nodes to go by, or after a failed first attempt, the site's history decides.
            tally.progress.first_time = (nothing_deployed and bool(tally.size)) or not board.scope.earlier_policies
            board.ledger.keep(tally.progress)

    def _finished_groups(self) -> set[str]:
        """Those that a retry skips. One behind unfinished work keeps its place, so that none after it overtakes."""
        earlier = self.retry.finished_groups if self.retry else ()
        tallies = [tally for tally in self.board.tallies.values() if tally.name in earlier]
        finished = {tally.name for tally in tallies if tally.count(Stage.DEPLOYED) == tally.size}
        while behind := finished & {each.name for each in tallies if not finished.issuperset(each.group.depends_on)}:
            finished -= behind
        return finished

    def _forget_if_back(self, name: str) -> None:
        """Someone may have put back by hand what a teardown changed."""
        withdrawal, registered = self.board.withdrawals.get(name), self.survey.registered.get(name)
        if withdrawal is None or withdrawal.wiped or not self._is_live(name):
            return
        if registered:
            wanted = withdrawal.labels.keys() & self.board.scope.nodes[name].labels
            is_back = not (withdrawal.cordoned and registered.cordoned) and wanted <= registered.labels.keys()
        else:
            is_back = not withdrawal.wipe_asked
        if is_back and self._owed_clusters(withdrawal) <= self._etcd_clusters(name):
            self.board.forget_withdrawal(name)

    def _for_reinstall(self, node: NodeProgress, running: Operation | None) -> None:
        board, name = self.board, node.name
        withdrawal, registered = board.withdrawals.get(name), self.survey.registered.get(name)
        node.found_down = not (registered and registered.in_service) if board.scope.policy.kubernetes else False
        clusters, owed = self._etcd_clusters(name), self._owed_clusters(withdrawal)
        node.holds_etcd = bool(clusters or (withdrawal and withdrawal.etcd))
        node.out_of_etcd = not owed <= clusters
        board.ledger.keep(node)
        wiped, state = withdrawal is not None and withdrawal.wiped, self.survey.state(name)
        if withdrawal and wiped and not node.out_of_etcd:
            withdrawal.left_etcd = False
            board.ledger.keep(withdrawal)
        enough = self.retry is not None and self.retry.has_wiped(board.wipes.get(name))
        if running and running is not Operation.DESTROY and not wiped:
            raise Refused(f"{name} is still in the {running} job of a stopped action; retry when that has ended")
        if enough and not (running or wiped):
            if withdrawal or state is not MachineState.DEPLOYED:
                raise Refused(f"{name} was reinstalled, and has been taken out of service since; redeploy it anew")
            self._go_on(node)
        elif running and not wiped:
            self._adopt(node, running)
        elif wiped and state is not MachineState.WIPE_FAILED:
            if not (running or enough) and (state is MachineState.DEPLOYED or self._has_joined_anew(name)):
                return
            board.note_wipe(name, self.owner)  # That wipe does for this request too.
            if running:
                self._adopt(node, running)
            else:
                self._go_on(node)

    def _for_deployment(self, node: NodeProgress, running: Operation | None, failure: Verdict | None) -> None:
        name, withdrawal, state = node.name, self.board.withdrawals.get(node.name), self.survey.state(node.name)
        unwiped = withdrawal is not None and not withdrawal.wiped
        if running:
            self._adopt(node, running)
        elif state is MachineState.WIPE_FAILED or (withdrawal and withdrawal.wipe_asked and unwiped):
            raise Refused(f"the last wipe of {name} did not succeed, so it is left alone; run redeploy_server on it")
        elif unwiped and state is MachineState.DEPLOYED:
            raise Refused(
                f"a redeploy that did not finish has left {name} out of service. Redeploy it; "
                "or uncordon it, run relabel_nodes on it and put it back in etcd if it has left"
            )
        elif failure and not self.retry and not self._is_live(name):
            self.board.place(node, WORKING[failure.operation])
            raise Refused(f"{failure.failure} (in the job that action {failure.owner} left)")
        else:
            self._go_on(node)

    def _adopt(self, node: NodeProgress, operation: Operation) -> None:
        self.board.move(node, WORKING[operation], self.now)
        self.board.ledger.tell_of(node.name, "Adopted from an earlier action")

    def _go_on(self, node: NodeProgress) -> None:
        """Towards DEPLOYED, wiping nothing."""
        board, name = self.board, node.name
        state, registered = self.survey.state(name), self.survey.registered.get(name)
        withdrawal = board.withdrawals.get(name)
        wiped = withdrawal is not None and withdrawal.wiped
        if self._is_live(name) and not wiped:
            board.place(node, Stage.DEPLOYED)
            board.ledger.tell_of(name, "Deployed already, and left untouched")
        elif state is MachineState.DEPLOYED:
            self.joins.begin(node, 0, self.now)
        elif withdrawal and wiped and registered and not self._has_joined_anew(name):
            withdrawal.old_uid = registered.uid
            board.ledger.keep(withdrawal)
            board.move(node, Stage.DELETING, self.now)
        elif registered and registered.ready:
            raise Refused(
                f"{name} is Ready in Kubernetes, but the provisioner does not have it as deployed. It was left alone, "
                "since preparing it would power-cycle a live server; mend the provisioner's record, or use "
                "redeploy_server"
            )
        elif state is MachineState.PREPARED:
            board.place(node, Stage.PREPARED)
        elif wiped:
            board.place(node, Stage.WIPED)

    def _is_live(self, name: str) -> bool:
        registered = self.survey.registered.get(name)
        is_ready = not self.board.scope.policy.kubernetes or (registered is not None and registered.ready)
        return is_ready and self.survey.state(name) is MachineState.DEPLOYED

    def _has_joined_anew(self, name: str) -> bool:
        registered = self.survey.registered.get(name)
        return registered is not None and registered.ready and registered.uid != self.board.withdrawals[name].old_uid

    def _owed_clusters(self, withdrawal: Withdrawal | None) -> set[str]:
        return withdrawal.etcd.keys() & self.survey.etcd_members if withdrawal and withdrawal.left_etcd else set()

    def _etcd_clusters(self, name: str) -> set[str]:
        node, registered = self.board.scope.nodes[name], self.survey.registered.get(name)
        clusters = self.survey.etcd_members.items()
        return {cluster for cluster, members in clusters if quorum.members_on(node, registered, members)}
