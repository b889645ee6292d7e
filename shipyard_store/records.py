"""An action and what hangs on it, as the store hands them out."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from ulid import ULID

from shipyard_store.tables import now


def new_id() -> str:
    return str(ULID())


class StepState(StrEnum):
    RUNNING = "running"
    UP_FOR_RETRY = "up_for_retry"
    SUCCESS = "success"
    SKIPPED = "skipped"
    FAILED = "failed"
    UPSTREAM_FAILED = "upstream_failed"


PASSED = (StepState.SUCCESS, StepState.SKIPPED)
ENDED = (*PASSED, StepState.FAILED, StepState.UPSTREAM_FAILED)


def lifecycle(succeeded: bool | None, paused: bool) -> str:
    if succeeded is None:
        return "Paused" if paused else "Processing"
    return "Complete" if succeeded else "Failed"


@dataclass(frozen=True)
class Step:
    name: str
    position: int  # from 1
    state: str | None = None
    try_number: int = 0
    crashes: int = 0
    started_at: datetime | None = None
    ended_at: datetime | None = None
    failure: str | None = None


@dataclass(frozen=True)
class Action:
    name: str
    parameters: dict[str, Any]
    user_name: str
    context_marker: str
    revision_id: int | None
    steps: tuple[Step, ...]
    id: str = field(default_factory=new_id)
    created_at: datetime = field(default_factory=now)
    allow_intermediate_commits: bool | None = None
    retry_of: str | None = None
    idempotency_key: str | None = None
    simulated: bool = False
    applies_revision: bool = False  # its end tags the revision as a success or a failure
    site_lock: int | None = None
    paused: bool = False
    ended_at: datetime | None = None
    succeeded: bool | None = None  # set when it ends, and true only if every step passed
    handed_over: bool = False
    attend_at: datetime | None = field(default_factory=now)
    progress_version: int = 0

    @property
    def lifecycle(self) -> str:
        return lifecycle(self.succeeded, self.paused)

    @property
    def dag_status(self) -> str:
        return {"Processing": "running", "Paused": "paused", "Complete": "success", "Failed": "failed"}[self.lifecycle]

    def step(self, name: str) -> Step | None:
        return next((step for step in self.steps if step.name == name), None)


@dataclass(frozen=True)
class Note:
    action_id: str
    step: str | None
    sub_type: str
    subject: str
    text: str
    verbosity: int = 1
    details: str | None = None
    id: str = field(default_factory=new_id)
    at: datetime = field(default_factory=now)


@dataclass(frozen=True)
class Validation:
    action_id: str
    name: str
    details: str
    id: str = field(default_factory=new_id)


@dataclass(frozen=True)
class AuditEntry:
    command: str
    user_name: str
    action_id: str | None = None
    detail: str = ""
    id: str = field(default_factory=new_id)
    at: datetime = field(default_factory=now)


@dataclass(frozen=True)
class LogLine:
    id: int  # rises with time, so a follower can ask for what came after it
    at: datetime
    text: str


@dataclass(frozen=True)
class Event:
    action_id: str
    kind: str
    gate: str | None = None
    id: str = field(default_factory=new_id)
    attempts: int = 0
    attend_at: datetime = field(default_factory=now)
