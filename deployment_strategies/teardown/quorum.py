"""When a member may leave an etcd cluster."""

from collections.abc import Collection, Mapping, Sequence

from deployment_strategies.nodes import Node
from deployment_strategies.progress import Withdrawal
from deployment_strategies.protocols.cluster import ClusterNode
from deployment_strategies.protocols.etcd import Member
from deployment_strategies.wording import listing


def quorum(voters: int) -> int:
    return voters // 2 + 1


def label(member: Member) -> str:
    return member.name or f"{member.id} at {listing(member.peer_hosts)}"


def members_on(node: Node, registered: ClusterNode | None, members: Sequence[Member]) -> list[Member]:
    """By name, or by a whole address: one that never started has no name, and 10.0.0.1 is not 10.0.0.11."""
    hosts = {node.name, *node.addresses.values(), *(registered.addresses if registered else ())}
    return [member for member in members if member.name == node.name or hosts.intersection(member.peer_hosts)]


def nodes_away(
    cluster: str, members: Sequence[Member], withdrawals: Mapping[str, Withdrawal], nodes: Mapping[str, Node]
) -> list[str]:
    """The nodes that a teardown took out of this cluster, and that have not come back."""
    return [
        name
        for name, withdrawal in withdrawals.items()
        if withdrawal.left_etcd
        and cluster in withdrawal.etcd
        and name in nodes
        and not members_on(nodes[name], None, members)
    ]


def removal_danger(members: Sequence[Member], leaving: Collection[Member], away: Collection[str] = ()) -> str | None:
    """Why these members must stay, or None if they may go."""
    staying = [member for member in members if member not in leaving]
    if not staying:
        return "no member would be left"
    if unstarted := [label(member) for member in staying if member.learner or not member.name]:
        return f"member {listing(unstarted)} has not finished joining; let it, or remove it with etcdctl"
    voters = [member for member in members if not member.learner]
    healthy_now, healthy_left = (sum(member.healthy for member in some) for some in (voters, staying))
    down = [label(member) for member in voters if not member.healthy]
    also = f" (down: {listing(down)})" if down else ""
    if healthy_now < quorum(len(voters)):
        return f"it has no quorum now: {healthy_now} of {len(voters)} members are healthy{also}"
    # Each removal lowers the quorum, so several could shrink a cluster to one member. Together they must leave the
    # quorum of the whole cluster.
    several = len(away) + sum(bool(member.name) for member in leaving) > 1
    needed = quorum(len(voters) + len(away) if several else len(staying))
    if healthy_left < needed:
        also += f" (not back yet: {listing(away)})" if away else ""
        return f"{healthy_left} healthy would be left, and quorum needs {needed}{also}"
    return None
