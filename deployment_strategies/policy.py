"""`shipyard/RolloutPolicy/v1`: limits and gates that Airship's two documents have no place for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Sleep:
    create_duration: int = 0
    delete_duration: int = 0
    update_duration: int = 0
    update_rollback_duration: int = 0
    triggers: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class WaitCondition:
    name: str  # unique among the policy's wait conditions and approvals
    count: int = 1
    timeout: int = 1800


@dataclass(frozen=True)
class Approval:
    name: str  # unique among the policy's wait conditions and approvals
    timeout: int | None = None


@dataclass(frozen=True)
class Stack:
    """A `shipyard/Stack/v1` document, used as a gate."""

    name: str
    template: Mapping[str, Any] = field(default_factory=dict, repr=False)
    environment: Mapping[str, Any] = field(default_factory=dict, repr=False)
    files: Mapping[str, str] = field(default_factory=dict, repr=False)
    parameters: Mapping[str, Any] = field(default_factory=dict, repr=False)
    timeout: int = 3600
    delete_afterwards: bool = False


Gate = Sleep | WaitCondition | Approval | Stack


@dataclass(frozen=True)
class Share:
    """A count of nodes, or a percentage of a group."""

    amount: int
    percent: bool = False

    def of(self, size: int) -> int:
        # Rounded down, but never to nothing: the group could not move at all.
        return max(1, self.amount * size // 100) if self.percent else self.amount


@dataclass(frozen=True)
class GroupPolicy:
    max_parallel_nodes: int | None = None
    canary: int = 0
    max_unavailable: Share = Share(1)
    before: tuple[Gate, ...] = ()
    after: tuple[Gate, ...] = ()


@dataclass(frozen=True)
class Policy:
    max_parallel_groups: int | None = None
    max_parallel_nodes: int | None = None
    prepare_ahead: bool = False
    groups: Mapping[str, GroupPolicy] = field(default_factory=dict)
    after_software: tuple[Gate, ...] = ()
    kubernetes: bool = True  # False: the site has no cluster, so a node is done once it is installed
    software: bool = True  # False: the site has no charts to apply

    def for_group(self, name: str) -> GroupPolicy:
        return self.groups.get(name) or GroupPolicy()

    def gates(self) -> list[Gate]:
        return [*(gate for group in self.groups.values() for gate in group.before + group.after), *self.after_software]
