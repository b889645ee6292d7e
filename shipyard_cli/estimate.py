"""How long a rollout's nodes will still take."""

from collections.abc import Iterable
from graphlib import TopologicalSorter

from deployment_strategies.progress import Stage
from shipyard_backends.simulator.scenario import Durations
from shipyard_cli.replies import Json
from shipyard_cli.rollout_text import ENDED

_ASSUMED: dict[str, float] = Durations().model_dump()
_BEGINS = {
    "drain": Stage.DRAINING,
    "destroy": Stage.DESTROYING,
    "prepare": Stage.PREPARING,
    "deploy": Stage.DEPLOYING,
    "join": Stage.JOINING,
}
_ORDER: dict[str, int] = {stage: position for position, stage in enumerate(Stage)}


def _phases(rollout: Json) -> list[str]:
    unused = {"drain", "destroy"} if rollout["purpose"] != "reinstall" else set()
    unused |= set() if rollout["kubernetes"] else {"drain", "join"}
    return [phase for phase in _BEGINS if phase not in unused] if rollout["purpose"] != "rollback" else []


def is_assumed(rollout: Json, durations: Json) -> bool:
    return any(phase not in durations["defaults"] for phase in _phases(rollout))


def seconds_left(rollout: Json, durations: Json) -> float:
    """Along the longest chain of groups that have not ended. Of the gates, only sleeps under way can be known."""
    now, groups, phases = rollout["elapsed_s"], rollout["groups"], _phases(rollout)
    usual = _ASSUMED | durations["defaults"]
    sleeps = {
        gate["group"]: max(0, gate["deadline_s"] - now)
        for gate in rollout["gates"]
        if gate["kind"] == "sleep" and gate["deadline_s"] is not None
    }
    group_ends: dict[str, float] = {}
    node_ends: dict[str, float] = {}
    for name in TopologicalSorter({name: group["depends_on"] for name, group in groups.items()}).static_order():
        if name not in groups or groups[name]["stage"] in ENDED:
            continue
        group = groups[name]
        start = max((group_ends.get(each, 0) for each in group["depends_on"]), default=0) + sleeps.get(name, 0)
        # A node in several groups is deployed once, and the later groups only wait for it.
        work = {
            node: _node_left(rollout["nodes"][node], phases, usual | durations["nodes"].get(node, {}), now)
            for node in group["nodes"]
            if node not in node_ends and rollout["nodes"][node]["stage"] not in ENDED
        }
        node_ends |= dict.fromkeys(work, start + _group_left(group, work, rollout))
        group_ends[name] = max([start, *(node_ends.get(node, 0) for node in group["nodes"])])
    return max(group_ends.values(), default=0)


def _node_left(node: Json, phases: Iterable[str], seconds: dict[str, float], now: float) -> float:
    left = 0.0
    for phase in phases:
        if node["stage"] == _BEGINS[phase]:
            left += max(0, seconds[phase] - (now - node["entered_s"].get(node["stage"], now)))
        elif _ORDER[node["stage"]] < _ORDER[_BEGINS[phase]]:
            left += seconds[phase]
    return left


def _group_left(group: Json, work: dict[str, float], rollout: Json) -> float:
    """The rollout does not state its limits, so a group is taken to stay as wide as it is seen to run."""
    canaries = [work[name] for name in group["canaries"] if name in work]
    rest = {name: left for name, left in work.items() if name not in group["canaries"]}
    begun = sum(rollout["nodes"][name]["stage"] != Stage.NOT_STARTED for name in rest)
    width = begun or (1 if rollout["purpose"] == "reinstall" else len(rest))
    return max(canaries, default=0) + (max(*rest.values(), sum(rest.values()) / width) if rest else 0)
