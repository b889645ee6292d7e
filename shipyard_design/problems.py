"""What is wrong with a design, and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from deployment_strategies.errors import ShipyardError


class Level(StrEnum):
    ERROR = "Error"
    WARNING = "Warning"
    INFO = "Info"


@dataclass(frozen=True)
class Problem:
    kind: str  # a stable CamelCase name, such as SubstitutionSourceNotFound
    message: str  # never quotes a value that may be secret
    file: str | None = None
    line: int | None = None
    schema: str | None = None
    name: str | None = None
    level: Level = Level.ERROR

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        document = " ".join(filter(None, (self.schema, self.name)))
        return ": ".join(filter(None, (place, document, self.message)))


class DesignError(ShipyardError):
    """Carries every problem found, warnings included. At least one is an error."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n".join(str(problem) for problem in self.problems if problem.level is Level.ERROR))


def has_errors(problems: Iterable[Problem]) -> bool:
    return any(problem.level is Level.ERROR for problem in problems)


def in_reading_order(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    """By file and line, each problem once."""
    return tuple(sorted(dict.fromkeys(problems), key=lambda problem: (problem.file or "", problem.line or 0)))
