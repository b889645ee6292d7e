"""The simulated Kubernetes and etcd clusters."""

from collections.abc import Iterator, Mapping, Sequence, Set

from deployment_strategies.errors import Unavailable
from deployment_strategies.protocols.cluster import Budget, ClusterNode, Owner, Pod, Volume
from deployment_strategies.protocols.etcd import Member
from deployment_strategies.protocols.provisioner import Operation
from deployment_strategies.teardown.checks import ANCHOR_LABELS, CONTROL_PLANE_LABELS
from deployment_strategies.teardown.quorum import quorum
from shipyard_backends.simulator.hardware import SITE, Installation, SimulatedSite, end_of

NAMESPACE = "simulated"


def labels_of(site: SimulatedSite, name: str, installation: Installation, now: float) -> dict[str, str]:
    installed = site.requests.of_job.get(installation.uid, {}).get(name)
    labels = dict(installed["labels"] if installed else site.nodes[name].labels)
    for request in installation.later:
        if request["op"] == "label":
            labels = {key: value for key, value in (labels | request["changes"]).items() if value is not None}
        elif request["op"] == Operation.RELABEL and end_of(request) <= now and not request["error"]:
            labels = dict(request["labels"])
    return labels


class _Nodes(Mapping[str, ClusterNode]):
    """A listing at one moment. Each Node is worked out when it is read, since most looks read few."""

    def __init__(self, site: SimulatedSite) -> None:
        site.requests.refresh()
        self._site, self._now = site, site.clock.now()

    def __getitem__(self, name: str) -> ClusterNode:
        installation = self._site.installation(name, self._now) if name in self._site.nodes else None
        if installation is None or installation.asked("delete_node"):
            raise KeyError(name)
        up = self._site.is_up(name, installation, self._now)
        cordons = [request["op"] for request in installation.later if request["op"] in ("cordon", "uncordon")]
        labels = labels_of(self._site, name, installation, self._now)
        return ClusterNode(name, installation.uid, up, not up, cordons[-1:] == ["cordon"], labels)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._site.nodes if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class SimulatedCluster:
    def __init__(self, site: SimulatedSite) -> None:
        self._site = site
        self._in_service: set[str] = set()
        self._unsure, self._requests_seen = set(site.nodes), 0

    def check(self) -> str:
        return "simulated Kubernetes"

    def nodes(self) -> Mapping[str, ClusterNode]:
        return _Nodes(self._site)

    def in_service(self) -> Set[str]:
        # A node stays in service until something is asked of it, so a plan need not work out every node each time.
        nodes, subjects = self.nodes(), self._site.requests.subjects
        self._unsure.update(subjects[self._requests_seen :])
        self._requests_seen = len(subjects)
        serving = {name for name in self._unsure if (node := nodes.get(name)) and node.in_service}
        self._unsure = self._unsure - serving
        self._in_service |= serving
        self._in_service -= self._unsure
        return self._in_service

    def node(self, name: str) -> ClusterNode | None:
        return self.nodes().get(name)

    def set_labels(self, name: str, changes: Mapping[str, str | None]) -> None:
        if self._site.scenario.script(name).hang != "labels":
            self._site.record("label", name, changes=dict(changes))

    def set_cordon(self, name: str, cordoned: bool) -> None:
        self._site.record("cordon" if cordoned else "uncordon", name)

    def pods_on(self, name: str) -> Sequence[Pod]:
        node, now = self.node(name), self._site.clock.now()
        installation = self._site.installation(name, now)
        if node is None or installation is None:
            return []
        gone_at: dict[str, float] = {}
        for request in installation.later:
            if request["op"] == "evict":
                gone_at[request["pod"]] = request["end"]
            elif request["op"] == "uncordon":
                gone_at = {}  # The scheduler fills the node again.
        pods = []
        for script in self._site.scenario.script(name).pods:
            pod_name = f"{script.name}-{name}"
            ended = gone_at.get(pod_name, now + 1) <= now
            if not ended or node.unreachable:
                pods.append(
                    Pod(
                        NAMESPACE,
                        pod_name,
                        uid=name,
                        owner=script.owner,
                        terminating=pod_name in gone_at,
                        overdue=ended,
                        grace_s=max(1, round(self._site.scenario.seconds(name, "drain"))),
                        budgets=tuple(Budget(key, self._site.scenario.budgets.get(key, 0)) for key in script.budgets),
                        claims=(f"{NAMESPACE}/{pod_name}",) if script.owner is Owner.DAEMON_SET else (),
                    )
                )
        return pods

    def evict(self, pod: Pod, grace_s: int) -> str | None:
        name = pod.uid
        if self._site.scenario.script(name).hang == "drain" or any(b.disruptions_allowed < 1 for b in pod.budgets):
            return "simulated refusal: the eviction would violate the pod's disruption budget"
        self._site.record("evict", name, pod=pod.name, grace=grace_s, end=self._site.clock.now() + grace_s)
        return None

    def attached_volumes(self, name: str) -> Sequence[Volume]:
        volumes = [Volume(f"pv-{pod.name}", claim) for pod in self.pods_on(name) for claim in pod.claims]
        return volumes + ([Volume(f"pv-stuck-{name}")] if self._site.scenario.script(name).hang == "volumes" else [])

    def delete_node(self, name: str, uid: str) -> None:
        if (node := self.node(name)) and node.uid == uid:
            self._site.record("delete_node", name)

    def publish_status(self, release: str) -> None:
        with self._site.site_requests.accepting() as accepted:
            accepted.append({"op": "publish_status", "node": SITE, "release": release})


