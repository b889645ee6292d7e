"""What a rollout stores. From these records and a look at the world, any process can carry it on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, Protocol, TypeVar

from deployment_strategies.protocols.provisioner import Job, Operation


class Stage(StrEnum):
    """A node's stages, in order. Those from DRAINING to WIPED and REJOINING_ETCD belong to a reinstall."""

    NOT_STARTED = "NOT_STARTED"
    DRAINING = "DRAINING"
    DETACHING = "DETACHING"
    UNLABELLING = "UNLABELLING"
    LEAVING_ETCD = "LEAVING_ETCD"
    ETCD_SETTLING = "ETCD_SETTLING"
    WITHDRAWN = "WITHDRAWN"  # past every guard, and waiting for room in the provisioner
    DESTROYING = "DESTROYING"
    DELETING = "DELETING"
    WIPED = "WIPED"
    PREPARING = "PREPARING"
    PREPARED = "PREPARED"
    DEPLOYING = "DEPLOYING"
    JOINING = "JOINING"
    REJOINING_ETCD = "REJOINING_ETCD"
    RESTORING = "RESTORING"  # a guard said no: the cordon and labels are being put back
    DEPLOYED = "DEPLOYED"
    FAILED = "FAILED"


GUARDS = (Stage.DRAINING, Stage.DETACHING, Stage.UNLABELLING, Stage.LEAVING_ETCD, Stage.ETCD_SETTLING)
WORKING = {Operation.DESTROY: Stage.DESTROYING, Operation.PREPARE: Stage.PREPARING, Operation.DEPLOY: Stage.DEPLOYING}
# The phase that a failure in each stage is reported under.
PHASES = {
    Stage.NOT_STARTED: "check",
    Stage.DRAINING: "drain",
    Stage.DETACHING: "volumes",
    Stage.UNLABELLING: "labels",
    Stage.LEAVING_ETCD: "etcd",
    Stage.ETCD_SETTLING: "etcd",
    Stage.WITHDRAWN: "destroy",
    Stage.DESTROYING: "destroy",
    Stage.DELETING: "delete",
    Stage.PREPARING: "prepare",
    Stage.DEPLOYING: "deploy",
    Stage.JOINING: "join",
    Stage.REJOINING_ETCD: "etcd",
}


class GroupStage(StrEnum):
    NOT_STARTED = "NOT_STARTED"
    BEFORE_GATES = "BEFORE_GATES"
    QUEUED = "QUEUED"  # held back by max_parallel_groups or a pause
    RUNNING = "RUNNING"
    AFTER_GATES = "AFTER_GATES"
    DEPLOYED = "DEPLOYED"
    FAILED = "FAILED"


class GateState(StrEnum):
    WAITING = "WAITING"
    PASSED = "PASSED"
    FAILED = "FAILED"


@dataclass
class Record:
    kind: ClassVar[str]
    site_wide: ClassVar[bool] = False  # outlives its action, for the next one to take up
    secret: ClassVar[bool] = False  # encrypted in the store
    name: str


@dataclass
class RolloutProgress(Record):
    kind = "rollout"
    started_at: float
    jobs_made: int = 0


@dataclass
class NodeProgress(Record):
    kind = "node"
    stage: Stage = Stage.NOT_STARTED
    entered: dict[str, float] = field(default_factory=dict)  # when it reached each stage
    deadline: float | None = None  # of a stage outside the provisioner, once work on it has begun
    look_from: float = 0  # the end of join_wait
    waiting_for: list[str] = field(default_factory=list)
    waiting_since: float = 0  # when that list last changed
    phase: str | None = None
    reason: str | None = None
    found_down: bool = False  # was out of service when a reinstall began
    found_in: str | None = None  # the stage that it was already in when this action took it up
    holds_etcd: bool = False  # was an etcd member, or was owed to a cluster, when a reinstall began
    out_of_etcd: bool = False  # was owed to one

    def __post_init__(self) -> None:
        self.stage = Stage(self.stage)


@dataclass
class GroupProgress(Record):
    kind = "group"
    stage: GroupStage = GroupStage.NOT_STARTED
    started_at: float | None = None
    ended_at: float | None = None
    released: bool = False  # its criteria are certain to hold for the prepare phase
    canaries: list[str] = field(default_factory=list)
    first_time: bool = True  # none of its nodes was deployed before this action
    held_since: float | None = None  # nodes that are out of service keep the next from going down
    reason: str | None = None

    def __post_init__(self) -> None:
        self.stage = GroupStage(self.stage)


@dataclass
class GateProgress(Record):
    kind = "gate"
    started_at: float
    deadline: float | None = None
    state: GateState = GateState.WAITING
    ended_at: float | None = None
    detail: str = ""
    deleting: bool = False  # a stack that has completed
    outputs: list[str] = field(default_factory=list)  # their names; StackOutputs has the values

    def __post_init__(self) -> None:
        self.state = GateState(self.state)


@dataclass
class StackOutputs(Record):
    kind = "outputs"
    secret = True
    values: dict[str, Any] = field(repr=False)


@dataclass
class StepDeadline(Record):
    kind = "deadline"
    at: float


@dataclass
class JobProgress(Record):
    """Stored before the provisioner hears of the job, and dropped when its last node has a verdict."""

    kind = "job"
    site_wide = True
    owner: str
    operation: Operation
    nodes: list[str]
    pending: list[str]
    timeout_s: int
    made_at: float
    asked_at: float | None = None  # the latest attempt to hand it over
    sent: bool = False
    queued: bool = False
    started_at: float | None = None
    reference: str | None = None

    def __post_init__(self) -> None:
        self.operation = Operation(self.operation)

    def job(self) -> Job:
        return Job(self.name, self.operation, tuple(self.nodes), self.timeout_s)


@dataclass
class Withdrawal(Record):
    """What a teardown changed about a node. Kept until the node is restored or is back in service."""

    kind = "withdrawal"
    site_wide = True
    old_uid: str | None = None
    cordoned: bool = False  # by us
    labels: dict[str, str] = field(default_factory=dict)  # those we removed
    etcd: dict[str, list[str]] = field(default_factory=dict)  # its clusters, each with the members already down
    left_etcd: bool = False  # a removal was asked for, so it may have happened
    wipe_asked: bool = False
    wiped: bool = False


@dataclass
class Wipe(Record):
    """A node's latest wipe, so that no retry of an earlier request repeats it."""

    kind = "wipe"
    site_wide = True
    action: str


R = TypeVar("R", bound=Record)


class Records(Protocol):
    def load(self, kind: type[R]) -> dict[str, R]: ...


class Journal(Records, Protocol):
    """One action's view of the store. `save` and `paused` raise Superseded once this copy must stop."""

    def save(self, changed: Sequence[Record], dropped: Sequence[Record], story: Sequence[str]) -> None:
        """All or nothing. Even with nothing to write, it checks that this copy is still the current one."""

    def paused(self) -> bool: ...


class Clock(Protocol):
    def now(self) -> float: ...

    def sleep_until(self, moment: float) -> None:
        """May return early; a real clock does so about once a second, so that a pause or a stop is seen."""
