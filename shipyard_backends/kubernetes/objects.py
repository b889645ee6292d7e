"""What Kubernetes objects mean for a deployment. No I/O."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from deployment_strategies.protocols.cluster import Budget, ClusterNode, Owner, Pod, Volume
from shipyard_backends.kubernetes.api import Object

_FINISHED_PHASES = ("Succeeded", "Failed")


def ready_condition(item: Object) -> str:
    """True, False or Unknown. Conditions come in no fixed order."""
    conditions = item.get("status", {}).get("conditions") or ()
    return next((condition["status"] for condition in conditions if condition["type"] == "Ready"), "Unknown")


def read_node(node: Object) -> ClusterNode:
    ready = ready_condition(node)
    return ClusterNode(
        name=node["metadata"]["name"],
        uid=node["metadata"]["uid"],
        ready=ready == "True",
        unreachable=ready == "Unknown",
        cordoned=node["spec"].get("unschedulable", False),
        labels=node["metadata"].get("labels", {}),
        addresses=tuple(entry["address"] for entry in node["status"].get("addresses", ())),
    )


def read_pod(pod: Object, daemon_set_exists: bool, budgets: Iterable[Object], now: datetime) -> Pod:
    """`budgets` are those of the pod's namespace."""
    metadata, volumes = pod["metadata"], pod["spec"].get("volumes", ())
    deletion = metadata.get("deletionTimestamp")
    claims = [volume["persistentVolumeClaim"]["claimName"] for volume in volumes if "persistentVolumeClaim" in volume]
    claims += [f"{metadata['name']}-{volume['name']}" for volume in volumes if "ephemeral" in volume]
    return Pod(
        namespace=metadata["namespace"],
        name=metadata["name"],
        uid=metadata["uid"],
        owner=_owner(pod, daemon_set_exists),
        labels=metadata.get("labels", {}),
        finished=pod["status"].get("phase") in _FINISHED_PHASES,
        terminating=deletion is not None,
        overdue=deletion is not None and now - datetime.fromisoformat(deletion) > timedelta(seconds=1),
        grace_s=pod["spec"].get("terminationGracePeriodSeconds", Pod.grace_s),
        budgets=consulted_budgets(pod, budgets),
        claims=tuple(f"{metadata['namespace']}/{claim}" for claim in claims),
    )


def daemon_set_of(pod: Object) -> str | None:
    controller = _controller(pod)
    if controller and controller["kind"] == "DaemonSet" and controller["apiVersion"].startswith("apps/"):
        return str(controller["name"])
    return None


def _controller(pod: Object) -> Object | None:
    return next((owner for owner in pod["metadata"].get("ownerReferences", ()) if owner.get("controller")), None)


def _owner(pod: Object, daemon_set_exists: bool) -> Owner:
    if "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {}):
        return Owner.MIRROR
    if daemon_set_of(pod):
        return Owner.DAEMON_SET if daemon_set_exists else Owner.NONE
    return Owner.CONTROLLER if _controller(pod) else Owner.NONE


def consulted_budgets(pod: Object, budgets: Iterable[Object]) -> tuple[Budget, ...]:
    """The budgets that decide this pod's eviction, by the API server's rules."""
    if pod["status"].get("phase") in ("Pending", *_FINISHED_PHASES) or "deletionTimestamp" in pod["metadata"]:
        return ()
    labels = pod["metadata"].get("labels", {})
    matching = [budget for budget in budgets if selects(budget["spec"].get("selector"), labels)]
    if len(matching) == 1 and ready_condition(pod) != "True" and _releases_unready_pods(matching[0]):
        return ()
    return tuple(Budget(budget["metadata"]["name"], _disruptions_allowed(budget)) for budget in matching)


def _releases_unready_pods(budget: Object) -> bool:
    if budget["spec"].get("unhealthyPodEvictionPolicy") == "AlwaysAllow":
        return True
    return bool(budget["status"].get("currentHealthy", 0) >= budget["status"].get("desiredHealthy", 0) > 0)


def _disruptions_allowed(budget: Object) -> int:
    status = budget["status"]
    is_current = status.get("observedGeneration", 0) >= budget["metadata"]["generation"]
    return int(status.get("disruptionsAllowed", 0)) if is_current else 0


def selects(selector: Object | None, labels: Mapping[str, str]) -> bool:
    """A missing selector matches nothing, and an empty one everything."""
    if selector is None:
        return False
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        _meets(expression, labels) for expression in selector.get("matchExpressions", ())
    )


def _meets(expression: Object, labels: Mapping[str, str]) -> bool:
    key, operator = str(expression["key"]), str(expression["operator"])
    if operator in ("In", "NotIn"):
        return (labels.get(key) in expression["values"]) == (operator == "In")
    return (key in labels) == (operator == "Exists")


def name_on_node(volume_spec: Object) -> str | None:
    """How a Node's `volumesAttached` names this volume, if it is a CSI volume."""
    csi = volume_spec.get("csi")
    return f"kubernetes.io/csi/{csi['driver']}^{csi['volumeHandle']}" if csi else None


def read_volume(volume: Object) -> Volume:
    claim = volume["spec"].get("claimRef")
    return Volume(volume["metadata"]["name"], f"{claim.get('namespace')}/{claim.get('name')}" if claim else None)
