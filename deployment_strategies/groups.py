"""The groups of a deployment strategy: which nodes each holds, and when it has succeeded."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from deployment_strategies.nodes import Node


@dataclass(frozen=True)
class Selector:
    """Every criterion that is not empty must match, and any one value of a criterion does."""

    node_names: tuple[str, ...] = ()
    node_labels: tuple[tuple[str, str], ...] = ()
    node_tags: tuple[str, ...] = ()
    rack_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Criteria:
    percent_successful_nodes: int | None = None
    minimum_successful_nodes: int | None = None
    maximum_failed_nodes: int | None = None

    def needed(self, size: int) -> dict[str, int]:
        """How many of `size` nodes must succeed, by the name of each criterion given."""
        needs = {}
        if self.percent_successful_nodes is not None:
            needs["percent_successful_nodes"] = -(-self.percent_successful_nodes * size // 100)
        if self.minimum_successful_nodes is not None:
            needs["minimum_successful_nodes"] = self.minimum_successful_nodes
        if self.maximum_failed_nodes is not None:
            needs["maximum_failed_nodes"] = size - self.maximum_failed_nodes
        return needs

    def tolerance(self, size: int) -> int:
        """How many of `size` nodes may fail. Negative when the criteria cannot hold at all."""
        return size - max([0, *self.needed(size).values()])

    def unmet(self, size: int, successes: int) -> list[str]:
        return [f"{name} is {getattr(self, name)}" for name, need in self.needed(size).items() if successes < need]


@dataclass(frozen=True)
class Group:
    name: str
    critical: bool = False
    depends_on: tuple[str, ...] = ()
    selectors: tuple[Selector, ...] = ()
    criteria: Criteria = Criteria()


# What a site with no strategy gets.
ALL_NODES = Group("default", critical=True, criteria=Criteria(percent_successful_nodes=100))


class NodeIndex:
    """Answers selectors in time that grows with what they match, not with the size of the site."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._names: set[str] = set()
        self._holders: defaultdict[tuple[str, object], set[str]] = defaultdict(set)
        for node in nodes:
            self._names.add(node.name)
            self._holders["name", node.name].add(node.name)
            self._holders["rack", node.rack].add(node.name)
            for tag in node.tags:
                self._holders["tag", tag].add(node.name)
            for label in node.labels.items():
                self._holders["label", label].add(node.name)

    def matching(self, selector: Selector) -> set[str]:
        criteria: dict[str, tuple[object, ...]] = {
            "name": selector.node_names,
            "label": selector.node_labels,
            "tag": selector.node_tags,
            "rack": selector.rack_names,
        }
        options = [[self._holders[kind, value] for value in values] for kind, values in criteria.items() if values]
        if not options:
            return set(self._names)
        narrowest, *others = sorted(options, key=lambda holders: sum(map(len, holders)))
        matches: set[str] = set().union(*narrowest)
        for holders in others:
            matches = set().union(*(matches & names for names in holders))
        return matches

    def members(self, group: Group) -> tuple[str, ...]:
        return tuple(sorted(set().union(*map(self.matching, group.selectors or (Selector(),)))))
