"""When the objects of a chart count as ready. No I/O."""

from collections.abc import Iterable

from shipyard_backends.helm.records import TEST_EVENTS
from shipyard_backends.kubernetes.api import Object
from shipyard_backends.kubernetes.objects import ready_condition
from shipyard_design.charts import Selection, Wait


def selector(selection: Selection) -> str:
    return ",".join(f"{key}={value}" for key, value in selection.labels.items())


def unready(wait: Wait, items: Iterable[Object]) -> list[str]:
    """A line for each thing that is still awaited."""
    counted = [item for item in items if _counts(wait, item)]
    if wait.required and not counted:
        return [f"no {wait.type} matches {selector(wait) or 'in the namespace'}"]
    reasons = ((item["metadata"]["name"], _reason(wait, item)) for item in counted)
    return sorted(f"{wait.type} {name} {reason}" for name, reason in reasons if reason)


def _counts(wait: Wait, item: Object) -> bool:
    metadata = item["metadata"]
    owners = {owner["kind"] for owner in metadata.get("ownerReferences", ())}
    events = {event.strip() for event in metadata.get("annotations", {}).get("helm.sh/hook", "").split(",")}
    if events & TEST_EVENTS or "deletionTimestamp" in metadata:
        return False
    if wait.type == "pod":
        # An evicted pod lingers beside its replacement, and never becomes ready.
        return "Job" not in owners and (wait.owned_pods or not owners) and item["status"].get("reason") != "Evicted"
    return "CronJob" not in owners


def _reason(wait: Wait, item: Object) -> str | None:
    spec, status = item["spec"], item["status"]
    if wait.type == "pod":
        phase = status.get("phase")
        if phase == "Running":
            return None if ready_condition(item) == "True" else "is running but not ready"
        return None if phase == "Succeeded" else f"is {phase}"
    if wait.type == "job":
        done, wanted = status.get("succeeded", 0), spec.get("completions", 1)
        return None if done >= wanted else f"has {done} of {wanted} completions"
    if status.get("observedGeneration", 0) < item["metadata"]["generation"]:
        return "has not been seen by its controller"
    wanted, available, updated = _rollout(wait.type, spec, status)
    if not updated and not (wait.allow_async_updates and _updates_by_hand(spec)):
        return "has pods that are not updated"
    needed = -(-wanted * int(wait.min_ready[:-1]) // 100) if wait.min_ready.endswith("%") else int(wait.min_ready)
    return None if available >= needed else f"has {available} of the {needed} ready pods that it needs"


def _rollout(kind: str, spec: Object, status: Object) -> tuple[int, int, bool]:
    """The pods wanted, those available, and whether all are of the current version."""
    if kind == "daemonset":
        wanted = status.get("desiredNumberScheduled", 0)
        return wanted, status.get("numberAvailable", 0), status.get("updatedNumberScheduled", 0) >= wanted
    wanted = spec["replicas"]
    updated = status.get("updatedReplicas", 0) >= max(wanted, status.get("replicas", 0))
    if kind == "deployment":
        return wanted, status.get("availableReplicas", 0), updated
    # A new StatefulSet makes its pods one at a time, and has no old ones.
    return (
        wanted,
        status.get("readyReplicas", 0),
        updated or status.get("currentRevision") == status.get("updateRevision"),
    )


def _updates_by_hand(spec: Object) -> bool:
    strategy = spec.get("updateStrategy", {})
    return strategy.get("type") == "OnDelete" or bool(strategy.get("rollingUpdate", {}).get("partition"))
