"""The JSONPath expressions that layering and substitution use: reading, writing and naming places in data."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from types import EllipsisType
from typing import Any

from shipyard_design import limits
from shipyard_design.limits import Copier, LimitExceeded

Step = str | int | slice | EllipsisType  # a key, an index, some elements, or every key
Steps = tuple[Step, ...]
Place = tuple[Any, Any]  # a map and a key, or a list and an index

_NAME = r"""[^.\[\]'"*\s$,|&()`]+"""
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_INDEX = r"-?[0-9]{1,9}"
_STEP = re.compile(
    rf"""\.(?P<name>{_NAME}) | \.(?P<quoted>{_QUOTED}) | (?P<keys>\.\*)
    | \.?\[\s*(?:
        (?P<index>{_INDEX}) | (?P<bracketed>{_QUOTED}) | (?P<word>[A-Za-z_][\w-]*)
        | \* | (?P<start>{_INDEX})?:(?P<stop>{_INDEX})?
    )\s*\]""",
    re.VERBOSE,
)


class RenderError(Exception):
    """One action or substitution cannot be carried out. The text names no value."""


@lru_cache(maxsize=8192)
def parse(path: str) -> Steps:
    rest = path.strip().removeprefix("$")
    if rest in ("", "."):
        return ()
    if rest[0] not in ".[":
        rest = "." + rest
    steps: list[Step] = []
    position = 0
    while position < len(rest):
        match = _STEP.match(rest, position)
        if not match:
            raise RenderError("it is not a path such as .a.b, .a[0], .a[*] or .a.'x.y'")
        steps.append(_step(match))
        limits.check_depth(len(steps))
        position = match.end()
    return tuple(steps)


def _step(match: re.Match[str]) -> Step:
    if name := match["name"] or match["word"]:
        return name
    if quoted := match["quoted"] or match["bracketed"]:
        return re.sub(r"\\(.)", r"\1", quoted[1:-1])
    if match["index"]:
        return int(match["index"])
    if match["keys"]:
        return ...
    return slice(*(int(bound) if bound else None for bound in match.group("start", "stop")))


def spell(steps: Iterable[Step]) -> str:
    """A path as messages show it: data.groups[2].name."""
    return "".join(map(_spell_step, steps)).removeprefix(".")


def _spell_step(step: Step) -> str:
    if isinstance(step, str):
        return f".{step}" if re.fullmatch(_NAME, step) and step.isprintable() else f".{step!r}"
    return f"[{step}]" if isinstance(step, int) else "[*]"


def _is_wild(step: Step) -> bool:
    return not isinstance(step, str | int)


class Walker:
    """Follows paths, within one allowance for how many values they may visit.

    Data is passed in a box, a list that holds it alone, so that the root is a place like any other.
    """

    def __init__(self, copier: Copier) -> None:
        self._copier = copier
        self._visits_left = limits.MAX_VISITED_VALUES

    def members(self, container: Any) -> list[Place]:
        self._visits_left -= len(container)
        if self._visits_left < 0:
            raise LimitExceeded(f"wildcards and recurse visit more than {limits.MAX_VISITED_VALUES:,} values")
        return [(container, key) for key in (container if type(container) is dict else range(len(container)))]

    def find(self, box: list[Any], steps: Sequence[Step]) -> list[Place]:
        """The places that exist, in document order."""
        places: list[Place] = [(box, 0)]
        for step in steps:
            places = [place for container, key in places for place in self._follow(container[key], step)]
        return places

    def first(self, data: Any, steps: Steps) -> Any:
        """The value of the first match, or None."""
        return next((container[key] for container, key in self.find([data], steps)), None)

    def _follow(self, value: Any, step: Step) -> list[Place]:
        if type(value) is dict:
            if isinstance(step, str):
                return [(value, step)] if step in value else []
            return self.members(value) if step is ... else []
        if type(value) is list:
            if isinstance(step, int):
                return [(value, step)] if -len(value) <= step < len(value) else []
            return self.members(value)[step] if isinstance(step, slice) else []
        return []

    def make(self, box: list[Any], steps: Steps) -> list[Place]:
        """The places that exist or, when there are none, new ones."""
        if existing := self.find(box, steps):
            return existing
        places: list[Place] = [(box, 0)]
        for depth, step in enumerate(steps):
            if _is_wild(step):
                places = [place for container, key in places for place in self._follow(container[key], step)]
            else:
                places = [self._open(container[key], steps, depth) for container, key in places]
        if not places:
            raise RenderError("its wildcard matches nothing")
        return places

    def _open(self, container: Any, steps: Steps, depth: int) -> Place:
        step = steps[depth]
        blank: Any = [] if depth + 1 < len(steps) and isinstance(steps[depth + 1], int) else {}
        if isinstance(step, str) and type(container) is dict:
            self._copier.spend(1, len(step))
            container.setdefault(step, blank)
        elif isinstance(step, int) and type(container) is list:
            if step < -len(container):
                raise RenderError(f"{spell(('data', *steps[:depth]))} has no element {step}")
            if step >= len(container):
                self._copier.spend(step + 1 - len(container))
                container.extend({} for _ in range(step - len(container)))
                container.append(blank)
        else:
            raise RenderError(f"{spell(('data', *steps[:depth]))} is not a {'map' if type(step) is str else 'list'}")
        return container, step