class SimulatedEtcd:
    """A node is a member from when it joins until it is removed. A name outside the inventory always is one."""

    def __init__(self, site: SimulatedSite, name: str, hosts: Sequence[str]) -> None:
        self._site, self.name, self._hosts = site, name, hosts
        self.anchor_label = name if name in ANCHOR_LABELS else None

    def check(self) -> str:
        return "simulated etcd"

    def members(self) -> Sequence[Member]:
        self._site.requests.refresh()
        now = self._site.clock.now()
        health = {host: healthy for host in self._hosts if (healthy := self._health(host, now)) is not None}
        alive = [host for host, healthy in health.items() if healthy]
        if len(alive) < quorum(len(health)):
            alive = []
        leader = max(alive, key=self._elected_at, default=None)
        return [Member(host, host, (host,), healthy=host in alive, leader=host == leader) for host in health]

    def _health(self, host: str, now: float) -> bool | None:
        """None: not a member."""
        if host not in self._site.nodes:
            return True
        installation = self._site.installation(host, now)
        script = self._site.scenario.script(host)
        if installation is None or installation.joined_at > now:
            return None
        if script.hang == "rejoin" and self._site.was_reinstalled(host, installation):
            return None
        if any(request["cluster"] == self.name for request in installation.asked("remove_etcd")):
            return None
        anchor_ran = not script.dead and script.hang != "etcd"
        if anchor_ran and any(
            request["changes"].get(self.anchor_label, "") is None for request in installation.asked("label")
        ):
            return None
        return self._site.is_up(host, installation, now)

    def _elected_at(self, host: str) -> int:
        moves = (request for request in self._site.requests.of(host) if request["op"] == "lead_etcd")
        return max((request["term"] for request in moves if request["cluster"] == self.name), default=0)

    def move_leader(self, leader: Member, successor: Member) -> None:
        self._site.record("lead_etcd", successor.name, cluster=self.name, term=self._elected_at(leader.name) + 1)

    def remove(self, member: Member, through: Member) -> None:
        if self._site.scenario.script(member.name).hang == "etcd":
            raise Unavailable(f"simulated etcd {self.name}: unhealthy cluster")
        self._site.record("remove_etcd", member.name, cluster=self.name)


def etcd_clusters(site: SimulatedSite, genesis_host: str | None) -> list[SimulatedEtcd]:
    clusters = site.scenario.etcd
    if clusters is None:

        def holders(*keys: str) -> tuple[str, ...]:
            return tuple(name for name, node in site.nodes.items() if any(key in node.labels for key in keys))

        genesis = (genesis_host,) if genesis_host and genesis_host not in site.nodes else ()
        labelled = {key: hosts for key in ANCHOR_LABELS if (hosts := holders(key))}
        clusters = {
            name: genesis + hosts
            for name, hosts in (labelled or {"etcd": holders(*CONTROL_PLANE_LABELS)}).items()
            if hosts
        }
    return [SimulatedEtcd(site, name, hosts) for name, hosts in clusters.items()]
