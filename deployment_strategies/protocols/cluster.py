"""The site's Kubernetes cluster."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol


@dataclass(frozen=True, slots=True)
class ClusterNode:
    name: str
    uid: str
    ready: bool
    unreachable: bool = False  # Ready is Unknown, or was never reported: no kubelet answers
    cordoned: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    addresses: tuple[str, ...] = ()

    @property
    def in_service(self) -> bool:
        return self.ready and not self.cordoned


class Owner(StrEnum):
    NONE = "none"  # no controller, or a DaemonSet that is gone: nothing would bring the pod back
    DAEMON_SET = "daemon_set"
    MIRROR = "mirror"
    CONTROLLER = "controller"


@dataclass(frozen=True)
class Budget:
    name: str
    disruptions_allowed: int


@dataclass(frozen=True)
class Pod:
    namespace: str
    name: str
    uid: str
    owner: Owner = Owner.CONTROLLER
    labels: Mapping[str, str] = field(default_factory=dict)
    finished: bool = False  # Succeeded or Failed
    terminating: bool = False
    overdue: bool = False  # more than a second past its deletionTimestamp
    grace_s: int = 30  # its own terminationGracePeriodSeconds
    budgets: tuple[Budget, ...] = ()  # those that the API server would consult to evict it
    claims: tuple[str, ...] = ()  # its PersistentVolumeClaims, as namespace/name

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class Volume:
    name: str
    claim: str | None = None  # namespace/name


class Cluster(Protocol):
    """A cluster that cannot be reached raises Unavailable; it never reads as empty."""

    def check(self) -> str:
        """Prove the address and credentials, changing nothing. Returns a few words on what answered."""

    def nodes(self) -> Mapping[str, ClusterNode]: ...

    def in_service(self) -> Set[str]:
        """The names of the Nodes that are in service."""

    def node(self, name: str) -> ClusterNode | None: ...

    def set_labels(self, name: str, changes: Mapping[str, str | None]) -> None:
        """Set the given labels and remove those given as None. Others stay."""

    def set_cordon(self, name: str, cordoned: bool) -> None: ...

    def pods_on(self, name: str) -> Sequence[Pod]: ...

    def evict(self, pod: Pod, grace_s: int) -> str | None:
        """Ask for the eviction of that very pod, by UID. Returns the refusal; None if it is accepted or gone."""

    def attached_volumes(self, name: str) -> Sequence[Volume]: ...

    def delete_node(self, name: str, uid: str) -> None:
        """Delete that very Node. One that is gone, or has another UID, is left alone and is no error."""

    def publish_status(self, release: str) -> None:
        """Write the `release` key of the deployment-status ConfigMap."""
