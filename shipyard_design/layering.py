"""Builds a child's data from its parent's by the child's actions."""

from typing import Any

from shipyard_design import paths
from shipyard_design.documents import Document
from shipyard_design.limits import Copier
from shipyard_design.paths import RenderError, Steps, Walker
from shipyard_design.problems import Level, Problem


class Layerer:
    def __init__(self, copier: Copier, walker: Walker, problems: list[Problem]) -> None:
        self._copier = copier
        self._walker = walker
        self._problems = problems

    def layer(self, child: Document, inherited: Any) -> list[Any] | None:
        """The child's data in a box, or None after a problem."""
        box = [self._copier.copy(inherited)]
        failed = False
        for index, action in enumerate(child.layering["actions"]):
            method, path = action["method"], action["path"]
            place = ("metadata", "layeringDefinition", "actions", index)
            try:
                steps = paths.parse(path)
                if steps[:1] == ("data",) and not any(_has_data_key(data) for data in (child.data, box[0])):
                    # Sites written for Deckhand may spell a path from the document's root.
                    steps = steps[1:]
                    message = f"action path {path} is taken as .{paths.spell(steps)}; paths start inside data"
                    self._problems.append(child.problem("ActionPathPrefix", message, *place, level=Level.WARNING))
                if method == "delete":
                    self._delete(box, steps)
                else:
                    self._take(box, steps, child.data, merge=method == "merge")
            except RenderError as error:
                failed = True
                self._problems.append(
                    child.problem("InvalidLayeringAction", f"cannot {method} {path}: {error}", *place)
                )
        return None if failed else box

    def _delete(self, box: list[Any], steps: Steps) -> None:
        if not steps:
            box[0] = {}
            return
        if self._walker.first(box[0], steps) is None:
            raise RenderError("the data built from the parent has nothing there")
        for container, key in reversed(self._walker.find(box, steps)):
            del container[key]

    def _take(self, box: list[Any], steps: Steps, own: Any, merge: bool) -> None:
        value = self._walker.first(own, steps)
        if value is None:
            raise RenderError("this document's data has nothing there")
        for container, key in self._walker.make(box, steps):
            copy = self._copier.copy(value, len(steps))
            container[key] = _merged(container[key], copy) if merge else copy


def _has_data_key(data: Any) -> bool:
    return isinstance(data, dict) and "data" in data


def _merged(base: Any, over: Any) -> Any:
    if type(base) is not dict or type(over) is not dict:
        return over
    for key, value in over.items():
        base[key] = _merged(base.get(key), value)
    return base
