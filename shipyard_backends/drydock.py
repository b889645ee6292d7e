"""Airship's Drydock, which drives MAAS and the BMCs."""

import logging
import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Any

import requests

from deployment_strategies.errors import Refused, Unavailable
from deployment_strategies.protocols.provisioner import (
    SITE_OPERATIONS,
    Job,
    JobReport,
    JobState,
    Machine,
    MachineState,
    Operation,
    Traits,
)
from deployment_strategies.protocols.validator import Finding
from shipyard_backends import airship, drydock_tasks
from shipyard_backends.drydock_tasks import Task
from shipyard_backends.http import Service
from shipyard_backends.replies import shorten

SERVICE_TYPE = "physicalprovisioner"

# The widths of Drydock's columns. Past them it answers 500, or for a node loses the result.
MAX_DESIGN_REF = 128
MAX_USER_NAME = 16
MAX_NODE_NAME = 32

VALIDATION_TIMEOUT_S = 120
# Listing every task is costly, and is the only way to learn that ours has died.
LOOKS_BETWEEN_LISTS = 10

# Any other status of MAAS, such as Broken, Testing or Rescue mode, may hide an installed system.
STATES = {
    **dict.fromkeys(("New", "Commissioning", "Failed commissioning"), MachineState.NEW),
    **dict.fromkeys(("Ready", "Allocated", "Deploying", "Failed deployment"), MachineState.PREPARED),
    **dict.fromkeys(("Releasing", "Releasing failed", "Disk erasing", "Failed disk erasing"), MachineState.WIPE_FAILED),
}
# A deployed machine can reach these, and prepare_nodes would commission it afresh.
RECOMMISSIONED = ("Broken", "Failed testing")
UNFINISHED = {
    Operation.PREPARE: ("Commissioning", "Testing", "Failed commissioning", "Failed testing"),
    Operation.DEPLOY: ("Deploying", "Failed deployment"),
}

log = logging.getLogger(__name__)


