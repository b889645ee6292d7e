import json
import re

import pytest
import yaml

from deployment_strategies.errors import Refused, Unavailable
from deployment_strategies.protocols.cluster import Budget, Owner, Volume
from shipyard_backends.kubernetes import Kubernetes, api
from shipyard_backends.settings import KubernetesSettings
from tests.conftest import ROOT
from tests.peers.kube import TOKEN, kube_cluster
from tests.support import wait_until


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    with kube_cluster(tmp_path_factory.mktemp("kube")) as kube:
        yield kube


@pytest.fixture(scope="module")
def cluster(kube):
    """Has the permissions that the manual lists, and no others."""
    manifests = re.search(r"```yaml\n(apiVersion: rbac.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.DOTALL)
    for manifest in yaml.safe_load_all(manifests[1]):
        kube.add_rbac(manifest)
    return Kubernetes(KubernetesSettings(kubeconfig=kube.service_account_kubeconfig("shipyard", "ucp")))


@pytest.fixture
def node(kube, request):
    """A node and a namespace, both of this name."""
    name = re.sub(r"[^a-z0-9]+", "-", request.node.name.lower())[-60:].strip("-")
    kube.add_node(name)
    kube.add_namespace(name)
    return name


def pods(cluster, node):
    return {pod.name: pod for pod in cluster.pods_on(node)}


def test_check_names_the_version_and_any_missing_permission(kube, cluster):
    assert re.fullmatch(r"Kubernetes v1\.34\S+", cluster.check())

    settings = KubernetesSettings(kubeconfig=kube.service_account_kubeconfig("reader"))
    reader = Kubernetes(settings)
    with pytest.raises(Refused, match='cannot list resource "nodes"'):
        reader.check()
    rules = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "list"]}]
    kube.add_rbac({"kind": "ClusterRole", "metadata": {"name": "reader"}, "rules": rules})
    binding = {
        "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": "default"}],
        "roleRef": {"kind": "ClusterRole", "name": "reader"},
    }
    kube.add_rbac({"kind": "ClusterRoleBinding", "metadata": {"name": "reader"}, **binding})
    wait_until(lambda: api.Api(settings).send("GET", api.NODES.path()).ok, "the binding to take effect")
    assert "may not patch nodes, delete nodes, get pods, list pods, create pods/eviction" in reader.check()


