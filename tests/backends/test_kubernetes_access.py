import json
import subprocess
import sys

import pytest

from deployment_strategies.errors import Refused
from shipyard_backends.etcd import View, freshest
from shipyard_backends.kubernetes import Kubernetes
from shipyard_backends.settings import KubernetesSettings

CONTEXT = {"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}]}


def test_the_slow_client_library_waits_for_the_first_request():
    script = (
        "import sys; from shipyard_backends import kubernetes, settings;"
        "kubernetes.Kubernetes(settings.KubernetesSettings()); sys.exit('kubernetes' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0


@pytest.mark.parametrize("settings", [{}, {"kubeconfig": "config", "in_cluster": True}])
def test_one_way_in_must_be_chosen(settings):
    with pytest.raises(Refused, match="exactly one"):
        Kubernetes(KubernetesSettings(**settings)).check()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "does not exist"),
        ("token: [hunter2", "not a valid kubeconfig"),
        ("hunter2", "not a valid kubeconfig"),
        (json.dumps({**CONTEXT, "users": [{"name": "u", "token": "hunter2"}]}), "Expected key user"),
        (json.dumps({**CONTEXT, "clusters": [{"name": "c", "cluster": {}}]}), "names no server"),
    ],
)
def test_a_bad_kubeconfig_is_refused_without_quoting_it(tmp_path, content, words):
    if content:
        (tmp_path / "config").write_text(content)
    with pytest.raises(Refused, match=words) as refusal:
        Kubernetes(KubernetesSettings(kubeconfig=tmp_path / "config")).check()
    assert "hunter2" not in str(refusal.value).replace(str(tmp_path), "")


@pytest.mark.parametrize("name", ["", "..", "a/b", "a%2Fb"])
def test_a_name_cannot_address_anything_else(name):
    cluster = Kubernetes(KubernetesSettings())
    for call in (cluster.pods_on, lambda name: cluster.delete_node(name, "uid")):
        with pytest.raises(Refused, match="cannot be the name"):
            call(name)


def view(url, leader_id, applied_index, members=({"ID": "1"},)):
    return View(url, "1", "1", "3.4.16", leader_id, applied_index, True, members)


def test_the_etcd_list_comes_from_the_freshest_member_with_a_leader():
    cut_off, behind, current = view("cut-off", None, 99), view("behind", "1", 10), view("current", "1", 12)
    learner = view("learner", "1", 13, members=())
    assert freshest([cut_off, behind, current, learner]) is current
    assert freshest([view("older", None, 5), cut_off]) is cut_off
    assert freshest([learner]) is None
