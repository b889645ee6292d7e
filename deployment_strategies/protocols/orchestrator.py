"""The system that launches stacks on the deployed cloud."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol

from deployment_strategies.policy import Stack


class StackState(StrEnum):
    ABSENT = "absent"
    WORKING = "working"
    COMPLETE = "complete"
    FAILED = "failed"


@dataclass(frozen=True)
class StackReport:
    state: StackState
    key: str | None = None  # that of the last `apply` which the stack took
    reason: str | None = None  # on failure, the resource and its reason
    outputs: Mapping[str, Any] = field(default_factory=dict, repr=False)


class Orchestrator(Protocol):
    def check(self) -> str:
        """Prove the address and credentials, changing nothing. Returns a few words on what answered."""

    def apply(self, stack: Stack, key: str) -> None:
        """Start creating or updating the stack, unless it has taken this key. Refuses a stack that is not ours."""

    def look(self, name: str) -> StackReport: ...

    def delete(self, name: str) -> None:
        """Start deleting the stack, unless it is gone or going. Refuses a stack that is not ours."""
