"""Reads typed values out of a document, and notes what is wrong instead of stopping at it."""

from collections.abc import Collection
from typing import Any, Self

from deployment_strategies.wording import near_miss
from shipyard_design.documents import Document
from shipyard_design.paths import spell
from shipyard_design.problems import Level, Problem

_ABSENT: Any = object()
_KINDS = {
    dict: "a map",
    list: "a list",
    str: "text",
    bool: "a boolean",
    int: "a number",
    float: "a decimal number",
    type(None): "null",
}
# Past this many problems the reader needs no more hints, and looking for them would not be linear.
_MAX_HINTS = 200


def kind_of(value: Any) -> str:
    """What a message says in place of a value, which may be secret."""
    return _KINDS[type(value)]


def hint(word: str, known: Collection[str], problems: Collection[Problem]) -> str:
    """The end of a message that offers a near miss, or nothing."""
    near = near_miss(word, known) if len(problems) < _MAX_HINTS else None
    return f"; did you mean {near!r}?" if near else ""


class Field:
    """One place in a document. A reading method gives its default where the value is absent or wrong."""

    __slots__ = ("document", "kind", "path", "problems", "value")

    def __init__(
        self, document: Document, kind: str, problems: list[Problem], value: Any, path: tuple[str | int, ...] = ()
    ) -> None:
        self.document = document
        self.kind = kind
        self.problems = problems
        self.value = value
        self.path = path

    @classmethod
    def data_of(cls, document: Document, kind: str, problems: list[Problem]) -> Self:
        return cls(document, kind, problems, document.data, ("data",))

    def __getitem__(self, key: str) -> Self:
        return self._at(self.value.get(key, _ABSENT) if type(self.value) is dict else _ABSENT, key)

    def _at(self, value: Any, *steps: str | int) -> Self:
        return type(self)(self.document, self.kind, self.problems, value, self.path + steps)

    @property
    def present(self) -> bool:
        return self.value is not _ABSENT

    def nullable(self) -> Self:
        """The same field, with null taken as absent."""
        return self._at(_ABSENT) if self.value is None else self

    def report(self, predicate: str, kind: str | None = None, level: Level = Level.ERROR) -> None:
        message = f"{spell(self.path) or 'the document'} {predicate}"
        self.problems.append(self.document.problem(kind or self.kind, message, *self.path, level=level))

    def hint(self, word: str, known: Collection[str]) -> str:
        return hint(word, known, self.problems)

    def _is(self, expected: type, wanted: str) -> bool:
        if type(self.value) is expected:
            return True
        if self.present:
            needs_quotes = expected is str and isinstance(self.value, int | float)
            self.report(f"must be {wanted}, not {kind_of(self.value)}" + ("; put it in quotes" if needs_quotes else ""))
        return False

    def mapping(self, known: Collection[str] | None = None, required: Collection[str] = ()) -> dict[str, Any]:
        """`known`, when given, holds every key that is allowed."""
        if not self._is(dict, "a map"):
            return {}
        found: dict[str, Any] = self.value
        hints = ""
        if known is not None:
            for key in found:
                if key not in known:
                    near = self.hint(key, known)
                    self[key].report("is not a known key" + (near or f"; the keys are {', '.join(known)}"))
                    hints += near
        for key in required:
            # A misspelt key is one mistake, not two.
            if key not in found and repr(key) not in hints:
                self[key].report("is required")
        return found

    def items(self) -> list[Self]:
        return [self._at(value, index) for index, value in enumerate(self.value)] if self._is(list, "a list") else []

    def text(self) -> str | None:
        return self.value if self._is(str, "text") else None

    def name(self) -> str | None:
        if self.value == "":
            self.report("must not be empty")
        return self.text() or None

    def texts(self) -> tuple[str, ...]:
        return tuple(item.value for item in self.items() if item.text() is not None)

    def choice(self, *options: str) -> str | None:
        text = self.text()
        if text is None or text in options:
            return text
        self.report(f"must be {' or '.join(options)}")
        return None

    def flag(self, default: bool = False) -> bool:
        return self.value if self._is(bool, "true or false") else default

    def number(self, least: int, most: int = 2**31 - 1) -> int | None:
        if not self._is(int, "a whole number"):
            return None
        if least <= self.value <= most:
            return int(self.value)
        bounded = self.value > most or most < 2**31 - 1
        self.report(f"must be from {least} to {most}" if bounded else f"must be at least {least}")
        return None


def given(**values: Any) -> dict[str, Any]:
    """The keyword arguments that are not None, so that a dataclass's defaults fill in the rest."""
    return {key: value for key, value in values.items() if value is not None}
