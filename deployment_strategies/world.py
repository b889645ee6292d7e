"""Everything outside that a rollout looks at or acts on."""

from collections.abc import Sequence
from dataclasses import dataclass

from deployment_strategies.progress import Clock
from deployment_strategies.protocols.cluster import Cluster
from deployment_strategies.protocols.etcd import Etcd
from deployment_strategies.protocols.inbox import Inbox
from deployment_strategies.protocols.orchestrator import Orchestrator
from deployment_strategies.protocols.provisioner import Provisioner


@dataclass(frozen=True)
class Surroundings:
    """All that gates need."""

    clock: Clock
    inbox: Inbox
    orchestrator: Orchestrator | None


@dataclass(frozen=True)
class World(Surroundings):
    provisioner: Provisioner
    cluster: Cluster | None  # None only where the site declares that it has no Kubernetes
    etcd: Sequence[Etcd]
