"""How Drydock breaks a task into steps and rolls their results up. Each generator yields to let time pass."""

import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

LAST_RETRY = 3


def now():
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S.%f")


@dataclass
class Task:
    action: str
    design_ref: str | None
    node_filter: dict | None = None
    parent: "Task | None" = None
    status: str = "running"
    retry: int = 0
    result: str = "incomplete"
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    created: str = field(default_factory=now)
    successes: list = field(default_factory=list)
    failures: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    children: list = field(default_factory=list)

    def say(self, message, node=None, error=False):
        context = {"context_type": "node" if node else "NA", "context": node or "NA"}
        self.messages.append({"message": message, "error": error, **context, "ts": now(), "extra": "{}"})

    def end(self, successes=(), failures=(), outcomes=None):
        # A longer name does not fit the column, and is dropped in silence.
        self.successes, self.failures = ([node for node in nodes if len(node) <= 32] for nodes in (successes, failures))
        outcomes = set(outcomes or ["success"] * len(successes) + ["failure"] * len(failures) or ["success"])
        self.status, self.result = "complete", outcomes.pop() if len(outcomes) == 1 else "partial_success"

    def roll_up(self, successes):
        failures = [node for child in self.children for node in child.failures]
        self.end(successes, failures, [child.result for child in self.children])

    def descendants(self):
        return [task for child in self.children for task in (child, *child.descendants())]

    def result_record(self):
        details = {"errorCount": sum(entry["error"] for entry in self.messages), "messageList": list(self.messages)}
        header = {"kind": "Status", "apiVersion": "v1.0", "metadata": {}, "message": None, "reason": None, "links": []}
        return header | {
            "status": self.result,
            "successes": self.successes,
            "failures": self.failures,
            "details": details,
        }

    def record(self):
        return {
            "kind": "Task",
            "apiVersion": "v1",
            "task_id": self.id,
            "action": self.action,
            "parent_task_id": self.parent and self.parent.id,
            "design_ref": self.design_ref,
            "status": self.status,
            "result": self.result_record(),
            "node_filter": self.node_filter,
            "subtask_id_list": [child.id for child in self.children],
            "created": self.created,
            "created_by": None if self.parent else "noauth",
            "updated": now(),
            "terminated": None,
            "terminated_by": None,
            "terminate": False,
            "retry": self.retry,
        }


