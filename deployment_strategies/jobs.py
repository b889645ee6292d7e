"""Hands jobs to the provisioner and follows each to a verdict for every node."""

import math
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace

from deployment_strategies.configuration import PhysicalProvisioner
from deployment_strategies.errors import BackendError, Refused, Unavailable
from deployment_strategies.ledger import Ledger
from deployment_strategies.progress import WORKING, Clock, JobProgress
from deployment_strategies.protocols.provisioner import Job, JobReport, JobState, Operation, Provisioner

SITE = "the site"  # stands in for the nodes of a site operation
# A deadline needs a look. This many failed ones in a row will do instead, so that an outage ends too.
PATIENCE = 3
# Time in a queue counts against no timeout. This bound is above the longest that one Drydock task can take.
QUEUE_LIMIT_S = 12 * 3600

PARAMETER_PREFIXES = {
    Operation.VERIFY_SITE: "verify",
    Operation.PREPARE_SITE: "prepare_site",
    Operation.PREPARE: "prepare_node",
    Operation.DEPLOY: "deploy",
    Operation.DESTROY: "destroy",
    Operation.RELABEL: "relabel_nodes",
}


@dataclass(frozen=True, slots=True)
class Verdict:
    node: str
    operation: Operation
    owner: str  # the action that made the job
    failure: str | None = None


@dataclass(frozen=True)
class Leftovers:
    """What has become of the jobs that earlier actions left."""

    running: Mapping[str, Operation]
    ended: Sequence[Verdict]
    given_up: Mapping[str, Operation]


