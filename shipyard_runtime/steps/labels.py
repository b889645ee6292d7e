"""The step that brings nodes' Kubernetes labels into line with the site's documents."""

from collections.abc import Mapping
from functools import partial

from deployment_strategies.protocols.cluster import Cluster, ClusterNode
from deployment_strategies.protocols.provisioner import Operation
from deployment_strategies.rollout import run_plain_jobs
from deployment_strategies.teardown import checks, drain
from deployment_strategies.wording import listing
from shipyard_runtime.catalog import Need
from shipyard_runtime.steps.context import StepContext, StepFailed
from shipyard_store import revisions

Changes = dict[str, dict[str, str | None]]


def relabel_nodes(context: StepContext) -> None:
    context.require(Need.KUBERNETES)
    cluster = context.world.cluster
    assert cluster is not None  # Preflight has seen to it.
    timeout = context.configuration.physical_provisioner.relabel_nodes_timeout
    changes = context.within("relabel_nodes_timeout", timeout, lambda: _safe_changes(context, cluster))
    if not changes:
        context.tell("Every label is as the documents say")
    elif not context.backends.provisioner.traits.relabels:
        for name, change in changes.items():
            context.within("relabel_nodes_timeout", timeout, partial(cluster.set_labels, name, change))
    elif failures := run_plain_jobs(
        context.action.id, Operation.RELABEL, sorted(changes), context.scope, context.world, context.journal
    ):
        raise StepFailed("\n".join(f"{name}: {failure}" for name, failure in failures.items()))
    if changes:
        context.tell(f"Relabelled {listing(changes, 100)}")


def _safe_changes(context: StepContext, cluster: Cluster) -> Changes:
    registered, nodes, targets = cluster.nodes(), context.site.nodes, context.parameters.target_nodes
    if missing := [name for name in targets if name not in registered]:
        raise StepFailed(f"Kubernetes has no Node {listing(missing)}; no node was relabelled")
    if targets:
        changes = {name: drain.label_changes(dict(nodes[name].labels), registered[name]) for name in targets}
    else:
        changes = _rollback_changes(context, registered)
    if found := checks.relabel_blockers(context.scope, context.world, changes, registered):
        raise StepFailed("\n".join(found))
    return changes


def _rollback_changes(context: StepContext, registered: Mapping[str, ClusterNode]) -> Changes:
    """A rollback was not aimed at any node, so it takes away only labels that later documents gave."""
    last = context.runtime.history.last_applied(context.action.id)
    with revisions.reading(context.runtime.database) as view:
        later = {view.newest_tagged(revisions.Tag.COMMITTED), last.revision_id if last else None}
    sites = [site for revision_id in later if (site := context.site_of(revision_id))]
    changes = {}
    for name, node in context.site.nodes.items():
        if name in registered:
            given = {key for site in sites if name in site.nodes for key in site.nodes[name].labels}
            change = drain.label_changes(dict(node.labels), registered[name])
            if ours := {key: value for key, value in change.items() if value is not None or key in given}:
                changes[name] = ours
    return changes
