"""Redeploys on a real kube-apiserver, a real three-member etcd and real Ironic, as the chart's service account."""

import contextlib
import itertools
import threading

import pytest

from shipyard_backends.etcd import EtcdCluster
from shipyard_backends.ironic import Ironic
from shipyard_backends.ironic.api import Api as IronicApi
from shipyard_backends.ironic.api import NotNow
from shipyard_backends.kubernetes import Kubernetes, api
from shipyard_runtime import actions
from tests.design.building import document
from tests.peers import real_site
from tests.peers.chart import service_account_settings
from tests.peers.etcd import etcd_cluster
from tests.peers.ironic import ironic
from tests.peers.kube import kube_cluster
from tests.runtime.engine_room import EngineRoom, failure, states
from tests.strategies.sites import Killed

# One address is a prefix of the others.
MEMBERS = {"cp1": "127.0.0.1", "cp2": "127.0.0.11", "cp3": "127.0.0.12"}
WORKERS = [f"w{number}" for number in range(1, 11)]
LABELS = {name: {"control-plane": "enabled"} for name in MEMBERS} | {name: {"role": "worker"} for name in WORKERS}


class LiveSite:
    def __init__(self, folder, kube, etcd, ironic):
        self.folder, self.kube, self.etcd, self.ironic = folder, kube, etcd, ironic
        self.account, self.cluster = service_account_settings(kube), Kubernetes(kube.settings)
        self._workers, self._rooms = iter(WORKERS), itertools.count()

    def boot(self, name):
        self.kube.dead_nodes.discard(name)
        self.kube.add_node(name)
        if name in MEMBERS and name not in self.etcd.names():
            self.etcd.rejoin(name)

    def room(self, etcd=None, max_unavailable=1, **timeouts):
        folder = self.folder / f"room{next(self._rooms)}"
        folder.mkdir()
        clusters = [self.etcd.settings] if etcd is None else etcd
        room = EngineRoom(
            folder, provisioner="ironic", ironic={"url": self.ironic.url}, kubernetes=self.account, etcd=clusters
        )
        nodes = [real_site.node(name, labels=labels, address=MEMBERS.get(name)) for name, labels in LABELS.items()]
        groups = {"default": {"max_unavailable": max_unavailable}}
        policy = document("shipyard/RolloutPolicy/v1", "policy", {"software": False, "groups": groups})
        room.commit(real_site.site_documents(self.ironic, [policy, *nodes], kubernetes_provisioner=timeouts))
        return room

    def worker(self):
        """One that no other test has used."""
        return next(self._workers)

    def wipes(self):
        return {name: count for name in LABELS if (count := self.ironic.times_started("destroy", name))}

    @contextlib.contextmanager
    def wiping(self, *names):
        """Exactly these are wiped, once each. Every other Node is as it was."""
        wipes, nodes = self.wipes(), dict(self.cluster.nodes())
        yield
        assert self.wipes() == wipes | {name: wipes.get(name, 0) + 1 for name in names}
        for name, after in self.cluster.nodes().items():
            if name in names:
                assert (after.ready, after.cordoned, after.labels) == (True, False, LABELS[name])
                assert name not in nodes or after.uid != nodes[name].uid
            else:
                assert (after.uid, after.cordoned, after.labels) == (
                    nodes[name].uid,
                    nodes[name].cordoned,
                    nodes[name].labels,
                )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teardown")
    with (
        kube_cluster(folder / "kube") as kube,
        etcd_cluster(folder / "etcd", MEMBERS, name="main") as etcd,
        ironic(folder / "ironic") as provisioner,
    ):
        site = LiveSite(folder, kube, etcd, provisioner)
        with real_site.machines(provisioner, site.boot):
            succeeds(site.room().run("deploy_site"))
            yield site


def succeeds(action):
    assert action.lifecycle == "Complete", failure(action)


def redeploy(room, targets, **parameters):
    return room.run("redeploy_server", target_nodes=targets, **parameters)


def test_a_budget_that_never_allows_eviction(site):
    name, room = site.worker(), site.room(drain_timeout=3)
    site.kube.add_pod("db", name, labels={"app": "db"})
    site.kube.add_budget("db-budget", {"app": "db"})
    with site.wiping():
        assert "budget db-budget allows no eviction of pod default/db" in failure(redeploy(room, name))
        action = redeploy(room, name, override="budget_check")
    assert states(action)["drain"] == "failed"
    assert all(word in failure(action) for word in ("drain_timeout (3 s)", "default/db", "db-budget", "back as it was"))


