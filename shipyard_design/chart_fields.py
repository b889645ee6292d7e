"""Typed access to the fields of an Armada document. A wrong one becomes a Problem and reads as its default."""

import re
from dataclasses import dataclass
from typing import Any, TypeVar

from shipyard_design.documents import Document
from shipyard_design.problems import Problem

T = TypeVar("T")

_TYPE_NAMES = {str: "text", bool: "true or false", int: "a whole number", dict: "a map", list: "a list"}
# Nothing that has a meaning in a label selector.
_LABEL_KEY = re.compile(r"[\w./-]+", re.ASCII)
_LABEL_VALUE = re.compile(r"[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Field:
    document: Document
    problems: list[Problem]
    value: Any
    path: tuple[str | int, ...] = ("data",)

    def __getitem__(self, key: str) -> "Field":
        return Field(self.document, self.problems, self.get(dict[str, Any]()).get(key), (*self.path, key))

    def required(self) -> "Field":
        if self.value is None:
            self.complain("is required")
        return self

    def entries(self) -> list["Field"]:
        values = self.get(list[Any]())
        return [Field(self.document, self.problems, value, (*self.path, index)) for index, value in enumerate(values)]

    def get(self, default: T) -> T:
        if self.value is None:
            return default
        if isinstance(self.value, type(default)) and isinstance(self.value, bool) == isinstance(default, bool):
            return self.value
        self.complain(f"must be {_TYPE_NAMES[type(default)]}")
        return default

    def text(self, pattern: str = ".+", expected: str = "one line of text", default: str | None = None) -> str:
        """Required unless it has a default."""
        if self.value is None and default is not None:
            return default
        if isinstance(self.value, str) and re.fullmatch(pattern, self.value) and self.value.isprintable():
            return self.value
        self.complain("is required" if self.value is None else f"must be {expected}")
        return default or ""

    def seconds(self, default: int) -> int:
        value = self.get(default)
        if value <= 0:
            self.complain("must be a positive number of seconds")
        return value

    def labels(self) -> dict[str, str]:
        labels = self.get(dict[str, str]())
        for key, value in labels.items():
            if not (isinstance(value, str) and _LABEL_KEY.fullmatch(str(key)) and _LABEL_VALUE.fullmatch(value)):
                self[key].complain("is not a valid Kubernetes label")
        return labels

    def complain(self, message: str, kind: str = "InvalidChartDocument") -> None:
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)[1:]
        self.problems.append(self.document.problem(kind, f"{place} {message}", *self.path))
