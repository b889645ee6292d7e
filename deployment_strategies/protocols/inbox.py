"""Where signals and approvals for an action's gates arrive."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Answer:
    sender: str  # a signal's id, or the user who approved or rejected
    success: bool
    reason: str = ""


class Inbox(Protocol):
    def signals(self, gate: str) -> Sequence[Answer]:
        """One for each distinct id."""

    def forget(self, nodes: Sequence[str]) -> None:
        """These nodes have been wiped, so what they have signalled no longer holds."""

    def decision(self, gate: str) -> Answer | None: ...