class JobTracker:
    def __init__(
        self, owner: str, provisioner: Provisioner, timings: PhysicalProvisioner, ledger: Ledger, clock: Clock
    ) -> None:
        self._owner, self._provisioner, self._timings = owner, provisioner, timings
        self._ledger, self._clock = ledger, clock
        self.traits = provisioner.traits
        self.jobs: dict[str, JobProgress] = {}
        self._following: dict[str, set[str]] = {}
        self._next_look: dict[Operation, float] = {}
        self._next_send: dict[str, float] = {}
        self._setbacks: Counter[str] = Counter()
        self._unseen: set[str] = set()  # resumed, and not yet looked at

    def take_up(self, nodes: Container[str]) -> None:
        """Follow the stored jobs that work on any of these nodes, whichever action made them. Looks at once."""
        for job in self._ledger.journal.load(JobProgress).values():
            if job.operation in WORKING and (ours := {node for node in job.pending if node in nodes}):
                self._resume(job, ours)

    def find_earlier(self) -> Mapping[str, JobReport]:
        """Ask after the jobs that were taken up from earlier actions, once any request still on its way has landed."""
        settled_at = max(self._next_send.values(), default=-math.inf)
        while self._clock.now() < settled_at:
            self._clock.sleep_until(settled_at)
            self._ledger.before_acting()
        return self._provisioner.peek([self._followed(job) for job in self.jobs.values()]) if self.jobs else {}

    def sort_earlier(self, reports: Mapping[str, JobReport], now: float) -> Leftovers:
        """Work that is not under way is given up: what its action checked may no longer hold."""
        ended, dropped = [], []
        for job in list(self.jobs.values()):
            report, following = reports.get(job.name), self._following[job.name]
            idle = following & report.idle if report else set(following)
            dropped += self._settle(job, [Verdict(node, job.operation, job.owner) for node in idle])
            if report and job.name in self.jobs:
                if not job.sent:
                    self._mark_sent(job)
                ended += self._read(job, report, now)
        running = {node: self.jobs[key].operation for key, nodes in self._following.items() for node in nodes}
        return Leftovers(running, ended, {verdict.node: verdict.operation for verdict in dropped})

    def _followed(self, job: JobProgress) -> Job:
        """Of another action's job, only the nodes that this one has adopted may be moved on."""
        if job.owner == self._owner:
            return job.job()
        return replace(job.job(), nodes=tuple(sorted(self._following[job.name])))

    def resume_or_add(self, key: str, operation: Operation, nodes: Sequence[str], now: float) -> None:
        """For a job whose verdicts are not stored: all of them are read again. An earlier action's is forgotten."""
        stored = self._ledger.journal.load(JobProgress)
        for job in stored.values():
            if job.operation is operation and job.owner != self._owner:
                self._ledger.drop(job)
        if key in stored:
            stored[key].pending = list(nodes) or [SITE]
            self._resume(stored[key], set(stored[key].pending))
        else:
            self.add(key, operation, nodes, now)
            self._next_look[operation] = now

    def _resume(self, job: JobProgress, nodes: set[str]) -> None:
        self.jobs[job.name], self._following[job.name] = job, nodes
        self._next_look[job.operation] = -math.inf
        self._unseen.add(job.name)
        if not job.sent:
            self._next_send[job.name] = self._settled_at(job)

    @property
    def busy_nodes(self) -> int:
        return sum(map(len, self._following.values()))

    @property
    def has_free_task(self) -> bool:
        return self.traits.max_tasks is None or len(self.jobs) < self.traits.max_tasks

    def due(self, paused: bool) -> float:
        sends = [] if paused else self._next_send.values()
        deadlines = (self._deadline(job) for job in self.jobs.values() if job.sent and not self._setbacks[job.name])
        return min((*self._next_look.values(), *sends, *deadlines), default=math.inf)

    def add(self, key: str, operation: Operation, nodes: Sequence[str], now: float) -> None:
        """Record the intent. `send` acts on it."""
        pending = list(nodes) or [SITE]
        job = JobProgress(key, self._owner, operation, list(nodes), pending, self._setting(operation, "timeout"), now)
        self.jobs[key], self._following[key], self._next_send[key] = job, set(pending), now
        self._next_look.setdefault(operation, now + self._setting(operation, "interval"))
        self._ledger.keep(job)

    def send(self, now: float) -> list[Verdict]:
        for key, moment in list(self._next_send.items()):
            if moment <= now and (verdicts := self._hand_over(self.jobs[key])):
                return verdicts  # The caller records these before anything else is written.
        return []

    def _hand_over(self, job: JobProgress) -> list[Verdict]:
        job.asked_at = self._clock.now()
        self._ledger.keep(job)
        self._ledger.before_acting()
        try:
            self._provisioner.start(job.job())
        except Refused as refusal:
            return self._fail_all(job, str(refusal))
        except Unavailable as outage:
            if self._set_back(job, outage) and job.asked_at >= job.made_at + job.timeout_s:
                return self._fail_all(job, f"could not start {job.operation} within {self._limit(job)}: {outage}")
            job.asked_at = self._clock.now()
            self._next_send[job.name] = max(
                self._settled_at(job), job.asked_at + self._setting(job.operation, "interval")
            )
        else:
            self._mark_sent(job)
        self._ledger.keep(job)
        return []

    def _mark_sent(self, job: JobProgress) -> None:
        job.sent = True
        del self._next_send[job.name], self._setbacks[job.name]
        self._ledger.keep(job)

    def look(self, now: float) -> list[Verdict]:
        """One call for all the jobs that are due. A look may move work on, so the caller has just checked the fence."""
        operations = {operation for operation, moment in self._next_look.items() if moment <= now}
        for operation in operations:
            self._next_look[operation] = now + self._setting(operation, "interval")
        jobs = [
            job
            for job in self.jobs.values()
            if job.sent
            and (job.operation in operations or (self._deadline(job) <= now and not self._setbacks[job.name]))
        ]
        if not jobs:
            return []
        try:
            reports = self._provisioner.look([self._followed(job) for job in jobs])
        except Refused as refusal:
            return [verdict for job in jobs for verdict in self._fail_all(job, str(refusal))]
        except Unavailable as outage:
            return [verdict for job in jobs for verdict in self._missed(job, outage, now)]
        verdicts = []
        for job in jobs:
            if report := reports.get(job.name):
                verdicts += self._read(job, report, now)
            else:
                verdicts += self._missed(job, Unavailable("the provisioner has no trace of the job"), now)
        return verdicts

    def _missed(self, job: JobProgress, error: BackendError, now: float) -> list[Verdict]:
        if self._set_back(job, error) and now >= self._deadline(job):
            return self._fail_all(job, f"had no verdict on {job.operation} within {self._limit(job)}: {error}")
        return []

    def _read(self, job: JobProgress, report: JobReport, now: float) -> list[Verdict]:
        del self._setbacks[job.name]
        queued = report.state is JobState.QUEUED
        if queued != job.queued or (job.started_at is None and not queued):
            job.queued, job.reference = queued, report.reference
            if not queued and job.started_at is None:
                job.started_at = now if report.started_at is None else report.started_at
            self._ledger.keep(job)
        following = self._following[job.name]
        if job.name in self._unseen and following & report.idle and now >= self._deadline(job):
            # Its time ran out while it waited for an engine that was down.
            job.started_at = now
            self._ledger.keep(job)
        self._unseen.discard(job.name)
        verdicts = [
            Verdict(node, job.operation, job.owner, report.failed[node]) for node in following & report.failed.keys()
        ]
        verdicts += [
            Verdict(node, job.operation, job.owner)
            for node in following & report.succeeded
            if node not in report.failed
        ]
        left = following.difference(verdict.node for verdict in verdicts)
        task = f" (task {report.reference})" if report.reference else ""
        if report.state is JobState.ENDED:
            silence = f"the provisioner ended {job.operation}{task} with no verdict on this node; see its logs"
            verdicts += [
                Verdict(node, job.operation, job.owner, report.error or (silence if job.nodes else None))
                for node in left
            ]
        elif now >= self._deadline(job):
            late = (
                f"was still queued for {job.operation}{task} after {QUEUE_LIMIT_S} s; find what holds the provisioner"
                if queued
                else f"did not finish {job.operation}{task} within {self._limit(job)}; "
                "see the provisioner's logs and the server's console"
            )
            verdicts += [Verdict(node, job.operation, job.owner, f"{node} {late}") for node in left]
        return self._settle(job, verdicts)

    def _fail_all(self, job: JobProgress, why: str) -> list[Verdict]:
        return self._settle(
            job, [Verdict(node, job.operation, job.owner, f"{node}: {why}") for node in self._following[job.name]]
        )

    def _settle(self, job: JobProgress, verdicts: list[Verdict]) -> list[Verdict]:
        if not verdicts:
            return []
        ended = {verdict.node for verdict in verdicts}
        self._following[job.name] -= ended
        job.pending = [node for node in job.pending if node not in ended]
        if job.pending:
            self._ledger.keep(job)
        else:
            self._ledger.drop(job)
        if not self._following[job.name]:
            del self.jobs[job.name], self._following[job.name], self._setbacks[job.name]
            self._next_send.pop(job.name, None)
            if all(other.operation is not job.operation for other in self.jobs.values()):
                del self._next_look[job.operation]
        return sorted(verdicts, key=lambda verdict: verdict.node)

    def _set_back(self, job: JobProgress, error: BackendError) -> bool:
        """Count a failed call. True once there have been enough in a row to apply a deadline."""
        self._setbacks[job.name] += 1
        if self._setbacks[job.name] == 1:
            self._ledger.tell(f"{job.operation} job {job.name} will be tried again: {error}")
        return self._setbacks[job.name] >= PATIENCE

    def _deadline(self, job: JobProgress) -> float:
        if job.started_at is not None:
            return job.started_at + job.timeout_s
        return (job.asked_at or job.made_at) + (QUEUE_LIMIT_S if job.queued else job.timeout_s)

    def _settled_at(self, job: JobProgress) -> float:
        return -math.inf if job.asked_at is None else job.asked_at + self.traits.settle_s

    def _setting(self, operation: Operation, suffix: str) -> int:
        return int(getattr(self._timings, f"{PARAMETER_PREFIXES[operation]}_{suffix}"))

    def _limit(self, job: JobProgress) -> str:
        return f"{PARAMETER_PREFIXES[job.operation]}_timeout ({job.timeout_s} s)"