def test_a_pod_under_two_budgets_and_one_with_no_controller(site):
    name = site.worker()
    site.kube.add_pod("twice", name, labels={"app": "twice"})
    site.kube.add_pod("bare", name, owner=None)
    for budget in "first", "second":
        site.kube.add_budget(budget, {"app": "twice"}, allowed=1)
    with site.wiping():
        found = failure(redeploy(site.room(), name, dry_run=True))
    assert "several disruption budgets (first, second)" in found
    assert "default/bare has no controller" in found


def test_a_pod_recreated_elsewhere_is_left_alone_and_a_daemon_sets_volume_is_not_waited_for(site, monkeypatch):
    name, elsewhere, kube = site.worker(), site.worker(), site.kube
    kube.add_pod("web-0", name, claims=["data"])
    kube.attach_volume("pv-data", name, claim="data")
    kube.add_pod("agent", name, owner="DaemonSet", claims=["logs"])
    kube.attach_volume("pv-logs", name, claim="logs")
    kube.add_pod("static", name, owner="mirror")
    evict = Kubernetes.evict

    def move_first(cluster, pod, grace_s):
        kube.remove_pod("web-0")
        kube.add_pod("web-0", elsewhere)
        return evict(cluster, pod, grace_s)

    monkeypatch.setattr(Kubernetes, "evict", move_first)
    room = site.room(drain_timeout=2)
    with site.wiping():
        found = failure(redeploy(room, name))
    assert "pv-data" in found
    assert "pv-logs" not in found
    kube.detach_volume("pv-data")
    with site.wiping(name):
        succeeds(redeploy(room, name))
    assert not any(pod.terminating for node in (name, elsewhere) for pod in site.cluster.pods_on(node))
    assert [pod.name for pod in site.cluster.pods_on(elsewhere)] == ["web-0"]


def test_a_dead_kubelet_and_a_machine_that_never_joined(site):
    dead, absent = site.worker(), site.worker()
    site.kube.add_pod("stuck", dead, claims=["stuck"], terminationGracePeriodSeconds=600)
    site.kube.attach_volume("pv-stuck", dead, claim="stuck")
    site.kube.mark_dead(dead)
    site.kube.api.send("DELETE", api.NODES.path(absent)).result()
    with site.wiping(dead, absent):
        succeeds(redeploy(site.room(), [dead, absent]))


def test_an_unreachable_api_server_is_an_error_and_not_an_empty_node(site):
    name, room = site.worker(), site.room(drain_timeout=2, clear_labels_timeout=2)
    site.kube.add_pod("precious", name)
    with site.wiping():
        action = room.finish(room.create("redeploy_server", target_nodes=name), until="drain")
        started = threading.Event()

        def outage(cluster, node):
            if not started.is_set():
                started.set()
                site.kube.stop_api_server()
            return find(cluster, node)

        find = Kubernetes.node
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Kubernetes, "node", outage)
            action = room.finish(action)
        site.kube.start_api_server()
    assert states(action)["drain"] == "failed"
    assert "Kubernetes" in failure(action)


def test_a_stale_ready_node_does_not_count_as_joined(site, monkeypatch):
    name, room = site.worker(), site.room()
    stale, listing = site.cluster.node(name), Kubernetes.nodes
    action = room.finish(room.create("redeploy_server", target_nodes=name), until="reinstall")
    looks = []

    def lagging(cluster):
        looks.append(name)
        return {name: stale} if len(looks) <= 3 else listing(cluster)

    monkeypatch.setattr(Kubernetes, "nodes", lagging)
    succeeds(room.finish(action))
    assert len(looks) > 3


def test_a_failed_wipe_is_never_deployed_over(site, monkeypatch):
    name, room, look = site.worker(), site.room(), Ironic.look

    def failing_disk(provisioner, jobs):
        if site.ironic.times_started("destroy", name):
            site.ironic.wait_for(name, "available")
            site.ironic.force(name, provision_state="clean failed", last_error="the disk is not responding")
        return look(provisioner, jobs)

    with monkeypatch.context() as patch:
        patch.setattr(Ironic, "look", failing_disk)
        assert "the disk is not responding" in failure(redeploy(room, name))
    assert "did not succeed" in failure(room.run("deploy_site"))
    assert site.ironic.times_started("deploy", name) == 1
    assert site.cluster.node(name).cordoned


