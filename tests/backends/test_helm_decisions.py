from datetime import UTC, datetime

import pytest

from shipyard_backends.helm.readiness import unready
from shipyard_backends.helm.records import Change, Record, needed_change
from shipyard_design.charts import Wait

INSTALL_HOOK = ({"events": ["post-install"]},)


@pytest.mark.parametrize(
    ("status", "ever_deployed", "fingerprint", "hooks", "expected"),
    [
        ("deployed", True, "wanted", (), Change.NONE),
        ("deployed", True, "other", INSTALL_HOOK, Change.UPGRADE),
        ("deployed", True, None, (), Change.UPGRADE),
        ("failed", True, "wanted", INSTALL_HOOK, Change.UPGRADE),
        ("failed", False, "wanted", (), Change.UPGRADE),
        ("failed", False, "wanted", INSTALL_HOOK, Change.INSTALL),
        ("uninstalled", True, "wanted", (), Change.INSTALL),
    ],
)
def test_what_a_release_needs(status, ever_deployed, fingerprint, hooks, expected):
    record = Record(1, status, datetime.now(UTC), ever_deployed, fingerprint, hooks)
    assert needed_change(record, "wanted") is expected


def item(spec=None, owner=None, metadata=None, **status):
    owners = [{"kind": owner}] if owner else []
    return {
        "metadata": {"name": "x", "generation": 2, "ownerReferences": owners, **(metadata or {})},
        "spec": {"replicas": 3, **(spec or {})},
        "status": {"observedGeneration": 2, **status},
    }


ROLLED_OUT = {"replicas": 3, "updatedReplicas": 3}
MID_UPDATE = {"currentRevision": "a", "updateRevision": "b", "readyReplicas": 3}
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}


@pytest.mark.parametrize(
    ("kind", "options", "found", "ready"),
    [
        ("pod", {}, item(phase="Succeeded"), True),
        ("pod", {}, item(phase="Running", conditions=[{"type": "Ready", "status": "True"}]), True),
        ("pod", {}, item(phase="Running"), False),
        ("pod", {}, item(phase="Pending", owner="ReplicaSet"), False),
        ("pod", {"owned_pods": False}, item(phase="Pending", owner="ReplicaSet"), True),
        ("pod", {}, item(phase="Failed", owner="Job"), True),
        ("pod", {}, item(phase="Failed", reason="Evicted"), True),
        ("pod", {}, item(phase="Failed", metadata={"annotations": {"helm.sh/hook": "post-install, test"}}), True),
        ("job", {}, item({"completions": 2}, succeeded=1), False),
        ("job", {}, item(succeeded=1), True),
        ("job", {}, item(owner="CronJob"), True),
        ("deployment", {}, item(**ROLLED_OUT, availableReplicas=3), True),
        ("deployment", {}, item(**ROLLED_OUT, availableReplicas=3, observedGeneration=1), False),
        ("deployment", {}, item(replicas=4, updatedReplicas=3, availableReplicas=3), False),
        ("deployment", {"min_ready": "33%"}, item(**ROLLED_OUT, availableReplicas=1), True),
        ("deployment", {"min_ready": "34%"}, item(**ROLLED_OUT, availableReplicas=1), False),
        ("deployment", {"min_ready": "2"}, item(**ROLLED_OUT, availableReplicas=2), True),
        ("daemonset", {}, item(desiredNumberScheduled=0), True),
        ("daemonset", {}, item(desiredNumberScheduled=2, numberAvailable=2, updatedNumberScheduled=1), False),
        ("statefulset", {"min_ready": "1"}, item(currentRevision="a", updateRevision="a", readyReplicas=1), True),
        ("statefulset", {}, item(ON_DELETE, **MID_UPDATE), False),
        ("statefulset", {"allow_async_updates": True}, item(ON_DELETE, **MID_UPDATE), True),
        ("statefulset", {"allow_async_updates": True}, item(**MID_UPDATE), False),
    ],
)
def test_readiness(kind, options, found, ready):
    assert (unready(Wait(kind, {}, required=False, **options), [found]) == []) is ready


def test_a_required_wait_needs_a_match():
    assert unready(Wait("pod", {"a": "b"}), [item(phase="Succeeded", owner="Job")]) == ["no pod matches a=b"]
