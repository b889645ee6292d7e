"""A real etcd cluster on loopback, with mutual TLS for clients.

with etcd_cluster(tmp_path, {"cp1": "127.0.0.1", "cp2": "127.0.0.11", "cp3": "127.0.0.12"}) as etcd:
    backend = EtcdCluster(etcd.settings)
"""

import contextlib
import ipaddress
import shutil

import requests

from shipyard_backends.settings import EtcdSettings
from tests.peers.tls import self_signed
from tests.support import free_port, peer_program, running, wait_until


@contextlib.contextmanager
def etcd_cluster(folder, hosts, name="kubernetes-etcd", anchor_label=None):
    """`hosts` maps each member's name to its address. For 5 s after a start or a join, etcd refuses changes."""
    assert all(ipaddress.ip_address(host).is_loopback for host in hosts.values())
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        etcd = EtcdPeer(folder, hosts, name, anchor_label, stack)
        for member in hosts:
            etcd.start(member)
        etcd.wait_healthy(*hosts)
        yield etcd


class EtcdPeer:
    def __init__(self, folder, hosts, name, anchor_label, stack):
        self._folder, self._stack, self._processes = folder, stack, {}
        certificate, key = self_signed(folder, sorted({"127.0.0.1", *hosts.values()}))
        ports = set()
        while len(ports) < 2 * len(hosts):
            ports.add(free_port())
        self.client_urls = {member: f"https://{host}:{ports.pop()}" for member, host in hosts.items()}
        self.peer_urls = {member: f"http://{host}:{ports.pop()}" for member, host in hosts.items()}
        self.settings = EtcdSettings(
            name=name,
            endpoints=list(self.client_urls.values()),
            ca_file=certificate,
            cert_file=certificate,
            key_file=key,
            anchor_label=anchor_label,
            timeout_s=5,
        )

    def start(self, member, joining=None):
        """Start a member, or start a killed one again on its data."""
        client, peer, settings = self.client_urls[member], self.peer_urls[member], self.settings
        options = {
            "name": member,
            "data-dir": self._folder / member,
            "listen-client-urls": client,
            "advertise-client-urls": client,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": ",".join(f"{name}={url}" for name, url in (joining or self.peer_urls).items()),
            "initial-cluster-state": "existing" if joining else "new",
            "cert-file": settings.cert_file,
            "key-file": settings.key_file,
            "trusted-ca-file": settings.ca_file,
            "client-cert-auth": "true",
        }
        command = [peer_program("kube", "etcd"), *(f"--{option}={value}" for option, value in options.items())]
        self._processes[member] = self._stack.enter_context(running(command, self._folder / f"{member}.log"))

    def kill(self, member):
        self._processes[member].kill()
        self._processes[member].wait()

    def wait_healthy(self, *members):
        for member in members:
            wait_until(lambda member=member: self._send(member, "GET", "/health").ok, f"etcd member {member}")

    def names(self):
        """The membership as the leader lists it. A member that has not started is an empty name."""
        listing = self._send(self.leader(), "POST", "/v3/cluster/member/list").json()
        return sorted(entry.get("name", "") for entry in listing["members"])

    def leader(self):
        def find():
            for member in self.client_urls:
                with contextlib.suppress(OSError):
                    status = self._status(member)
                    if "leader" in status and status["leader"] == status["header"]["member_id"]:
                        return member
            return None

        return wait_until(find, "an etcd leader")

    def make_leader(self, member):
        self._change("/v3/maintenance/transfer-leadership", targetID=self._status(member)["header"]["member_id"])
        wait_until(lambda: self.leader() == member, f"{member} to lead")

    def add_nameless(self, host="127.0.0.99", learner=False):
        """Announce a member that never starts, as a failed join does. Returns its id."""
        assert ipaddress.ip_address(host).is_loopback
        added = self._change("/v3/cluster/member/add", peerURLs=[f"http://{host}:{free_port()}"], isLearner=learner)
        return added["member"]["ID"]

    def rejoin(self, member, learner=False):
        """Bring a removed member back with no data and a new id, as its reinstalled host would."""
        self.kill(member)
        shutil.rmtree(self._folder / member)
        added = self._change("/v3/cluster/member/add", peerURLs=[self.peer_urls[member]], isLearner=learner)
        names = {url: name for name, url in self.peer_urls.items()}
        peers = [(entry["ID"], entry["peerURLs"][0]) for entry in added["members"]]
        self.start(member, joining={names.get(url, member_id): url for member_id, url in peers})
        wait_until(lambda: member in self.names() and self._status(member).get("leader"), f"{member} to join")
        self.wait_healthy(member)

    def _status(self, member):
        return self._send(member, "POST", "/v3/maintenance/status").json()

    def _change(self, path, **body):
        # A response is true once it is no error.
        return wait_until(lambda: self._send(self.leader(), "POST", path, body), path, interval=0.3).json()

    def _send(self, member, method, path, body=None):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(
                method,
                self.client_urls[member] + path,
                json=body or {},
                cert=(str(self.settings.cert_file), str(self.settings.key_file)),
                verify=str(self.settings.ca_file),
                timeout=5,
            )