class Site:
    """MAAS and its machines. `machines` maps a name to its status; `begun` counts (step, node) really carried out.

    `script` maps (step, node) to "fail", "fail once", "hang", or "time out" (the attempt fails while MAAS works on).
    The node is None for a step of the site. `on_deployed(node)` is called as each installation ends.
    """

    def __init__(self):
        self.tasks, self.machines, self.script, self.begun = {}, {}, {}, Counter()
        self.on_deployed = lambda node: None

    def add(self, task):
        self.tasks[task.id] = task
        if task.parent:
            task.parent.children.append(task)
            task.parent.say(f"Started subtask {task.id} for action {task.action}")
        return task

    def run(self, task, nodes):
        if task.action == "validate_design":
            task.end(outcomes=["failure"])
        elif task.action == "verify_site":
            yield from self._site_steps(task, "validate_node_services")
        elif task.action == "prepare_site":
            yield from self._site_steps(task, "create_network_template", "configure_user_credentials")
        elif not nodes or task.action == "verify_nodes":
            task.say("No nodes in scope, no work to do.")
            task.end()
        elif task.action == "prepare_nodes":
            yield from self._prepare(task, nodes)
        elif task.action == "deploy_nodes":
            yield from self._deploy(task, nodes)
        else:
            task.roll_up((yield from self._step(task, task.action.removesuffix("s"), nodes)))

    def _site_steps(self, task, *steps):
        for action in steps:
            step = self.add(Task(action, task.design_ref, parent=task))
            yield
            if failed := (action, None) in self.script:
                step.say(f"scripted {action} failed", error=True)
            step.end(outcomes=["failure" if failed else "success"])
        task.roll_up([])

    def _prepare(self, task, nodes):
        if len(nodes) > 1:
            parts = {node: self.add(Task(task.action, task.design_ref, _names([node]), task)) for node in nodes}
            yield from _together(self._prepare(part, [node]) for node, part in parts.items())
            task.roll_up([node for part in parts.values() for node in part.successes])
            return
        self.add(Task("identify_node", task.design_ref, task.node_filter)).end()
        if nodes[0] in self.machines:
            self.add(Task("identify_node", task.design_ref, parent=task)).end()
        else:
            for action in "set_node_boot", "power_cycle_node", "identify_node":
                nodes = yield from self._step(task, action, nodes)
        task.roll_up((yield from self._step(task, "configure_hardware", nodes)))

    def _deploy(self, task, nodes):
        for action in "apply_node_networking", "apply_node_storage", "apply_node_platform", "deploy_node":
            nodes = yield from self._step(task, action, nodes)
        if nodes:
            report = self.add(Task("bootaction_report", task.design_ref, _names(nodes), task))
            yield
            failed = [node for node in nodes if (report.action, node) in self.script]
            for node in failed:
                report.say("scripted boot action failed", node, error=True)
            nodes = [node for node in nodes if node not in failed]
            report.end(nodes, failed)
        task.roll_up(nodes)

    def _step(self, task, action, nodes):
        """Returns the nodes that got through."""
        if not nodes:
            return []
        step = self.add(
            Task(action, task.design_ref, task.node_filter, None if action == "apply_node_storage" else task)
        )
        passed = []
        for step.retry in range(LAST_RETRY + 1 if action in WORK else 1):
            leaves = {
                node: self.add(Task(action, task.design_ref, _names([node]), step, retry=step.retry)) for node in nodes
            }
            yield from _together(self._leaf(leaf, node) for node, leaf in leaves.items())
            passed += [node for node in nodes if leaves[node].result == "success"]
            if not (nodes := [node for node in nodes if node not in passed]):
                break
        step.end(passed, nodes)
        return passed

    def _leaf(self, leaf, node):
        starts_from, working, done, broken = WORK.get(leaf.action, (None,) * 4)
        status, key = self.machines.get(node), (leaf.action, node)
        if leaf.action.startswith("apply_") and status in (None, "New", "Deploying"):
            leaf.say(f"Node {node} cannot be configured in status {status}", node, error=True)
            return leaf.end(failures=[node])
        if starts_from and status not in starts_from:
            return leaf.end([node])
        self.begun[key] += 1
        if working:
            self.machines[node] = working
        yield
        while self.script.get(key) == "hang":
            yield
        outcome = self.script.get(key)
        if outcome in ("fail", "time out") or (outcome == "fail once" and not leaf.retry):
            if broken and outcome != "time out":
                self.machines[node] = broken
            leaf.say(f"scripted {leaf.action} failed", node, error=True)
            return leaf.end(failures=[node])
        if leaf.action == "destroy_node":
            self.machines.pop(node, None)
        elif leaf.action == "identify_node" or done:
            self.machines[node] = done or "New"
        if leaf.action == "deploy_node":
            self.on_deployed(node)
        return leaf.end([node])


# For the steps that are retried: the statuses that they act on (others are skipped, as a success), and the status
# while at work, after success and after failure.
WORK = {
    "configure_hardware": (
        ("New", "Broken", "Failed commissioning", "Failed testing"),
        "Commissioning",
        "Ready",
        "Failed commissioning",
    ),
    "deploy_node": (("Ready", "Allocated", "Failed deployment"), "Deploying", "Deployed", "Failed deployment"),
    "destroy_node": (None, "Disk erasing", None, "Failed disk erasing"),
}


def _names(nodes):
    return {"filter_set_type": "union", "filter_set": [{"filter_type": "union", "node_names": nodes}]}


def _together(generators):
    active = list(generators)
    while active := [generator for generator in active if next(generator, "ended") is None]:
        yield
