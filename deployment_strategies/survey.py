"""Where each node stands when a rollout begins, judged from the world and not from memory."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from deployment_strategies.board import Board
from deployment_strategies.errors import Refused
from deployment_strategies.joining import JoinWatch
from deployment_strategies.progress import WORKING, GroupStage, NodeProgress, Stage
from deployment_strategies.protocols.cluster import ClusterNode
from deployment_strategies.protocols.etcd import Member
from deployment_strategies.protocols.provisioner import Machine, MachineState, Operation
from deployment_strategies.scope import Purpose
from deployment_strategies.teardown import quorum
from deployment_strategies.world import World


@dataclass(frozen=True)
class Survey:
    machines: Mapping[str, Machine]
    registered: Mapping[str, ClusterNode]
    etcd_members: Sequence[Member]


@dataclass(frozen=True)
class Earlier:
    """What the action being retried had finished."""

    nodes: Collection[str] = ()
    groups: Collection[str] = ()


def take_survey(world: World, purpose: Purpose) -> Survey:
    members = [member for etcd in world.etcd for member in etcd.members()] if purpose is Purpose.REINSTALL else []
    return Survey(world.provisioner.machines(), world.cluster.nodes() if world.cluster else {}, members)


def set_out(
    board: Board, joins: JoinWatch, survey: Survey, adopted: Mapping[str, Operation], retry: Earlier | None, now: float
) -> None:
    reinstalling = board.scope.purpose is Purpose.REINSTALL
    for node in board.nodes.values():
        if reinstalling:
            _note_availability(board, node, survey)
        if node.name in adopted:
            board.move(node, WORKING[adopted[node.name]], now)
            board.ledger.tell_of(node.name, "Adopted from an earlier action")
        elif reinstalling and retry and node.name in retry.nodes:
            board.place(node, Stage.DEPLOYED)
        else:
            try:
                _set_out_node(board, joins, node, survey, retry is not None, now)
            except Refused as refusal:
                board.fail(node, str(refusal), now)
        node.found_in = node.stage if node.entered else None
    if retry:
        for tally in board.tallies.values():
            if tally.name in retry.groups and tally.count(Stage.DEPLOYED) == tally.size:
                tally.progress.stage = GroupStage.DEPLOYED
                tally.progress.started_at = tally.progress.ended_at = now
    for tally in board.tallies.values():
        nothing_deployed = not tally.count(Stage.DEPLOYED, Stage.JOINING)
        # With no nodes to go by, or after a failed first attempt, the site's history decides.
        tally.progress.first_time = (nothing_deployed and bool(tally.size)) or not board.scope.earlier_policies
        board.ledger.keep(tally.progress)


def _note_availability(board: Board, node: NodeProgress, survey: Survey) -> None:
    registered = survey.registered.get(node.name)
    withdrawal = board.withdrawals.get(node.name)
    node.found_down = bool(withdrawal) or (board.scope.policy.kubernetes and not (registered and registered.ready))
    node.holds_etcd = bool(withdrawal and withdrawal.etcd) or bool(
        quorum.members_on(board.scope.nodes[node.name], registered, survey.etcd_members)
    )
    board.place(node, node.stage)


def _set_out_node(board: Board, joins: JoinWatch, node: NodeProgress, survey: Survey, retry: bool, now: float) -> None:
    machine, registered = survey.machines.get(node.name), survey.registered.get(node.name)
    state = machine.state if machine else MachineState.NEW
    withdrawal = board.withdrawals.get(node.name)
    wiped = withdrawal is not None and withdrawal.wiped
    if board.scope.purpose is Purpose.REINSTALL:
        going_on = wiped and state is not MachineState.WIPE_FAILED and (retry or state is not MachineState.DEPLOYED)
        if not going_on:
            return
    elif state is MachineState.WIPE_FAILED or (withdrawal and withdrawal.wipe_asked and not wiped):
        raise Refused(f"the last wipe of {node.name} did not succeed, so it is left alone; run redeploy_server on it")
    if state is MachineState.DEPLOYED:
        if not wiped and (not board.scope.policy.kubernetes or (registered and registered.ready)):
            board.place(node, Stage.DEPLOYED)
            board.ledger.tell_of(node.name, "Deployed already, and left untouched")
        else:
            joins.begin(node, 0, now)
    elif withdrawal and wiped and registered:
        withdrawal.old_uid = registered.uid
        board.ledger.keep(withdrawal)
        board.move(node, Stage.DELETING, now)
    elif registered and registered.ready:
        raise Refused(
            f"{node.name} is Ready in Kubernetes, but the provisioner does not have it as deployed. It was left alone, "
            "since preparing it would power-cycle a live server; mend the provisioner's record, or use redeploy_server"
        )
    elif state is MachineState.PREPARED:
        board.place(node, Stage.PREPARED)
    elif wiped:
        board.place(node, Stage.WIPED)