class Drydock:
    def __init__(self, service: Service, design_ref: str) -> None:
        self._service = service
        self._base_ref = self._design_ref = design_ref
        self._validated = False
        self._task_ids: dict[str, str] = {}
        self._dead: set[str] = set()
        self._ended: dict[str, JobReport] = {}
        self._looks_since_list = 0

    @property
    def traits(self) -> Traits:
        # A request that we have given up on may still be waiting for a worker.
        settle_s = 2 * self._service.settings.timeout_s
        return Traits(max_tasks=1, max_nodes=64, settle_s=settle_s)

    def check(self) -> str:
        self._require_short_user_name()
        # /health needs neither credentials nor MAAS, and stores a task.
        count = len(self.machines())
        return f"Drydock at {self._service.url}, with {count} machines in MAAS"

    def validate_design(self, timeout_s: float) -> Sequence[Finding]:
        airship.require_fetchable(self._service, self._design_ref)
        if len(self._base_ref) > MAX_DESIGN_REF:
            raise Refused(
                f"the design reference has {len(self._base_ref)} characters and Drydock can store {MAX_DESIGN_REF}: "
                "give it a shorter address of Shipyard's API"
            )
        deadline = time.monotonic() + timeout_s
        try:
            return airship.validate(self._service, self._design_ref, timeout_s)
        except Unavailable:
            self._escape_cache()
            if time.monotonic() >= deadline:
                raise
        try:
            return airship.validate(self._service, self._design_ref, deadline - time.monotonic())
        except Unavailable as error:
            raise Unavailable(f"{error} (a 500 here means that Drydock could not fetch or parse the design)") from None

    def machines(self) -> Mapping[str, Machine]:
        response = self._call("GET", "/nodes", accept=(500,))
        if not response.ok:
            raise Unavailable(f"{self._service.error(response)} (it answers so when it cannot reach MAAS)")
        with self._service.reading(response) as reply:
            return {found["hostname"]: _machine(found) for found in _as_list(reply)}

    def start(self, job: Job) -> None:
        if job.key in self._task_ids:
            return
        tasks = self._list([job])
        if job.key in self._task_ids:
            return
        self._require_short_user_name()
        # A task that died before its first step may have left a failed fetch in the orchestrator's own cache.
        if any(t.design_ref == self._design_ref and t.status == "running" and _has_no_steps(t) for t in tasks):
            self._escape_cache()
        if not self._validated:
            self._require_valid_design()
            # That may have taken minutes, time enough for another process to send this job.
            self._list([job])
            if job.key in self._task_ids:
                return
        withheld = self._unsafe_nodes(job)
        if job.nodes and withheld.keys() == set(job.nodes):
            raise Refused(shorten("; ".join(f"{node}: {reason}" for node, reason in withheld.items())))
        body = {
            "action": drydock_tasks.ACTIONS[job.operation],
            "design_ref": self._design_ref,
            "node_filter": drydock_tasks.node_filter(job, withheld),
        }
        with self._service.reading(self._call("POST", "/tasks", json=body)) as reply:
            self._task_ids[job.key] = reply["task_id"]

    def look(self, jobs: Sequence[Job]) -> Mapping[str, JobReport]:
        open_jobs = [job for job in jobs if job.key not in self._ended]
        if open_jobs:
            self._looks_since_list += 1
            if self._looks_since_list >= LOOKS_BETWEEN_LISTS or any(job.key not in self._task_ids for job in open_jobs):
                self._list(open_jobs)
        reports = {job.key: self._ended.get(job.key) or self._report(job) for job in jobs if job.key in self._task_ids}
        self._ended |= {key: report for key, report in reports.items() if report.state is JobState.ENDED}
        return reports

    peek = look

    def _report(self, job: Job) -> JobReport:
        task_id = self._task_ids[job.key]
        tree = self._tree(task_id)
        if tree is None:
            return JobReport(JobState.ENDED, error=f"Drydock no longer has task {task_id}", reference=task_id)
        root = tree.pop(task_id)
        subtasks = list(tree.values())
        if root.is_waiting:
            return JobReport(JobState.QUEUED, failed=root.withheld, reference=task_id)
        error = None
        if task_id in self._dead and not root.has_ended:
            error = f"Drydock abandoned task {task_id} for later ones: it restarted, or could not read the design"
        ended = root.has_ended or error is not None
        state = JobState.ENDED if ended else JobState.RUNNING
        if job.operation in SITE_OPERATIONS:
            return JobReport(state, error=_site_error(root, subtasks) if root.has_ended else error, reference=task_id)

        succeeded, failed = (nodes & set(job.nodes) for nodes in drydock_tasks.verdicts(root, subtasks))
        if ended:
            # Whatever result.status says: it is "success" even when a node is in neither list.
            failed = set(job.nodes) - succeeded - root.withheld.keys()
        reasons = drydock_tasks.reasons([root, *subtasks])
        if ended and job.operation is Operation.DEPLOY and failed - reasons.keys():
            reasons |= drydock_tasks.reasons(drydock_tasks.storage_steps(root, self._list([]), subtasks))
        unexplained = (
            error
            or drydock_tasks.general_errors([root, *subtasks])
            or f"Drydock's task {task_id} does not report it as done; is it a BaremetalNode of this design?"
        )
        unfinished = self._unfinished(job, succeeded & drydock_tasks.retried(subtasks))
        failures = {node: reasons.get(node, unexplained) for node in sorted(failed)} | dict(root.withheld) | unfinished
        return JobReport(state, succeeded - unfinished.keys(), failures, error, reference=task_id)

    def _tree(self, task_id: str) -> dict[str, Task] | None:
        response = self._call("GET", f"/tasks/{task_id}", params={"layers": -1}, accept=(404,))
        if not response.ok:
            # A database error is a 404 too.
            if any(task.id == task_id for task in self._list([])):
                raise Unavailable(f"Drydock lists task {task_id} but could not read it; its database may be failing")
            return None
        with self._service.reading(response) as reply:
            subtasks = {
                key: Task.parse(record) for key, record in reply.items() if key not in ("init_task_id", task_id)
            }
            return {task_id: Task.parse(reply[task_id]), **subtasks}

    def _list(self, jobs: Sequence[Job]) -> list[Task]:
        """Every task. Notes which belong to these jobs, and which have died."""
        tasks = self._fetch_tasks()
        if not tasks:
            # A database error reads as no tasks. A health check stores one, so after it the list cannot be empty.
            self._call("GET", "/health")
            tasks = self._fetch_tasks()
        if not tasks:
            raise Unavailable("Drydock lists no tasks, not even its own health check; its database may be failing")
        for job in jobs:
            if task := drydock_tasks.task_of(job, tasks):
                self._task_ids.setdefault(job.key, task.id)
        self._dead = drydock_tasks.dead_tasks(tasks)
        self._looks_since_list = 0
        return tasks

    def _fetch_tasks(self) -> list[Task]:
        with self._service.reading(self._call("GET", "/tasks")) as reply:
            return [Task.parse(record) for record in _as_list(reply)]

    def _unsafe_nodes(self, job: Job) -> dict[str, str]:
        machines = self.machines() if job.operation is Operation.PREPARE else {}
        unsafe = {}
        for node in job.nodes:
            if len(node) > MAX_NODE_NAME:
                unsafe[node] = f"Drydock cannot report on a node whose name is over {MAX_NODE_NAME} characters"
            elif node in machines and machines[node].status in RECOMMISSIONED:
                unsafe[node] = (
                    f"it is {machines[node].status} in MAAS and may hold a system: fix it there, or redeploy it"
                )
        return unsafe

    def _unfinished(self, job: Job, nodes: set[str]) -> dict[str, str]:
        machines = self.machines() if nodes else {}
        return {
            node: f"Drydock took it for done on a retry, but MAAS has it as {machines[node].status}"
            for node in nodes & machines.keys()
            if machines[node].status in UNFINISHED[job.operation]
        }

    def _require_valid_design(self) -> None:
        """Drydock accepts a task whatever its design, and one with a bad design then runs for ever."""
        timeout_s = max(VALIDATION_TIMEOUT_S, self._service.settings.timeout_s)
        if errors := airship.errors(self.validate_design(timeout_s)):
            raise Refused(shorten(f"Drydock rejects the design: {'; '.join(errors)}"))
        self._validated = True

    def _require_short_user_name(self) -> None:
        user = self._service.keystone_user
        if user and len(user) > MAX_USER_NAME:
            raise Refused(
                f"Drydock takes no tasks from {user}: use a Keystone user of at most {MAX_USER_NAME} characters"
            )

    def _escape_cache(self) -> None:
        """Drydock remembers a failed fetch, by URL, until it restarts."""
        fresh = f"{self._base_ref}{'&' if '?' in self._base_ref else '?'}r={secrets.token_hex(3)}"
        if len(fresh) <= MAX_DESIGN_REF:
            self._design_ref, self._validated = fresh, False

    def _call(self, method: str, route: str, **options: Any) -> requests.Response:
        return airship.call(self._service, method, route, **options)


def _as_list(reply: Any) -> list[Any]:
    if not isinstance(reply, list):
        raise TypeError("not a list")
    return reply


def _has_no_steps(task: Task) -> bool:
    return task.is_top_level and not task.has_subtasks


def _machine(found: Mapping[str, Any]) -> Machine:
    status = found.get("status_name") or "Unknown"
    return Machine(STATES.get(status, MachineState.DEPLOYED), status, found.get("power_state") or "unknown")


def _site_error(root: Task, subtasks: Sequence[Task]) -> str | None:
    errors = drydock_tasks.general_errors([root, *subtasks]) or "Drydock gave no reason"
    if root.result == "partial_success":
        # Airship has always gone on from here, and sites rely on it.
        log.warning("Drydock's %s succeeded only in part: %s", root.action, errors)
    elif root.result != "success":
        return f"Drydock's {root.action} failed: {errors}"
    return None
