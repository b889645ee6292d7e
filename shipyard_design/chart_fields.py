"""The fields of an Armada document, where null means absent and only what is read is checked."""

import re
from typing import Self

from shipyard_design.fields import Field

# Nothing that has a meaning in a label selector.
_LABEL_KEY = re.compile(r"[\w./-]+", re.ASCII)
_LABEL_VALUE = re.compile(r"[\w.-]*", re.ASCII)


class ChartField(Field):
    def __getitem__(self, key: str) -> Self:
        self.mapping()
        return super().__getitem__(key).nullable()

    def required(self) -> Self:
        if not self.present:
            self.report("is required")
        return self

    def line(self, pattern: str = ".+", expected: str = "one line of text", default: str | None = None) -> str:
        """Required unless it has a default."""
        if not self.present and default is not None:
            return default
        if isinstance(self.value, str) and re.fullmatch(pattern, self.value) and self.value.isprintable():
            return self.value
        self.report(f"must be {expected}" if self.present else "is required")
        return default or ""

    def labels(self) -> dict[str, str]:
        labels = self.mapping()
        for key, value in labels.items():
            if not (isinstance(value, str) and _LABEL_KEY.fullmatch(key) and _LABEL_VALUE.fullmatch(value)):
                self[key].report("is not a valid Kubernetes label")
        return labels
