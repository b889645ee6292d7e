"""Everything that speaks against a reinstall, found before the first change."""

from collections.abc import Collection, Iterator, Mapping

from deployment_strategies.progress import Withdrawal
from deployment_strategies.protocols.cluster import Cluster, ClusterNode
from deployment_strategies.scope import Scope
from deployment_strategies.teardown import drain, quorum
from deployment_strategies.wording import listing
from deployment_strategies.world import World

# Promenade runs one etcd cluster for each of these labels.
ANCHOR_LABELS = ("kubernetes-etcd", "calico-etcd")
CONTROL_PLANE_LABELS = (
    *ANCHOR_LABELS,
    "control-plane",
    "kubernetes-apiserver",
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/etcd",
    "node-role.kubernetes.io/master",
)
ENGINE_POD_LABELS = ("app.kubernetes.io/name", "application")


def genesis(host: str | None) -> dict[str, str]:
    return {host: "it is the genesis host, which the provisioner cannot reinstall"} if host else {}


def blockers(
    scope: Scope,
    world: World,
    targets: Collection[str],
    protected: Mapping[str, str],
    withdrawals: Mapping[str, Withdrawal],
) -> list[str]:
    """Changes nothing. `protected` gives, by node, why it must never be wiped."""
    registered = world.cluster.nodes() if world.cluster else {}
    found = []
    for name in targets:
        causes = [protected[name]] if name in protected else []
        causes += _unguarded_etcd({**scope.nodes[name].labels, **_labels(registered.get(name))}, world)
        if world.cluster and name in registered:
            causes += _pod_blockers(scope, world.cluster, registered[name])
        found += [f"{name}: {cause}" for cause in causes]
    in_rollout = set(scope.targets)
    found += _spent_allowances(scope, set(targets), in_rollout, registered) if world.cluster else []
    for etcd in world.etcd:
        members = etcd.members()
        away = quorum.nodes_away(etcd.name, members, withdrawals, scope.nodes)
        held = {
            name: own
            for name in targets
            if (own := quorum.members_on(scope.nodes[name], registered.get(name), members))
        }
        for names in [list(held)] if scope.all_or_nothing and held else [[name] for name in held]:
            # In a rolling reinstall, a target that is away comes back before the next member goes.
            absent = away if scope.all_or_nothing else [name for name in away if name not in in_rollout]
            leaving = [member for name in names for member in held[name]]
            danger = quorum.removal_danger(members, leaving, absent)
            if absent and not scope.all_or_nothing:
                danger = danger or f"members go one at a time, and {listing(absent)} is not back yet"
            if danger:
                found.append(f"{listing(names)}: cannot leave etcd cluster {etcd.name}: {danger}")
    return found


def relabel_blockers(
    scope: Scope, world: World, changes: Mapping[str, Mapping[str, str | None]], registered: Mapping[str, ClusterNode]
) -> list[str]:
    """On a Promenade site, taking a label away takes a member out of etcd, and nothing else checks quorum."""
    found = []
    clusters = {etcd.anchor_label or etcd.name: etcd for etcd in world.etcd}
    for key in sorted({*ANCHOR_LABELS, *(etcd.anchor_label for etcd in world.etcd if etcd.anchor_label)}):
        losers = [name for name, change in changes.items() if key in change and key in registered[name].labels]
        if not losers:
            continue
        danger: str | None = "no etcd endpoint is configured for it, so its quorum cannot be checked"
        if key in clusters:
            members = clusters[key].members()
            leaving = [
                each for name in losers for each in quorum.members_on(scope.nodes[name], registered[name], members)
            ]
            danger = quorum.removal_danger(members, leaving) if leaving else None
        if danger:
            found.append(f"{listing(losers)}: losing label {key} would take it out of etcd, but {danger}")
    return found


def _spent_allowances(
    scope: Scope, targets: set[str], in_rollout: set[str], registered: Mapping[str, ClusterNode]
) -> Iterator[str]:
    for group, members in scope.kept_available.items():
        if in_rollout.issuperset(members):
            continue
        down = {name for name in members if name not in registered or not registered[name].in_service}
        limit = scope.max_unavailable(group)
        if len(spared := sorted(down - in_rollout)) >= limit and targets.intersection(members) - down:
            yield f"{listing(spared)}: out of service, which uses up max_unavailable ({limit}) of group {group}"


def _labels(node: ClusterNode | None) -> Mapping[str, str]:
    return node.labels if node else {}


def _unguarded_etcd(labels: Mapping[str, str], world: World) -> Iterator[str]:
    held = [key for key in CONTROL_PLANE_LABELS if labels.get(key) not in (None, "disabled", "false")]
    if held and not world.etcd:
        yield f"it is a control-plane or etcd node (label {held[0]}), and no etcd endpoint is configured"
        return
    guarded = {name for etcd in world.etcd for name in (etcd.name, etcd.anchor_label)}
    for key in held:
        if key in ANCHOR_LABELS and key not in guarded:
            yield f"its label {key} makes it a member of an etcd cluster that is not configured"


def _pod_blockers(scope: Scope, cluster: Cluster, node: ClusterNode) -> Iterator[str]:
    pods = cluster.pods_on(node.name)
    for pod in pods:
        running = not (pod.finished or node.unreachable)
        if running and any(pod.labels.get(key) == "shipyard" for key in ENGINE_POD_LABELS):
            yield f"it runs this engine (pod {pod}); move that pod first"
    for pod in drain.must_leave(pods, node):
        if cause := drain.unmanaged(pod, scope.overrides) or drain.budget_block(pod, scope.overrides):
            yield cause
