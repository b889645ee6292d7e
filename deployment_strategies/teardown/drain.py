"""Which pods must leave a node, and what would keep them."""

from collections.abc import Collection, Iterable

from deployment_strategies.protocols.cluster import ClusterNode, Owner, Pod
from deployment_strategies.scope import Override
from deployment_strategies.wording import listing

STAYING = (Owner.DAEMON_SET, Owner.MIRROR)


def must_leave(pods: Iterable[Pod], node: ClusterNode) -> list[Pod]:
    # With no kubelet to confirm it, an evicted pod never vanishes.
    return [pod for pod in pods if pod.owner not in STAYING and not (node.unreachable and pod.overdue)]


def grace_s(pod: Pod, node: ClusterNode, cap: int) -> int:
    # Never 0: that would delete the pod at once, and free a StatefulSet's name while the old pod may still run.
    return 1 if node.unreachable else max(1, min(pod.grace_s, cap))


def unmanaged(pod: Pod, overrides: Collection[Override]) -> str | None:
    if pod.owner is not Owner.NONE or pod.finished or pod.terminating or Override.UNMANAGED_PODS in overrides:
        return None
    return f"pod {pod} has no controller to bring it back; delete it, or override {Override.UNMANAGED_PODS}"


def budget_block(pod: Pod, overrides: Collection[Override]) -> str | None:
    if pod.finished or pod.terminating:
        return None
    if len(pod.budgets) > 1:
        names = listing([budget.name for budget in pod.budgets])
        return f"pod {pod} is under several disruption budgets ({names}), so Kubernetes will not evict it"
    if pod.budgets and pod.budgets[0].disruptions_allowed < 1 and Override.BUDGET_CHECK not in overrides:
        return (
            f"disruption budget {pod.budgets[0].name} allows no eviction of pod {pod} now; "
            f"mend that, or override {Override.BUDGET_CHECK} to wait for it"
        )
    return None


def label_changes(wanted: dict[str, str], node: ClusterNode) -> dict[str, str | None]:
    """What makes a Node's labels those wanted. As in Promenade, Kubernetes' own are never removed."""
    changes: dict[str, str | None] = {
        key: None for key in node.labels if key not in wanted and "kubernetes.io" not in key
    }
    return changes | {key: value for key, value in wanted.items() if node.labels.get(key) != value}
