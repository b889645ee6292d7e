"""What one rollout is to do: the site's strategy, cut to fit an action."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from deployment_strategies.configuration import Configuration
from deployment_strategies.groups import ALL_NODES, Group
from deployment_strategies.nodes import Node
from deployment_strategies.policy import Approval, Gate, GroupPolicy, Policy, Sleep, Stack, WaitCondition

TARGETS = "targets"
AFTER_SOFTWARE = "after_software"
GATE_KINDS = {Sleep: "sleep", WaitCondition: "wait_condition", Approval: "approval", Stack: "stack"}


class Purpose(StrEnum):
    DEPLOY = "deploy"  # install what is not installed yet
    REINSTALL = "reinstall"
    ROLLBACK = "rollback"


class Override(StrEnum):
    """Each lifts one guard of a teardown. There is none for quorum."""

    UNMANAGED_PODS = "unmanaged_pods"  # evict pods that no controller will bring back
    BUDGET_CHECK = "budget_check"  # start although a budget allows no eviction now; the drain still honours it
    ATTACHED_VOLUMES = "attached_volumes"  # do not wait for volumes to detach
    ETCD_REJOIN = "etcd_rejoin"  # the node is not to be an etcd member again


@dataclass(frozen=True)
class PlacedGate:
    gate: Gate
    group: str  # empty for after_software
    side: str
    ordinal: int  # among the gates of its own kind, so that it keeps its key when others come and go

    @property
    def key(self) -> str:
        return f"{self.group}/{self.side}/{GATE_KINDS[type(self.gate)]}/{self.ordinal}"


@dataclass(frozen=True)
class Scope:
    configuration: Configuration
    groups: tuple[Group, ...]
    members: Mapping[str, tuple[str, ...]]
    nodes: Mapping[str, Node]
    policy: Policy = field(default_factory=Policy)
    purpose: Purpose = Purpose.DEPLOY
    # Those of the revisions last applied, whose triggers decide whether a sleep applies.
    earlier_policies: tuple[Policy, ...] = ()
    all_or_nothing: bool = False  # no node is wiped once a guard has failed for any
    overrides: frozenset[Override] = frozenset()
    disguises: Mapping[str, str] = field(default_factory=dict, repr=False)  # for node traits that are secret
    # In a rolling reinstall, all the members of all the strategy's groups, whether or not they were chosen.
    kept_available: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def gates(self, group: str, position: str) -> list[PlacedGate]:
        """The gates `before` or `after` a group."""
        policy = self.policy.for_group(group)
        before, after = _place(group, "before", policy.before), _place(group, "after", policy.after)
        if self.purpose is Purpose.REINSTALL:
            # Here a sleep is its delete_duration, which passes before any node is destroyed.
            before += [placed for placed in after if isinstance(placed.gate, Sleep)]
            after = [placed for placed in after if not isinstance(placed.gate, Sleep)]
        return before if position == "before" else after

    def max_unavailable(self, group: str) -> int:
        return self.policy.for_group(group).max_unavailable.of(len(self.kept_available[group]))

    def software_gates(self) -> list[PlacedGate]:
        return _place("", AFTER_SOFTWARE, self.policy.after_software)

    def sleep_s(self, placed: PlacedGate, gate: Sleep, first_time: bool) -> int:
        if self.purpose is Purpose.REINSTALL:
            return gate.delete_duration
        if first_time and self.purpose is Purpose.DEPLOY:
            return gate.create_duration
        if all(_triggers(policy, placed) == gate.triggers for policy in self.earlier_policies):
            return 0
        return gate.update_rollback_duration if self.purpose is Purpose.ROLLBACK else gate.update_duration

    def ancestors(self, name: str) -> set[str]:
        depends_on = {group.name: group.depends_on for group in self.groups}
        found: set[str] = set()
        unvisited = list(depends_on[name])
        while unvisited:
            if (other := unvisited.pop()) not in found:
                found.add(other)
                unvisited += depends_on[other]
        return found

    @property
    def targets(self) -> list[str]:
        return sorted(set().union(*self.members.values()))

    def reinstalling_servers(self, targets: Collection[str]) -> "Scope":
        """All the targets go down together. Of their groups' gates, only the sleeps apply."""
        holders = [name for name, members in self.members.items() if not set(targets).isdisjoint(members)]
        policies = [self.policy.for_group(name) for name in holders]
        sleeps = _sleeps(tuple(gate for policy in policies for gate in policy.before + policy.after))
        return replace(
            self,
            groups=(replace(ALL_NODES, name=TARGETS),),
            members={TARGETS: tuple(sorted(set(targets)))},
            policy=replace(self.policy, groups={TARGETS: GroupPolicy(before=sleeps)}),
            purpose=Purpose.REINSTALL,
            all_or_nothing=True,
        )

    def reinstalling_groups(self, chosen: Collection[str] | None, excluded: Collection[str]) -> "Scope":
        """Chosen groups keep their order, even where it runs through groups that were not chosen."""
        groups = self.groups
        if chosen is not None:
            groups = tuple(
                replace(group, depends_on=tuple(sorted(self.ancestors(group.name).intersection(chosen))))
                for group in groups
                if group.name in chosen
            )
        spared = set(excluded)
        members = {group.name: tuple(n for n in self.members[group.name] if n not in spared) for group in groups}
        return replace(self, groups=groups, members=members, purpose=Purpose.REINSTALL, kept_available=self.members)

    def rolling_back(self) -> "Scope":
        """No node is touched: only the groups' sleeps pass, in the strategy's order."""
        policies = {
            name: GroupPolicy(before=_sleeps(policy.before), after=_sleeps(policy.after))
            for name, policy in self.policy.groups.items()
        }
        return replace(
            self,
            groups=tuple(Group(group.name, group.critical, group.depends_on) for group in self.groups),
            members={group.name: () for group in self.groups},
            policy=replace(self.policy, groups=policies),
            purpose=Purpose.ROLLBACK,
        )


def _sleeps(gates: tuple[Gate, ...]) -> tuple[Gate, ...]:
    return tuple(gate for gate in gates if isinstance(gate, Sleep))


def _place(group: str, side: str, gates: tuple[Gate, ...]) -> list[PlacedGate]:
    return [
        PlacedGate(gate, group, side, sum(type(earlier) is type(gate) for earlier in gates[:index]))
        for index, gate in enumerate(gates)
    ]


def _triggers(policy: Policy, placed: PlacedGate) -> Mapping[str, object]:
    """Those of the same sleep in another revision's policy."""
    gates = getattr(policy.for_group(placed.group) if placed.group else policy, placed.side)
    sleeps = [gate for gate in gates if isinstance(gate, Sleep)]
    return sleeps[placed.ordinal].triggers if placed.ordinal < len(sleeps) else {}
