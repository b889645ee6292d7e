"""What Drydock's task records say about a job. No I/O."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from deployment_strategies.protocols.provisioner import Job, Operation
from shipyard_backends.replies import shorten

ACTIONS = {
    Operation.VERIFY_SITE: "verify_site",
    Operation.PREPARE_SITE: "prepare_site",
    Operation.PREPARE: "prepare_nodes",
    Operation.DEPLOY: "deploy_nodes",
    Operation.DESTROY: "destroy_nodes",
    Operation.RELABEL: "relabel_nodes",
}
# A null parent alone does not mark a top-level task: health checks and some steps have none either.
QUEUED_ACTIONS = {*ACTIONS.values(), "verify_nodes", "validate_design"}
STORAGE_STEP = "apply_node_storage"
# The attempt after which Drydock gives a node up, by step.
LAST_RETRY = {"apply_node_networking": 0, "apply_node_platform": 0, "deploy_node": 3, "destroy_node": 3}

# Drydock has no idempotency key, but it stores and ignores extra keys at the top of a node filter.
KEY_TAG = "shipyard_key"
WITHHELD_TAG = "shipyard_withheld"


@dataclass(frozen=True)
class Task:
    id: str
    action: str
    status: str
    created: datetime
    parent: str | None = None
    design_ref: str = field(default="", repr=False)
    key: str | None = None
    withheld: Mapping[str, str] = field(default_factory=dict)  # nodes of the job that were not sent, and why
    has_subtasks: bool = False
    retry: int = 0
    result: str = "incomplete"
    successes: frozenset[str] = frozenset()
    failures: frozenset[str] = frozenset()
    errors: tuple[tuple[str | None, str], ...] = ()  # the node, if it is about one, and the message

    @classmethod
    def parse(cls, record: Mapping[str, Any]) -> Self:
        result = record["result"]
        # Drydock stores any filter that it is sent, so another client's may be anything.
        tags = record["node_filter"] if isinstance(record.get("node_filter"), dict) else {}
        return cls(
            id=record["task_id"],
            action=record["action"],
            status=record["status"],
            created=datetime.fromisoformat(record["created"]).replace(tzinfo=UTC),
            parent=record["parent_task_id"],
            design_ref=record.get("design_ref") or "",
            key=tags.get(KEY_TAG),
            withheld=tags.get(WITHHELD_TAG) or {},
            has_subtasks=bool(record["subtask_id_list"]),
            retry=record.get("retry") or 0,
            result=result["status"],
            successes=frozenset(result["successes"] or ()),
            failures=frozenset(result["failures"] or ()),
            errors=tuple(
                (entry["context"] if entry.get("context_type") == "node" else None, str(entry["message"]))
                for entry in result["details"]["messageList"]
                if entry["error"]
            ),
        )

    @property
    def is_top_level(self) -> bool:
        return self.parent is None and self.action in QUEUED_ACTIONS

    @property
    def is_waiting(self) -> bool:
        return self.status in ("requested", "queued")

    @property
    def has_ended(self) -> bool:
        return self.status in ("complete", "terminated")

    @property
    def succeeded(self) -> frozenset[str]:
        return self.successes - self.failures


def node_filter(job: Job, withheld: Mapping[str, str]) -> dict[str, Any]:
    """Always a list of names, in a union: with no names that matches nothing, where null would match everything."""
    names = [node for node in job.nodes if node not in withheld]
    selection = {"filter_set_type": "union", "filter_set": [{"filter_type": "union", "node_names": names}]}
    return selection | {KEY_TAG: job.key} | ({WITHHELD_TAG: dict(withheld)} if withheld else {})


def task_of(job: Job, tasks: Iterable[Task]) -> Task | None:
    """Subtasks copy the filter, tag and all, so the action has to match too."""
    ours = [
        task for task in tasks if task.is_top_level and (task.key, task.action) == (job.key, ACTIONS[job.operation])
    ]
    return min(ours, key=lambda task: task.created, default=None)


def dead_tasks(tasks: Iterable[Task]) -> set[str]:
    """Drydock runs one task at a time, oldest first, and leaves one that crashed as `running` for ever."""
    started = [task for task in tasks if task.is_top_level and not task.is_waiting]
    youngest = max((task.created for task in started), default=None)
    return {task.id for task in started if not task.has_ended and task.created != youngest}


def verdicts(root: Task, subtasks: Iterable[Task]) -> tuple[set[str], set[str]]:
    """The nodes that have succeeded and failed for good. The top-level lists stay empty until the end."""
    if root.has_ended:
        return set(root.succeeded), set(root.failures)
    succeeded: set[str] = set()
    failed: set[str] = set()
    for task in subtasks:
        if not task.has_ended:
            continue
        if task.action in ("prepare_nodes", "bootaction_report"):
            succeeded |= task.succeeded
            failed |= task.failures
        elif not task.has_subtasks:
            if task.action == "destroy_node":
                succeeded |= task.succeeded
            if task.action in LAST_RETRY and task.retry >= LAST_RETRY[task.action]:
                failed |= task.failures
    return succeeded - failed, failed


def retried(subtasks: Iterable[Task]) -> set[str]:
    """Nodes whose success came from a retry, which takes a machine that is still at work for one that is done."""
    steps = ("configure_hardware", "deploy_node")
    leaves = (task for task in subtasks if task.action in steps and not task.has_subtasks)
    return {node for task in leaves if task.retry for node in task.successes}


def reasons(tasks: Sequence[Task]) -> dict[str, str]:
    """Why each node failed: the errors of its last attempt, unless a later attempt at that step succeeded."""
    found: dict[str, tuple[str, str]] = {}
    for task in sorted(tasks, key=lambda task: task.created):
        for node in task.succeeded:
            if node in found and found[node][0] == task.action:
                del found[node]
        # A step that is made of others lists their failures but not their messages.
        blamed = {node for node, _ in task.errors if node} | (set() if task.has_subtasks else task.failures)
        for node in blamed - task.succeeded:
            said = "; ".join(dict.fromkeys(message for about, message in task.errors if about in (node, None)))
            attempts = f" after {task.retry + 1} attempts" if task.retry else ""
            found[node] = task.action, shorten(f"{task.action} failed{attempts}: {said or 'Drydock gave no reason'}")
    return {node: reason for node, (_, reason) in found.items()}


def general_errors(tasks: Iterable[Task]) -> str:
    return shorten("; ".join(dict.fromkeys(message for task in tasks for node, message in task.errors if not node)))


def storage_steps(root: Task, tasks: Sequence[Task], subtasks: Sequence[Task]) -> list[Task]:
    """Drydock does not link this step to its parent. It is the first one made after that parent's first step."""
    began = min((task.created for task in subtasks), default=None)
    if began is None:
        return []
    steps = [task for task in tasks if task.action == STORAGE_STEP and task.design_ref == root.design_ref]
    later = [task for task in steps if task.parent is None and task.created >= began]
    first = min(later, key=lambda task: task.created, default=None)
    return [task for task in steps if first and first.id in (task.id, task.parent)]