def test_nodes_are_read_across_pages_by_condition_type(kube, cluster, monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", 2)
    expected = {"True": (True, False), "False": (False, False), "Unknown": (False, True), None: (False, True)}
    for ready in expected:
        kube.add_node(f"ready-{ready}".lower(), ready=ready, address="127.0.0.11")
    nodes = cluster.nodes()
    for ready, flags in expected.items():
        found = nodes[f"ready-{ready}".lower()]
        assert (found.ready, found.unreachable, found.addresses) == (*flags, ("127.0.0.11",))
        assert cluster.node(found.name) == found
    assert cluster.node("never-joined") is None


def test_labels_and_cordon(cluster, node):
    cluster.set_labels(node, {"keep": "1", "example.org/drop": "1"})
    cluster.set_labels(node, {"example.org/drop": None, "absent": None, "new": ""})
    cluster.set_cordon(node, True)
    assert (cluster.node(node).labels, cluster.node(node).cordoned) == ({"keep": "1", "new": ""}, True)
    cluster.set_cordon(node, False)
    assert not cluster.node(node).cordoned
    with pytest.raises(Refused, match="Invalid value"):
        cluster.set_labels(node, {"key": "not a label"})
    with pytest.raises(Refused, match="not found"):
        cluster.set_cordon("never-joined", True)


def test_pods_are_classified(kube, cluster, node):
    for name, owner in {"bare": None, "static": "mirror", "daemon": "DaemonSet", "orphan": "DaemonSet"}.items():
        kube.add_pod(name, node, node, owner)
    kube.api.send("DELETE", api.DAEMON_SETS.path("orphan", namespace=node)).result()
    kube.add_pod("done", node, node, "Job", phase="Succeeded", volumes=[{"name": "v", "emptyDir": {}}])
    kube.add_pod("db", node, node, "StatefulSet", claims=["data"], terminationGracePeriodSeconds=600)
    kube.add_pod("elsewhere", "another-node", node)

    found = pods(cluster, node)
    assert {name: pod.owner for name, pod in found.items()} == {
        "bare": Owner.NONE,
        "static": Owner.MIRROR,
        "daemon": Owner.DAEMON_SET,
        "orphan": Owner.NONE,
        "done": Owner.CONTROLLER,
        "db": Owner.CONTROLLER,
    }
    assert found["done"].finished
    assert (found["db"].finished, found["db"].grace_s, found["db"].claims) == (False, 600, (f"{node}/data",))
    assert cluster.pods_on(f"{node},metadata.name=db") == []


def expression(operator, *values):
    return {"selector": {"matchExpressions": [{"key": "app", "operator": operator, "values": values}]}}


@pytest.mark.parametrize(
    ("spec", "phase", "ready", "blocks"),
    [
        ({}, "Running", True, True),
        ({}, "Pending", False, False),
        ({}, "Failed", False, False),
        ({}, "Running", False, False),
        ({"selector": None}, "Running", True, False),
        ({"selector": {}}, "Running", True, True),
        (expression("In", "web", "db"), "Running", True, True),
        (expression("NotIn", "web"), "Running", True, False),
        (expression("Exists"), "Running", True, True),
        (expression("DoesNotExist"), "Running", True, False),
        ({"allowed": None}, "Running", False, True),
        ({"allowed": None, "unhealthyPodEvictionPolicy": "AlwaysAllow"}, "Running", False, False),
    ],
)
def test_budgets_are_matched_as_the_server_does(kube, cluster, node, spec, phase, ready, blocks):
    kube.add_pod("web", node, node, labels={"app": "web"}, phase="Pending")
    kube.set_phase("web", phase, node, ready)
    kube.add_budget("guard", {"app": "web"}, namespace=node, **spec)
    [pod] = cluster.pods_on(node)
    assert pod.budgets == ((Budget("guard", 0),) if blocks else ())
    refusal = cluster.evict(pod, 30)
    assert "budget guard" in refusal if blocks else refusal is None


def test_two_budgets_are_a_refusal_and_no_outage(kube, cluster, node):
    kube.add_pod("web", node, node, labels={"app": "web"})
    for name in ("a", "b"):
        kube.add_budget(name, {"app": "web"}, allowed=1, namespace=node)
    [pod] = cluster.pods_on(node)
    assert pod.budgets == (Budget("a", 1), Budget("b", 1))
    assert "more than one PodDisruptionBudget" in cluster.evict(pod, 30)


def test_a_namesake_is_neither_evicted_nor_charged_to_its_budget(kube, cluster, node):
    kube.add_pod("db-0", node, node, labels={"app": "db"})
    [old] = cluster.pods_on(node)
    assert cluster.evict(old, 30) is None
    wait_until(lambda: not cluster.pods_on(node), "the kubelet")
    assert cluster.evict(old, 30) is None

    kube.add_pod("db-0", f"{node}2", node, labels={"app": "db"})
    kube.add_budget("db", {"app": "db"}, allowed=1, namespace=node)
    assert cluster.evict(old, 30) is None
    [new] = cluster.pods_on(f"{node}2")
    assert (new.terminating, new.budgets) == (False, (Budget("db", 1),))


def test_a_dead_kubelet_leaves_pods_overdue(kube, cluster, node):
    kube.add_pod("slow", node, node)
    kube.add_pod("quick", node, node)
    kube.mark_dead(node)
    for name, grace_s in {"slow": 600, "quick": 1}.items():
        cluster.evict(pods(cluster, node)[name], grace_s)
    wait_until(lambda: pods(cluster, node)["quick"].overdue, "the grace to pass")
    slow = pods(cluster, node)["slow"]
    assert (slow.terminating, slow.overdue) == (True, False)


def test_a_terminating_namespace_is_a_refusal(kube, cluster, node):
    kube.add_pod("web", node, node)
    kube.api.send("DELETE", f"/api/v1/namespaces/{node}").result()
    wait_until(lambda: kube.api.send("POST", api.CONFIG_MAPS.path(namespace=node), {}).status == 403, "admission")
    assert "being terminated" in cluster.evict(cluster.pods_on(node)[0], 30)


def test_volumes_from_both_records_are_mapped_to_claims(kube, cluster, node):
    kube.attach_volume("both", node, claim="a")
    kube.attach_volume("no-volume", node)
    kube.attach_volume("detached", node, claim="b")
    kube.detach_volume("detached")
    kube.attach_volume("elsewhere", "another-node", claim="c")
    kube.add_volume("on-node-only", "d")
    names = ["kubernetes.io/csi/csi.test^handle-both", "kubernetes.io/csi/csi.test^handle-on-node-only", "unknown"]
    attached = [{"name": name, "devicePath": ""} for name in names]
    kube.patch(f"{api.NODES.path(node)}/status", {"status": {"volumesAttached": attached}})
    assert cluster.attached_volumes(node) == [
        Volume("both", "default/a"),
        Volume("no-volume"),
        Volume("on-node-only", "default/d"),
        Volume("unknown"),
    ]


def test_only_that_very_node_is_deleted(kube, cluster, node):
    old = cluster.node(node)
    cluster.delete_node(node, old.uid)
    assert cluster.node(node) is None
    cluster.delete_node(node, old.uid)
    new_uid = kube.add_node(node)["metadata"]["uid"]
    cluster.delete_node(node, old.uid)
    assert cluster.node(node).uid == new_uid


def test_the_status_is_created_then_patched(kube, cluster):
    cluster.publish_status("first")
    kube.patch(api.CONFIG_MAPS.path("deployment-status", namespace="ucp"), {"data": {"other": "kept"}})
    cluster.publish_status("second")
    assert kube.core.read_namespaced_config_map("deployment-status", "ucp").data == {
        "release": "second",
        "other": "kept",
    }


def test_renewed_credentials_are_picked_up(kube, node):
    cluster = Kubernetes(KubernetesSettings(kubeconfig=kube.write_kubeconfig("rotating", "expired")))
    with pytest.raises(Unavailable, match="401"):
        cluster.nodes()
    kube.write_kubeconfig("rotating", TOKEN)
    assert node in cluster.nodes()


def test_the_404_of_a_wrong_address_is_not_a_missing_node(kube, node, tmp_path):
    content = json.loads(kube.kubeconfig.read_text())
    content["clusters"][0]["cluster"]["server"] += "/wrong"
    (tmp_path / "config").write_text(json.dumps(content))
    with pytest.raises(Refused, match="404"):
        Kubernetes(KubernetesSettings(kubeconfig=tmp_path / "config")).node(node)


def test_in_cluster_credentials(kube, node, tmp_path, monkeypatch):
    server = json.loads(kube.kubeconfig.read_text())["clusters"][0]["cluster"]
    (tmp_path / "token").write_text(TOKEN)
    monkeypatch.setattr("kubernetes.config.incluster_config.SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr("kubernetes.config.incluster_config.SERVICE_CERT_FILENAME", server["certificate-authority"])
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", server["server"].rpartition(":")[2])
    assert Kubernetes(KubernetesSettings(in_cluster=True)).node(node).ready


def test_an_outage_is_not_an_empty_node(kube, cluster, node):
    kube.stop_api_server()
    try:
        for read in (cluster.node, cluster.pods_on, cluster.attached_volumes):
            with pytest.raises(Unavailable, match="cannot be reached"):
                read(node)
    finally:
        kube.start_api_server()
    assert cluster.node(node).ready
