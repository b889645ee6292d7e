import contextlib
import http.server
import threading

import pytest

from deployment_strategies.errors import BackendError, Refused, Unavailable
from shipyard_backends.etcd import EtcdCluster
from shipyard_backends.settings import EtcdSettings
from tests.peers.etcd import etcd_cluster
from tests.peers.tls import self_signed
from tests.support import free_port, wait_until

HOSTS = {"cp1": "127.0.0.1", "cp2": "127.0.0.11", "cp3": "127.0.0.12"}


@pytest.fixture
def three(tmp_path):
    with etcd_cluster(tmp_path, HOSTS) as etcd:
        yield etcd


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    with etcd_cluster(tmp_path_factory.mktemp("etcd"), {"only": "127.0.0.1"}) as etcd:
        yield etcd


def backend(etcd, **changes):
    return EtcdCluster(etcd.settings.model_copy(update=changes))


def by_name(cluster):
    return {member.name: member for member in cluster.members()}


def remove(cluster, member, through):
    def accepted():
        with contextlib.suppress(Unavailable):
            cluster.remove(member, through)
            return True

    wait_until(accepted, "the removal", interval=0.3)


def test_the_leader_hands_over_leaves_and_comes_back_as_a_learner(three):
    three.make_leader("cp1")
    cluster = backend(three, endpoints=[three.client_urls["cp2"]])
    members = by_name(cluster)
    assert cluster.check() == "etcd 3.4.16, 3 of 3 members healthy"
    assert {name: (member.peer_hosts, member.leader) for name, member in members.items()} == {
        name: ((host,), name == "cp1") for name, host in HOSTS.items()
    }

    cluster.move_leader(members["cp1"], members["cp2"])
    assert three.leader() == "cp2"
    with pytest.raises(Unavailable, match="not leader"):
        cluster.move_leader(members["cp1"], members["cp3"])

    remove(cluster, members["cp1"], through=members["cp3"])
    wait_until(lambda: list(by_name(backend(three))) == ["cp2", "cp3"], "the list, with a removed endpoint configured")
    backend(three).remove(members["cp1"], through=members["cp2"])  # already gone, which is no error

    three.rejoin("cp1", learner=True)
    rejoined = by_name(backend(three))["cp1"]
    assert rejoined.learner
    assert rejoined.id != members["cp1"].id


def test_a_nameless_or_dead_member_can_go_but_not_a_live_one_beside_it(three):
    cluster = backend(three)
    three.make_leader("cp1")
    nameless_id = three.add_nameless()
    members = by_name(cluster)
    assert (members[""].id, members[""].healthy, members[""].peer_hosts) == (nameless_id, False, ("127.0.0.99",))
    remove(cluster, members[""], through=members["cp1"])

    three.kill("cp3")
    assert [member.healthy for member in cluster.members()] == [True, True, False]
    with pytest.raises(Unavailable, match="does not answer"):
        cluster.remove(members["cp2"], through=members["cp3"])
    with pytest.raises(Unavailable, match="unhealthy cluster"):
        cluster.remove(members["cp2"], through=members["cp1"])
    remove(cluster, members["cp3"], through=members["cp1"])
    assert three.names() == ["cp1", "cp2"]

    three.kill("cp2")
    wait_until(lambda: not by_name(cluster)["cp1"].leader, "the leader to step down")
    assert {name: member.healthy for name, member in by_name(cluster).items()} == {"cp1": False, "cp2": False}
    with pytest.raises(Unavailable):
        backend(three, timeout_s=1.5).remove(members["cp2"], through=members["cp1"])


def test_the_only_member_is_not_removed(single):
    cluster = backend(single)
    [only] = cluster.members()
    with pytest.raises(Refused, match="only through another member"):
        cluster.remove(only, through=only)


def test_endpoints_of_two_clusters_are_refused(single, tmp_path):
    with etcd_cluster(tmp_path, {"stranger": "127.0.0.1"}) as other:
        # Restart it with the first cluster's certificate, so that one client is trusted by both.
        other.kill("stranger")
        other.settings = single.settings
        other.start("stranger")
        other.wait_healthy("stranger")
        with pytest.raises(Refused, match="different clusters"):
            backend(single, endpoints=[single.client_urls["only"], other.client_urls["stranger"]]).members()


def test_wrong_certificates_are_named(single, tmp_path):
    with pytest.raises(BackendError, match="cannot be reached"):
        backend(single, cert_file=None, key_file=None).check()
    with pytest.raises(Refused, match="CERTIFICATE_VERIFY_FAILED"):
        backend(single, ca_file=self_signed(tmp_path)[0]).check()
    with pytest.raises(Refused, match=r"absent\.crt"):
        backend(single, cert_file=tmp_path / "absent.crt").check()


def test_a_cluster_that_is_down_is_not_an_empty_one():
    with pytest.raises(Unavailable, match="Connection refused"):
        EtcdCluster(EtcdSettings(name="e", endpoints=[f"http://127.0.0.1:{free_port()}"])).members()


def test_a_server_without_the_gateway_is_refused():
    class NoGateway(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), NoGateway) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(Refused, match="enable-grpc-gateway"):
            EtcdCluster(EtcdSettings(name="e", endpoints=[f"http://127.0.0.1:{server.server_port}"])).members()
