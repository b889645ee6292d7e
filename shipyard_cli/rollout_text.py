"""What to say about a rollout: its groups, what holds it up and what has failed. Nothing here prints."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from deployment_strategies.wording import counted, duration, listing
from shipyard_cli.replies import Json, NewAction
from shipyard_cli.text import one_line

ENDED = ("DEPLOYED", "FAILED")
_GROUP_STATES = {"BEFORE_GATES": "at a gate", "AFTER_GATES": "at a gate", "NOT_STARTED": "waiting"}


@dataclass(frozen=True)
class Fact:
    """`key` says what it is about. A change of `text` is news; the time left changes all the while and is none."""

    key: tuple[str, ...]
    text: str
    left_s: float | None = None

    def __str__(self) -> str:
        return one_line(self.text if self.left_s is None else f"{self.text} ({duration(self.left_s)} left)")


@dataclass(frozen=True)
class GroupRow:
    name: str
    state: str
    size: int
    deployed: int
    failed: int
    doing: str

    @property
    def counts(self) -> str:
        return f"{self.deployed} of {counted(self.size, 'node')} deployed" + (
            f", {self.failed} failed" if self.failed else ""
        )


def spoken(stage: str) -> str:
    return stage.lower().replace("_", " ")


def group_rows(rollout: Json) -> list[GroupRow]:
    groups, rows = rollout["groups"], []
    for name, group in groups.items():
        stages = Counter(rollout["nodes"][node]["stage"] for node in group["nodes"])
        deployed, failed, _ = (stages.pop(stage, 0) for stage in (*ENDED, "NOT_STARTED"))
        doing = ", ".join(f"{count} {spoken(stage)}" for stage, count in sorted(stages.items()))
        ahead = [each for each in group["depends_on"] if each in groups and groups[each]["stage"] != "DEPLOYED"]
        if group["stage"] == "NOT_STARTED" and ahead and not doing:
            doing = f"after {listing(ahead, 3)}"
        state = _GROUP_STATES.get(group["stage"], spoken(group["stage"]))
        rows.append(GroupRow(name, state, len(group["nodes"]), deployed, failed, doing))
    return rows


def gate_title(gate: Json) -> str:
    place = f"{gate['position']} {gate['group']}" if gate["group"] else "after the software"
    return " ".join(filter(None, ("Gate", gate["kind"], gate["name"], place)))


def waiting_gates(rollout: Json) -> list[Json]:
    return [gate for gate in rollout["gates"] if gate["state"] == "WAITING"] if rollout["result"] == "running" else []


def holds(action_id: str, rollout: Json) -> Iterator[Fact]:
    """What a running action waits for, other than hardware."""

    def left(waiter: Json) -> float | None:
        return None if waiter["deadline_s"] is None else max(0, waiter["deadline_s"] - rollout["elapsed_s"])

    if rollout["result"] != "running":
        return
    if rollout["paused"]:
        yield Fact(("pause",), f"Paused: no new work starts until `shipyard unpause action/{action_id}`")
    for gate in waiting_gates(rollout):
        yield Fact(("gate", gate["key"]), f"{gate_title(gate)} is waiting: {gate['detail']}", left(gate))
    for name, node in rollout["nodes"].items():
        if node["waiting_for"] and node["stage"] not in ENDED:
            text = f"Node {name} is {spoken(node['stage'])}, held up by: {listing(node['waiting_for'], 10)}"
            yield Fact(("node", name), text, left(node))


def failures(rollout: Json) -> Iterator[Fact]:
    for name, group in rollout["groups"].items():
        if group["stage"] == "FAILED":
            critical = " (critical)" if group["critical"] else ""
            yield Fact(("failed group", name), f"Group {name}{critical} failed: {group['reason']}")
    for gate in rollout["gates"]:
        if gate["state"] == "FAILED":
            yield Fact(("gate", gate["key"]), f"{gate_title(gate)} failed: {gate['detail']}")
    for name, node in rollout["nodes"].items():
        if node["stage"] == "FAILED":
            yield Fact(("node", name), f"Node {name} failed in {node['phase']}: {node['reason']}")


def has_moved_nodes(rollout: Json) -> bool:
    has_begun = any(group["stage"] != "NOT_STARTED" for group in rollout["groups"].values())
    return has_begun and rollout["purpose"] != "rollback"


def nodes_in_groups(rollout: Json) -> dict[str, Json]:
    return {name: rollout["nodes"][name] for group in rollout["groups"].values() for name in group["nodes"]}


def node_counts(rollout: Json) -> str:
    stages = Counter(node["stage"] for node in nodes_in_groups(rollout).values())
    return GroupRow("", "", stages.total(), stages["DEPLOYED"], stages["FAILED"], "").counts


def title(action: NewAction) -> str:
    is_dry_run = str(action["parameters"].get("dry_run")).lower() == "true"
    marks = ["dry run"] * is_dry_run + ["simulated"] * action["simulated"]
    return f"{action['name']} action/{action['id']}" + (f" ({', '.join(marks)})" if marks else "")
