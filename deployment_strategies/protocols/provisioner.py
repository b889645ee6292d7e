"""The system that installs and wipes servers."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol


class Operation(StrEnum):
    VERIFY_SITE = "verify_site"
    PREPARE_SITE = "prepare_site"
    PREPARE = "prepare"
    DEPLOY = "deploy"
    DESTROY = "destroy"
    RELABEL = "relabel"


SITE_OPERATIONS = (Operation.VERIFY_SITE, Operation.PREPARE_SITE)


@dataclass(frozen=True)
class Job:
    """One operation on a batch of nodes, or on the site."""

    key: str  # chosen by the engine and never reused; it finds the work again after a crash
    operation: Operation
    nodes: tuple[str, ...]
    timeout_s: int  # how long the engine will follow it once it runs

    def __post_init__(self) -> None:
        if not self.nodes and self.operation not in SITE_OPERATIONS:
            raise ValueError(f"{self.operation} needs nodes: an empty list never means all of them")


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    ENDED = "ended"


@dataclass(frozen=True)
class JobReport:
    """A node is listed as soon as its own verdict is final. Once the job has ended, one in neither list has failed."""

    state: JobState
    succeeded: Set[str] = frozenset()
    failed: Mapping[str, str] = field(default_factory=dict)  # the provisioner's reason, by node
    error: str | None = None  # why the job as a whole failed; the verdict on a site operation
    started_at: float | None = None  # on the engine's clock; None when the provisioner cannot say
    reference: str | None = None  # the provisioner's own name for the work, such as a task id
    idle: Set[str] = frozenset()  # the nodes whose work was not under way, but waiting for a look to move it on


class MachineState(StrEnum):
    NEW = "new"  # to be prepared before it can be deployed
    PREPARED = "prepared"  # can be deployed, perhaps after a failed attempt
    DEPLOYED = "deployed"  # runs a system, or may: only a destroy touches it
    WIPE_FAILED = "wipe_failed"  # only another destroy touches it


@dataclass(frozen=True)
class Machine:
    state: MachineState
    status: str  # the provisioner's own word
    power: str


@dataclass(frozen=True)
class Traits:
    max_tasks: int | None = None  # jobs at once
    max_nodes: int | None = None  # nodes at once, over all jobs
    settle_s: float = 0  # how long a request whose reply was lost may still take to show
    relabels: bool = True  # False: RELABEL is refused, and labels go straight to Kubernetes


class Provisioner(Protocol):
    @property
    def traits(self) -> Traits: ...

    def check(self) -> str:
        """Prove the address and credentials, changing nothing. Returns a few words on what answered."""

    def machines(self) -> Mapping[str, Machine]:
        """Every machine that the provisioner knows, by name. One that is absent is NEW."""

    def start(self, job: Job) -> None:
        """Hand the job over and return. A repeat with the same key, from any process, repeats no work.

        Refused means that no node was touched. Trouble with one node is reported by `look`.
        """

    def look(self, jobs: Sequence[Job]) -> Mapping[str, JobReport]:
        """Report by key, in a number of calls that does not grow with the nodes. Leaves out jobs it has no trace of.

        It may move the work of the jobs' nodes on.
        """

    def peek(self, jobs: Sequence[Job]) -> Mapping[str, JobReport]:
        """As `look`, but it changes no node."""
