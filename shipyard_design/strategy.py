"""Reads `shipyard/DeploymentStrategy/v1` and checks its groups against the inventory."""

from collections.abc import Mapping
from dataclasses import fields

from deployment_strategies.groups import Criteria, Group, NodeIndex, Selector
from deployment_strategies.nodes import Node
from deployment_strategies.wording import listing
from shipyard_design import limits
from shipyard_design.fields import Field
from shipyard_design.ordering import dependencies_first, spell_cycle
from shipyard_design.problems import DesignError, Level

STRATEGY = "shipyard/DeploymentStrategy/v1"
UNREACHABLE_MINIMUM = "UnreachableMinimum"
STRATEGY_PROBLEMS = frozenset(
    {"DeploymentStrategyNotFound", "InvalidDeploymentStrategy", "DuplicateGroupName", "UnknownDependency"}
    | {"GroupDependencyCycle", UNREACHABLE_MINIMUM}
)
_MAX_WARNINGS = 25

# Each group with the place where it is written.
Groups = list[tuple[Group, Field]]


def read_groups(data: Field) -> Groups:
    data.mapping(("groups",), required=("groups",))
    groups = [(group, entry) for entry in data["groups"].items() if (group := _read_group(entry))]
    entries: dict[str, Field] = {}
    for group, entry in groups:
        if (first := entries.setdefault(group.name, entry)) is not entry:
            line = first.document.line_of(*first.path)
            entry["name"].report(
                f"is a duplicate: the group on line {line} is {group.name!r} too", "DuplicateGroupName"
            )
    for group, entry in groups:
        for item in entry["depends_on"].items():
            if isinstance(item.value, str) and item.value not in entries:
                near = item.hint(item.value, entries)
                item.report(f"makes {group.name!r} depend on unknown group {item.value!r}{near}", "UnknownDependency")
    needs: dict[str, list[str]] = {name: [] for name in entries}
    for group, _ in groups:
        needs[group.name] += group.depends_on
    for cycle in dependencies_first(needs)[1]:
        entries[cycle[0]]["depends_on"].report(
            f"forms a dependency cycle: {spell_cycle(cycle)}", "GroupDependencyCycle"
        )
    return groups


def _read_group(entry: Field) -> Group | None:
    entry.mapping(("name", "critical", "depends_on", "selectors", "success_criteria"), required=("name",))
    name = entry["name"].name()
    group = Group(
        name=name or "",
        critical=entry["critical"].flag(),
        depends_on=tuple(dict.fromkeys(entry["depends_on"].texts())),
        selectors=tuple(map(_read_selector, entry["selectors"].items())),
        criteria=_read_criteria(entry["success_criteria"].nullable()),
    )
    return group if name else None


def _read_selector(selector: Field) -> Selector:
    selector.mapping([criterion.name for criterion in fields(Selector)])
    return Selector(
        node_names=selector["node_names"].texts(),
        node_labels=tuple(label for item in selector["node_labels"].items() for label in _read_labels(item)),
        node_tags=selector["node_tags"].texts(),
        rack_names=selector["rack_names"].texts(),
    )


def _read_labels(item: Field) -> list[tuple[str, str]]:
    if isinstance(item.value, dict) and item.value:
        return [(key, item[key].text() or "") for key in item.value]
    key, colon, value = item.value.partition(":") if isinstance(item.value, str) else ("", "", "")
    if not (colon and key.strip()):
        item.report('must be "key: value" or a map of key to value')
    return [(key.strip(), value.strip())]


def _read_criteria(criteria: Field) -> Criteria:
    criteria.mapping([criterion.name for criterion in fields(Criteria)])
    return Criteria(
        percent_successful_nodes=criteria["percent_successful_nodes"].number(0, 100),
        minimum_successful_nodes=criteria["minimum_successful_nodes"].number(0),
        maximum_failed_nodes=criteria["maximum_failed_nodes"].number(0),
    )


def find_members(data: Field, groups: Groups, nodes: Mapping[str, Node]) -> dict[str, tuple[str, ...]]:
    """The nodes of each group. Reports what the strategy asks of nodes that the inventory does not give."""
    index = NodeIndex(nodes.values())
    _check_selectors(data, groups, nodes, index)
    members = {group.name: index.members(group) for group, _ in groups}
    if idle := sorted(nodes.keys() - set().union(*members.values())):
        message = f"leave {len(idle):,} of the nodes in no group, never to be deployed: {listing(idle)}"
        data["groups"].report(message, "NodesInNoGroup", Level.WARNING)
    for group, entry in groups:
        minimum, size = group.criteria.minimum_successful_nodes or 0, len(members[group.name])
        if minimum > size:
            message = f"is {minimum}, but group {group.name!r} has {size} node{'s' * (size != 1)}, so it cannot succeed"
            level = Level.ERROR if group.critical else Level.WARNING
            entry["success_criteria"]["minimum_successful_nodes"].report(message, UNREACHABLE_MINIMUM, level)
    return members


def _check_selectors(data: Field, groups: Groups, nodes: Mapping[str, Node], index: NodeIndex) -> None:
    start, selected = len(data.problems), 0
    for group, entry in groups:
        selected += 0 if group.selectors else len(nodes)
        for selector, field in zip(group.selectors, entry["selectors"].items(), strict=True):
            if selected > limits.MAX_SELECTED_NODES:
                break
            count = len(index.matching(selector))
            selected += count
            if unknown := [name for name in selector.node_names if name not in nodes]:
                message = f"of group {group.name!r} has names that are not nodes of the site: {listing(unknown)}"
                field["node_names"].report(message + field.hint(unknown[0], nodes), "UnknownNodeName", Level.WARNING)
            elif not count:
                field.report(f"of group {group.name!r} matches no node", "SelectorMatchesNothing", Level.WARNING)
    if (surplus := len(data.problems) - start - _MAX_WARNINGS) > 0:
        del data.problems[-surplus:]
        message = f"have {surplus:,} more selectors that match no node or name unknown ones"
        data["groups"].report(message, "SelectorMatchesNothing", Level.WARNING)
    if selected > limits.MAX_SELECTED_NODES:
        data["groups"].report(f"select more than {limits.MAX_SELECTED_NODES:,} nodes in all", "LimitExceeded")
        raise DesignError(data.problems)
