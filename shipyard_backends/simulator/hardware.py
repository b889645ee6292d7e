"""The simulated servers, and the provisioner that drives them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from deployment_strategies.errors import Refused
from deployment_strategies.nodes import Node
from deployment_strategies.progress import Clock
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
from shipyard_backends.simulator.history import History, Request, frees_at
from shipyard_backends.simulator.scenario import Scenario

SITE = "site"
FAULTS = {
    Operation.PREPARE: "the server did not boot from the network",
    Operation.DEPLOY: "the image could not be written to the disk",
    Operation.DESTROY: "the disks could not be erased",
    Operation.RELABEL: "the labels were refused",
}
AFTER_SUCCESS = {
    Operation.PREPARE: MachineState.PREPARED,
    Operation.DEPLOY: MachineState.DEPLOYED,
    Operation.DESTROY: MachineState.NEW,
}


@dataclass(frozen=True)
class Installation:
    """The system last installed on a server, and what has been asked of it since."""

    uid: str
    joined_at: float
    later: Sequence[Request]

    def asked(self, op: str) -> list[Request]:
        return [request for request in self.later if request["op"] == op]

    def wiped_by(self, now: float) -> bool:
        return any(request["start"] <= now for request in self.asked(Operation.DESTROY))


@dataclass
class SimulatedSite:
    scenario: Scenario
    clock: Clock
    nodes: Mapping[str, Node]
    requests: History
    site_requests: History  # those that concern no one node

    def state(self, name: str, now: float) -> MachineState:
        state = MachineState.DEPLOYED if self.scenario.deployed else MachineState.NEW
        for request in self.requests.of(name):
            if request["op"] not in AFTER_SUCCESS or request["skipped"] or request["start"] > now:
                continue
            if end_of(request) <= now and not request["error"]:
                state = AFTER_SUCCESS[request["op"]]
            elif request["op"] == Operation.DESTROY:
                state = MachineState.WIPE_FAILED
        return state

    def installation(self, name: str, now: float) -> Installation | None:
        requests = self.requests.of(name)
        for index in range(len(requests) - 1, -1, -1):
            request = requests[index]
            if (
                request["op"] == Operation.DEPLOY
                and end_of(request) <= now
                and not (request["error"] or request["skipped"])
            ):
                joined_at = math.inf if request["join"] is None else request["end"] + request["join"]
                return Installation(request["job"], joined_at, requests[index + 1 :])
        return Installation("original", -math.inf, requests) if self.scenario.deployed else None

    def is_up(self, name: str, installation: Installation, now: float) -> bool:
        # A reinstall mends a dead server.
        dead = self.scenario.script(name).dead and not self.was_reinstalled(name, installation)
        return installation.joined_at <= now and not dead and not installation.wiped_by(now)

    def was_reinstalled(self, name: str, installation: Installation) -> bool:
        wipes = sum(request["op"] == Operation.DESTROY for request in self.requests.of(name))
        return wipes > len(installation.asked(Operation.DESTROY))

    def record(self, op: str, name: str, **facts: object) -> None:
        with self.requests.accepting() as accepted:
            accepted.append({"op": op, "node": name, "start": self.clock.now(), **facts})


def end_of(request: Request) -> float:
    return math.inf if request["end"] is None else float(request["end"])


class SimulatedProvisioner:
    def __init__(self, site: SimulatedSite) -> None:
        self._site = site
        self.traits = Traits(site.scenario.provisioner.max_tasks, site.scenario.provisioner.max_nodes)

    def check(self) -> str:
        return "simulated hardware"

    def machines(self) -> Mapping[str, Machine]:
        self._site.requests.refresh()
        now = self._site.clock.now()
        states = {name: self._site.state(name, now) for name in self._site.nodes}
        return {
            name: Machine(state, f"{state} (simulated)", "on" if state is MachineState.DEPLOYED else "off")
            for name, state in states.items()
        }

    def _history(self, job: Job) -> History:
        return self._site.site_requests if job.operation in SITE_OPERATIONS else self._site.requests

    def start(self, job: Job) -> None:
        if unknown := [name for name in job.nodes if name not in self._site.nodes]:
            raise Refused(f"simulated provisioner: there is no node {unknown[0]}")
        history = self._history(job)
        with history.accepting() as accepted:
            known = history.of_job.get(job.key, {})
            if names := [name for name in job.nodes or (SITE,) if name not in known]:
                start = self._turn(history, len(names))
                common = {"job": job.key, "start": start, "timeout": job.timeout_s}
                accepted += [
                    {"op": job.operation, "node": name} | common | self._fate(job, name, start) for name in names
                ]

    def _turn(self, history: History, size: int) -> float:
        """When there is room for another job. Jobs start in the order in which they came."""
        start = self._site.clock.now()
        if not (self.traits.max_tasks or self.traits.max_nodes):
            return start
        if size > (self.traits.max_nodes or size):
            raise Refused(f"simulated provisioner: {size} nodes are more than max_nodes")
        jobs = history.unfinished_jobs(start)
        start = max([start, *(request["start"] for job in jobs for request in job)])
        node_ends = sorted((frees_at(request) for job in jobs for request in job), reverse=True)
        task_ends = sorted((max(map(frees_at, job)) for job in jobs), reverse=True)
        for ends, limit, needed in (task_ends, self.traits.max_tasks, 1), (node_ends, self.traits.max_nodes, size):
            if limit and len(ends) > limit - needed:
                start = max(start, ends[limit - needed])
        return start

    def _fate(self, job: Job, name: str, start: float) -> Request:
        if job.operation in SITE_OPERATIONS:
            site, phase = self._site.scenario.site, job.operation.removesuffix("_site")
            end = None if site.hang == phase else start + getattr(site, phase)
            return {"end": end, "error": f"simulated failure of {job.operation}" if site.fail == phase else None}
        state, script = self._site.state(name, start), self._site.scenario.script(name)
        fate: Request = {"end": start, "error": None, "skipped": True}
        if job.operation in (Operation.PREPARE, Operation.DEPLOY):
            if state is MachineState.DEPLOYED:
                return fate
            if state is MachineState.WIPE_FAILED or (job.operation is Operation.DEPLOY and state is MachineState.NEW):
                return fate | {"error": f"simulated provisioner: cannot {job.operation} a server that is {state}"}
        fate = {
            "end": None if script.hang == job.operation else start + self._site.scenario.seconds(name, job.operation),
            "error": f"simulated failure: {FAULTS[job.operation]}" if script.fail == job.operation else None,
            "skipped": False,
        }
        if job.operation is Operation.DEPLOY:
            fate["join"] = None if "join" in (script.fail, script.hang) else self._site.scenario.seconds(name, "join")
        if job.operation in (Operation.DEPLOY, Operation.RELABEL):
            fate["labels"] = dict(self._site.nodes[name].labels)
        return fate

    def look(self, jobs: Sequence[Job]) -> Mapping[str, JobReport]:
        for history in {self._history(job) for job in jobs}:
            history.refresh()
        now = self._site.clock.now()
        found = ((job, self._history(job).of_job.get(job.key)) for job in jobs)
        return {job.key: _report(job, list(requests.values()), now) for job, requests in found if requests}

    peek = look


def _report(job: Job, requests: list[Request], now: float) -> JobReport:
    start = requests[0]["start"]
    if start > now:
        return JobReport(JobState.QUEUED, reference=job.key)
    ended = [request for request in requests if request["end"] is not None and request["end"] <= now]
    state = JobState.ENDED if len(ended) == len(requests) else JobState.RUNNING
    if not job.nodes:
        return JobReport(state, error=ended[0]["error"] if ended else None, started_at=start, reference=job.key)
    succeeded = {request["node"] for request in ended if not request["error"]}
    failed = {request["node"]: request["error"] for request in ended if request["error"]}
    return JobReport(state, succeeded, failed, started_at=start, reference=job.key)
