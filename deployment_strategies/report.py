"""A rollout as plain data, the same for a prediction and for a real action. Times count from the rollout's start."""

from collections.abc import Mapping
from typing import Any

from deployment_strategies.policy import Sleep, WaitCondition
from deployment_strategies.progress import (
    GateProgress,
    GateState,
    GroupProgress,
    NodeProgress,
    Records,
    RolloutProgress,
)
from deployment_strategies.scope import GATE_KINDS, PlacedGate, Scope

Report = dict[str, Any]


def outline(scope: Scope, software_gates: bool) -> Report:
    """The part that never changes. An action stores it, so that reading its progress renders no documents."""

    def shown(value: str) -> str:
        return scope.disguises.get(value, value)

    gates = [
        placed for group in scope.groups for side in ("before", "after") for placed in scope.gates(group.name, side)
    ]
    return {
        "purpose": scope.purpose,
        "kubernetes": scope.policy.kubernetes,
        "software": scope.policy.software,
        "groups": {
            group.name: {
                "nodes": list(scope.members[group.name]),
                "critical": group.critical,
                "depends_on": list(group.depends_on),
                "criteria": {name: value for name, value in vars(group.criteria).items() if value is not None},
                "can_absorb": group.criteria.tolerance(len(scope.members[group.name])),
            }
            for group in scope.groups
        },
        "nodes": {
            node.name: {
                "rack": node.rack and shown(node.rack),
                "tags": list(map(shown, node.tags)),
                "labels": {key: shown(value) for key, value in node.labels.items()},
            }
            for node in scope.nodes.values()
        },
        "gates": [_outline_gate(placed) for placed in gates + (scope.software_gates() if software_gates else [])],
    }


def _outline_gate(placed: PlacedGate) -> Report:
    gate = placed.gate
    return {
        "key": placed.key,
        "kind": GATE_KINDS[type(gate)],
        "name": None if isinstance(gate, Sleep) else gate.name,
        "group": placed.group or None,
        "position": placed.side,
        "count": gate.count if isinstance(gate, WaitCondition) else None,
    }


def fill_in(outlined: Report, journal: Records) -> Report:
    """`makespan_s` is None until every group has ended; `elapsed_s` runs to the last thing that happened."""
    rollout = next(iter(journal.load(RolloutProgress).values()), None)
    groups, nodes, gates = journal.load(GroupProgress), journal.load(NodeProgress), journal.load(GateProgress)
    zero = rollout.started_at if rollout else min((gate.started_at for gate in gates.values()), default=None)

    def since_start(moment: float | None) -> int | None:
        return None if moment is None or zero is None else round(moment - zero)

    def group_report(name: str) -> Report:
        group = groups.get(name) or GroupProgress(name)
        return {
            "stage": group.stage,
            "start_s": since_start(group.started_at),
            "end_s": since_start(group.ended_at),
            "reason": group.reason,
            "canaries": group.canaries,
        }

    def node_report(name: str) -> Report:
        node = nodes.get(name) or NodeProgress(name)
        return {
            "stage": node.stage,
            "phase": node.phase,
            "reason": node.reason,
            "entered_s": {stage: since_start(moment) for stage, moment in node.entered.items()},
            "waiting_for": node.waiting_for,
            "deadline_s": since_start(node.deadline),
        }

    def gate_report(gate: GateProgress | None) -> Report:
        return {
            "state": gate.state if gate else "NOT_STARTED",
            "detail": gate.detail if gate else "",
            "start_s": since_start(gate.started_at if gate else None),
            "end_s": since_start(gate.ended_at if gate else None),
            "deadline_s": since_start(gate.deadline) if gate and gate.state is GateState.WAITING else None,
            "outputs": gate.outputs if gate else [],
        }

    ends = [group.ended_at for group in groups.values() if group.ended_at is not None]
    moments = [*ends, *(gate.ended_at or gate.started_at for gate in gates.values())]
    moments += (moment for node in nodes.values() for moment in node.entered.values())
    report = {
        **outlined,
        "started_at": zero,
        "makespan_s": since_start(max(ends, default=zero)) if len(ends) == len(groups) else None,
        "elapsed_s": since_start(max(moments, default=zero)),
        "groups": {name: group_report(name) | facts for name, facts in outlined["groups"].items()},
        "nodes": {name: node_report(name) | facts for name, facts in outlined["nodes"].items()},
        "gates": [facts | gate_report(gates.get(facts["key"])) for facts in outlined["gates"]],
    }
    return report | {"critical_path": critical_path(report["groups"])}


def critical_path(groups: Mapping[str, Report]) -> list[str]:
    """The chain of dependencies that ends last."""
    path: list[str] = []
    candidates = list(groups)
    while ended := [name for name in candidates if groups[name]["end_s"] is not None]:
        # A group that failed with its dependency took no time, so it gives way to one that ran.
        path.append(max(ended, key=lambda name: (groups[name]["end_s"], groups[name]["start_s"] is not None)))
        candidates = groups[path[-1]]["depends_on"]
    return path[::-1]
