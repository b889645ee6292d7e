"""Where every node and group stands, with the counts that decisions need kept up to date."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from deployment_strategies.groups import Group
from deployment_strategies.ledger import Ledger
from deployment_strategies.progress import PHASES, GroupProgress, NodeProgress, Stage, Wipe, Withdrawal
from deployment_strategies.scope import Scope

# Dicts with no values: sets that keep their order.
Names = dict[str, None]


class Tally:
    """One group, and its nodes by stage."""

    def __init__(self, group: Group, scope: Scope, progress: GroupProgress) -> None:
        self.group, self.name, self.progress = group, group.name, progress
        self.policy = scope.policy.for_group(group.name)
        self.members = scope.members[group.name]
        self.size = len(self.members)
        self.tolerance = group.criteria.tolerance(self.size)
        self.at: defaultdict[Stage, Names] = defaultdict(dict)

    def count(self, *stages: Stage) -> int:
        return sum(map(len, map(self.at.__getitem__, stages)))


@dataclass(eq=False)
class Allowance:
    """How many of a group may be down in a rolling reinstall. It covers the members that are not targets too."""

    group: str
    members: frozenset[str]
    limit: int
    taken: set[str] = field(default_factory=set)  # under way in this rollout, or failed

    @property
    def has_room(self) -> bool:
        return len(self.taken) < self.limit


class Board:
    def __init__(self, scope: Scope, ledger: Ledger) -> None:
        self.scope, self.ledger = scope, ledger
        stored_groups = ledger.journal.load(GroupProgress)
        self.tallies = {
            group.name: Tally(group, scope, stored_groups.get(group.name) or GroupProgress(group.name))
            for group in scope.groups
        }
        self.groups_of: defaultdict[str, list[Tally]] = defaultdict(list)
        for tally in self.tallies.values():
            for name in tally.members:
                self.groups_of[name].append(tally)
        self.allowances = {
            name: Allowance(name, frozenset(members), scope.max_unavailable(name))
            for name, members in scope.kept_available.items()
        }
        self.allowances_of: defaultdict[str, list[Allowance]] = defaultdict(list)
        for allowance in self.allowances.values():
            for name in allowance.members:
                self.allowances_of[name].append(allowance)
        stored_nodes = ledger.journal.load(NodeProgress)
        self.nodes = {name: stored_nodes.get(name) or NodeProgress(name) for name in scope.targets}
        self.withdrawals, self.wipes = ledger.journal.load(Withdrawal), ledger.journal.load(Wipe)
        self.at: defaultdict[Stage, Names] = defaultdict(dict)
        self.stirred: Names = {}  # groups whose counts have changed since they were last judged
        for node in self.nodes.values():
            self._enter(node)

    def _enter(self, node: NodeProgress) -> None:
        self.at[node.stage][node.name] = None
        for tally in self.groups_of[node.name]:
            tally.at[node.stage][node.name] = None
            self.stirred[tally.name] = None
        for allowance in self.allowances_of.get(node.name, ()):
            if node.stage in (Stage.NOT_STARTED, Stage.DEPLOYED):
                allowance.taken.discard(node.name)
            else:
                allowance.taken.add(node.name)

    def place(self, node: NodeProgress, stage: Stage) -> None:
        """Put a node in a stage with no word in the story and no time recorded: it was found so."""
        del self.at[node.stage][node.name]
        for tally in self.groups_of[node.name]:
            del tally.at[node.stage][node.name]
        node.stage, node.deadline, node.waiting_for = stage, None, []
        self._enter(node)
        self.ledger.keep(node)
        if stage is Stage.DEPLOYED:
            self.forget_withdrawal(node.name, only_wiped=True)

    def move(self, node: NodeProgress, stage: Stage, now: float) -> None:
        self.place(node, stage)
        node.entered[stage] = now
        if stage is Stage.FAILED:
            self.ledger.tell(f"{node.name} FAILED in {node.phase}: {node.reason}")
        else:
            self.ledger.tell_of(node.name, stage)

    def fail(self, node: NodeProgress, reason: str, now: float) -> None:
        node.phase, node.reason = PHASES[node.stage], reason
        self.move(node, Stage.FAILED, now)

    def wait(self, node: NodeProgress, causes: Iterable[str], now: float) -> None:
        if (waiting_for := sorted(causes)) != node.waiting_for:
            node.waiting_for, node.waiting_since = waiting_for, now
            self.ledger.keep(node)
            if waiting_for:
                self.ledger.tell_of(node.name, f"Waiting for {'; '.join(waiting_for)}")

    def note_wipe(self, name: str, action: str) -> None:
        self.withdrawals[name].wiped, self.wipes[name] = True, Wipe(name, action)
        self.ledger.keep(self.withdrawals[name])
        self.ledger.keep(self.wipes[name])

    def forget_withdrawal(self, name: str, only_wiped: bool = False) -> None:
        withdrawal = self.withdrawals.get(name)
        if withdrawal and (withdrawal.wiped or not only_wiped):
            self.ledger.drop(self.withdrawals.pop(name))
