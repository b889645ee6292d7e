"""What is printed when an action that was followed has ended."""

from collections import Counter, defaultdict

from deployment_strategies.wording import counted, duration, listing
from shipyard_cli import rollout_text
from shipyard_cli.action_text import causes
from shipyard_cli.replies import ActionDetail, Json
from shipyard_cli.rollout_text import spoken
from shipyard_cli.text import harmless, one_line, paragraphs, titled_table
from shipyard_runtime.catalog import ROLLOUT_STEPS

NAME_EVERY_NODE_UP_TO = 100


def summary(action: ActionDetail, rollout: Json) -> str:
    has_nodes = rollout_text.has_moved_nodes(rollout)
    parts = [_groups(rollout), _nodes(rollout)] if has_nodes else [_notes(action)]
    parts.append("\n".join(map(str, rollout_text.failures(rollout))))
    parts.append(_verdict(action, rollout, has_nodes))
    return "\n".join(line.rstrip() for line in harmless(paragraphs(*parts)).split("\n"))


def _notes(action: ActionDetail) -> str:
    """What the steps found: a dry run's verdict, or test results. A failed step's findings are in its failure."""
    steps = (step for step in action["steps"] if step["state"] == "success" and step["id"] not in ROLLOUT_STEPS)
    notes = (note for step in steps for note in step["notes"])
    return "\n".join(one_line(f"{note['sub_type']}: {note['note_val']}") for note in notes)


def _groups(rollout: Json) -> str:
    rows = []
    for row in rollout_text.group_rows(rollout):
        group = rollout["groups"][row.name]
        took = "" if None in (group["start_s"], group["end_s"]) else duration(group["end_s"] - group["start_s"])
        rows.append([row.name, group["stage"], f"{row.deployed} of {row.size}", row.failed, took])
    return titled_table(["Group", "Stage", "Deployed", "Failed", "Took"], rows)


def _nodes(rollout: Json) -> str:
    """On a large site, only counts: the failures that follow name every failed node."""
    nodes = rollout_text.nodes_in_groups(rollout)
    outside = [name for name in rollout["nodes"] if name not in nodes] if rollout["purpose"] == "deploy" else []
    untouched = f"\nIn no group, and so untouched: {one_line(listing(outside, NAME_EVERY_NODE_UP_TO))}" * bool(outside)
    if len(nodes) > NAME_EVERY_NODE_UP_TO:
        stages = Counter(node["stage"] for node in nodes.values())
        return "Nodes: " + ", ".join(f"{count} {spoken(stage)}" for stage, count in stages.most_common()) + untouched
    groups_of = defaultdict(list)
    for group_name, group in rollout["groups"].items():
        for name in group["nodes"]:
            groups_of[name].append(group_name)
    rows = [[name, node["stage"], node["rack"] or "", listing(groups_of[name], 3)] for name, node in nodes.items()]
    return titled_table(["Node", "Stage", "Rack", "Groups"], rows) + untouched


def _verdict(action: ActionDetail, rollout: Json, has_nodes: bool) -> str:
    is_complete = action["action_lifecycle"] == "Complete"
    verdict = f"{rollout_text.title(action)} {'is Complete' if is_complete else 'Failed'}"
    if has_nodes:
        verdict += f": {rollout_text.node_counts(rollout)}"
        if failed := sum(group["stage"] == "FAILED" for group in rollout["groups"].values()):
            verdict += f"; {counted(failed, 'group')} failed"
        verdict += f", in {duration(rollout['makespan_s'])}" + " of simulated time" * action["simulated"]
    return "\n".join([*causes(action), f"{verdict}."])
