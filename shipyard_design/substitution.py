"""Carries values from source documents into a document's data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shipyard_design import paths
from shipyard_design.documents import Document
from shipyard_design.limits import Copier
from shipyard_design.paths import Place, RenderError, Steps, Walker
from shipyard_design.patterns import Matcher
from shipyard_design.problems import Level, Problem
from shipyard_design.redaction import Secret, holds_secret, revealed

UNAVAILABLE: Any = object()  # in place of the data of a source that has its own problem


class Substituter:
    def __init__(self, copier: Copier, walker: Walker, matcher: Matcher, problems: list[Problem]) -> None:
        self._copier = copier
        self._walker = walker
        self._matcher = matcher
        self._problems = problems

    def substitute(self, document: Document, box: list[Any] | None, sources: Sequence[Any]) -> bool:
        """Writes into `box`, and says whether all went well. Without a box, only the sources are checked."""
        intact = box is not None
        for index, (entry, source) in enumerate(zip(document.substitutions, sources, strict=True)):
            value = None if source is UNAVAILABLE else self._read(document, index, source)
            if value is None:
                # Later destinations may rest on this one, so their failures would say nothing new.
                box, intact = None, False
            if box is None:
                continue
            for position, dest in enumerate(entry["dest"] if isinstance(entry["dest"], list) else [entry["dest"]]):
                try:
                    self._write(box, dest, value)
                except RenderError as error:
                    intact = False
                    place = ("metadata", "substitutions", index, "dest", position)
                    message = f"cannot substitute into {dest['path']}: {error}"
                    self._problems.append(document.problem("InvalidSubstitutionDestination", message, *place))
        return intact

    def _read(self, document: Document, index: int, data: Any) -> Any:
        src = document.substitutions[index]["src"]

        def report(kind: str, fault: str, level: Level = Level.ERROR) -> None:
            message = f"substitution from {src['path']} of {src['schema']} {src['name']}: {fault}"
            self._problems.append(
                document.problem(kind, message, "metadata", "substitutions", index, "src", level=level)
            )

        try:
            value = self._walker.first(data, paths.parse(src["path"])) if type(data) is dict else data
            if value is None:
                report("SubstitutionSourceDataNotFound", "the source has no value there")
            elif src.get("pattern"):
                part = self._extract(value, src["pattern"], src.get("match_group", 0))
                if part is not None:
                    return part
                report("SourcePatternNotMatched", "the pattern does not match, so all is taken", Level.WARNING)
        except RenderError as error:
            report("InvalidSubstitutionSource", str(error))
            return None
        return value

    def _extract(self, value: Any, pattern: str, group: int) -> Any:
        text = revealed(value)
        if not isinstance(text, str):
            raise RenderError("a pattern needs the value to be text")
        match = self._matcher.search(pattern, text)
        if match is None:
            return None
        if group > len(match.groups()) or match[group] is None:
            raise RenderError(f"the pattern's match has no group {group}")
        return Secret(match[group]) if type(value) is Secret else match[group]

    def _write(self, box: list[Any], dest: Mapping[str, Any], value: Any) -> None:
        steps = paths.parse(dest["path"])
        if dest.get("pattern"):
            self._rewrite(box, steps, dest, value)
        elif not steps and type(value) is dict and type(box[0]) is dict:
            box[0].update(self._copier.copy(value))
        else:
            self._check_creatable(box, steps)
            for container, key in self._walker.make(box, steps):
                container[key] = self._copier.copy(value, len(steps))

    def _check_creatable(self, box: list[Any], steps: Steps) -> None:
        """Refuses what Deckhand cannot create, so that a site which renders here renders there too."""
        for depth, step in enumerate(steps):
            if type(step) is str and "." in step and not self._walker.find(box, steps[: depth + 1]):
                raise RenderError("a key that contains a dot must already be in the data")
            if (
                type(step) is int
                and depth
                and type(steps[depth - 1]) is int
                and not self._walker.find(box, steps[:depth])
            ):
                raise RenderError("a list inside a list must already be in the data")

    def _rewrite(self, box: list[Any], steps: Steps, dest: Mapping[str, Any], value: Any) -> None:
        targets = self._walker.find(box, steps)
        if not targets:
            raise RenderError("a pattern needs text to work on, and there is nothing at that path")
        self._matcher.check(dest["pattern"])  # a bad pattern is a mistake even where it meets no text
        replacement = str(revealed(value))
        self._copier.spend(characters=len(replacement))
        is_secret = holds_secret(value)
        for container, key in targets:
            if "recurse" in dest and isinstance(container[key], dict | list):
                places = list(self._texts_below(container[key], dest["recurse"]["depth"]))
            elif _is_text(container[key]):
                places = [(container, key)]
            else:
                raise RenderError("a pattern needs text to work on, or a map or list and `recurse`")
            for holder, slot in places:
                old = holder[slot]
                text, count = self._matcher.replace(dest["pattern"], replacement, revealed(old), self._copier)
                if count:
                    holder[slot] = Secret(text) if is_secret or type(old) is Secret else text

    def _texts_below(self, container: Any, depth: int) -> Iterator[Place]:
        for _, key in self._walker.members(container) if depth else ():
            if isinstance(container[key], dict | list):
                yield from self._texts_below(container[key], depth - 1)
            elif _is_text(container[key]):
                yield container, key


def _is_text(value: Any) -> bool:
    return isinstance(value.value if type(value) is Secret else value, str)
