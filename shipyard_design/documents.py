"""One site document."""

from dataclasses import dataclass, field
from typing import Any

from shipyard_design.problems import Level, Problem


@dataclass(slots=True)
class Document:
    schema: str
    metadata: dict[str, Any]
    data: Any = field(repr=False)
    file: str | None = None
    line: int | None = None

    @property
    def name(self) -> str:
        return str(self.metadata["name"])

    def problem(self, kind: str, message: str, *path: str | int, level: Level = Level.ERROR) -> Problem:
        """A problem in this document. `path` leads from its root, as in ("data", "groups", 2), to the line."""
        return Problem(kind, message, self.file, self.line, self.schema, self.name, level)