def test_a_wipe_that_ironic_had_not_begun_is_not_carried_out_by_a_later_action(site, monkeypatch):
    name, room = site.worker(), site.room()
    with site.wiping():
        action = room.create("redeploy_server", target_nodes=name)

        def busy(*_, **__):
            actions.control(room.runtime, action.id, "stop", "ops")
            raise NotNow("too many cleanings at once")

        with monkeypatch.context() as patch:
            patch.setattr(IronicApi, "provision", busy)
            assert states(room.finish(action))["destroy"] == "failed"
        site.cluster.set_cordon(name, False)
        succeeds(room.run("relabel_nodes", target_nodes=name))
        assert room.rollout(room.run("update_site"))["nodes"][name]["stage"] == "DEPLOYED"


def test_a_control_plane_node_is_refused_with_no_etcd_endpoint(site):
    with site.wiping():
        assert "no etcd endpoint is configured" in failure(redeploy(site.room(etcd=[]), "cp1"))


def test_two_members_of_three_are_refused(site):
    with site.wiping():
        assert "quorum needs 2" in failure(redeploy(site.room(), "cp1,cp2"))
    assert site.etcd.names() == list(MEMBERS)


def test_the_only_member_is_refused(site):
    with etcd_cluster(site.folder / "solo", {"cp1": "127.0.0.1"}, name="solo") as solo, site.wiping():
        assert "solo: no member would be left" in failure(
            redeploy(site.room(etcd=[site.etcd.settings, solo.settings]), "cp1")
        )


def test_the_leader_is_replaced_though_the_engine_is_killed_after_each_side_effect(site, monkeypatch):
    site.etcd.make_leader("cp1")
    site.kube.add_pod("dns", "cp1")
    effects = {
        Kubernetes: ["set_cordon", "evict", "set_labels", "delete_node"],
        EtcdCluster: ["move_leader", "remove"],
        Ironic: ["start"],
    }
    seen = []

    def killing(name, method):
        def call(backend, *arguments, **options):
            result = method(backend, *arguments, **options)
            if (name, arguments) not in seen:
                seen.append((name, arguments))
                raise Killed
            return result

        return call

    for backend, names in effects.items():
        for name in names:
            monkeypatch.setattr(backend, name, killing(name, getattr(backend, name)))
    room = site.room()
    others = {member.id for member in EtcdCluster(site.etcd.settings).members() if member.name != "cp1"}
    with site.wiping("cp1"):
        action = room.create("redeploy_server", target_nodes="cp1")
        for _ in range(20):
            with contextlib.suppress(Killed):
                action = room.finish(action)
                break
        succeeds(action)
    assert {name for name, _ in seen} == {name for names in effects.values() for name in names}
    assert others < {member.id for member in EtcdCluster(site.etcd.settings).members()}
    assert (site.etcd.names(), site.ironic.times_started("deploy", "cp1")) == (list(MEMBERS), 2)


def test_with_one_member_dead_a_live_one_is_refused_and_the_dead_one_is_replaced(site):
    site.etcd.kill("cp3")
    site.kube.mark_dead("cp3")
    site.etcd.wait_healthy("cp1", "cp2")
    room = site.room()
    with site.wiping():
        assert "(down: cp3)" in failure(redeploy(room, "cp2"))
    with site.wiping("cp3"):
        succeeds(redeploy(room, "cp3"))
    assert site.etcd.names() == list(MEMBERS)


def test_a_nameless_member_blocks_others_and_goes_with_its_own_machine(site):
    """It is added just after a join, so etcd at first refuses to remove anything with "unhealthy cluster"."""
    site.etcd.add_nameless(MEMBERS["cp2"])
    room = site.room()
    with site.wiping():
        assert "has not finished joining" in failure(redeploy(room, "cp1"))
    with site.wiping("cp2"):
        succeeds(redeploy(room, "cp2"))
    assert site.etcd.names() == list(MEMBERS)


def test_a_rolling_reinstall_takes_each_member_as_soon_as_the_last_is_back(site):
    """etcd answers "unhealthy cluster" for some seconds after each join."""
    with site.wiping("cp1", "cp3"):
        succeeds(site.room(max_unavailable=10).run("redeploy_site", exclude_nodes=[*WORKERS, "cp2"]))
    assert site.etcd.names() == list(MEMBERS)
