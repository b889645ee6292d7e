"""A service that has its own opinion of a design."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable


@dataclass(frozen=True)
class Finding:
    message: str
    level: str  # Error, Warning or Info
    source: str
    name: str | None = None
    diagnostic: str | None = None
    documents: tuple[tuple[str, str], ...] = ()  # schema and name


@runtime_checkable
class DesignValidator(Protocol):
    def validate_design(self, timeout_s: float) -> Sequence[Finding]:
        """A design that the service rejects gives at least one finding of level Error."""
