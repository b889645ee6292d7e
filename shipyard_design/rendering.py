"""Layers, substitutes and checks documents."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from shipyard_design import limits, parsing, redaction
from shipyard_design.documents import Document, Identity
from shipyard_design.layering import Layerer
from shipyard_design.limits import Copier, LimitExceeded
from shipyard_design.linking import Link, Linker
from shipyard_design.paths import Walker
from shipyard_design.patterns import Matcher
from shipyard_design.problems import DesignError, Level, Problem, has_errors, in_reading_order
from shipyard_design.schemas import SchemaChecker
from shipyard_design.substitution import UNAVAILABLE, Substituter


class Rendered:
    """The concrete and control documents of a site, in clear and in their input order. Treat them as read-only."""

    def __init__(self, outputs: dict[Link, Any], order: list[Link], problems: list[Problem]) -> None:
        self.documents = [link.document.with_data(data) for link, data in outputs.items()]
        self.warnings = tuple(problem for problem in in_reading_order(problems) if problem.level is not Level.ERROR)
        self._outputs = list(outputs)
        self._order = order
        self._by_schema: defaultdict[str, dict[str, Document]] = defaultdict(dict)
        for document in self.documents:
            self._by_schema[document.schema][document.name] = document

    def find(self, schema: str, name: str) -> Document | None:
        return self._by_schema.get(schema, {}).get(name)

    def of_schema(self, schema: str) -> list[Document]:
        return list(self._by_schema.get(schema, {}).values())

    def names(self, schema: str) -> Collection[str]:
        return self._by_schema.get(schema, {}).keys()

    def redacted(self) -> list[Document]:
        """The same documents with a placeholder for each value that is a secret or was made from one."""
        return [link.document.with_data(redaction.hidden(self._marked[link])) for link in self._outputs]

    def scrub(self, text: str) -> str:
        """`text` without the site's secret values."""
        return self._scrubber.scrub(text)

    def secrets_under(self, key: str, schemas: Collection[str]) -> set[Any]:
        """The secret values under that key of the data, in the documents of these schemas."""
        marked = (self._marked_data(link) for link in self._outputs if link.document.schema in schemas)
        return {secret for data in marked if isinstance(data, dict) for secret in redaction.secrets_in(data.get(key))}

    def holders_of_secrets(self, among: Collection[object]) -> set[Identity]:
        """Those of the identities whose documents hold a secret value."""
        links = (link for link in self._outputs if link.document.identity in among)
        return {link.document.identity for link in links if redaction.holds_secret(self._marked_data(link))}

    def _marked_data(self, link: Link) -> Any:
        # A document that is made from no other needs no second rendering.
        return self._marked[link] if link.parent or link.sources else _as_written(link)

    @cached_property
    def _marked(self) -> dict[Link, Any]:
        # Rendered a second time, as most callers never ask. The patterns have already shown that they end.
        return _finish(self._order, Matcher(math.inf), [], mark=True)

    @cached_property
    def _scrubber(self) -> redaction.Scrubber:
        return redaction.Scrubber(redaction.secrets_in([*self._marked.values(), *map(_as_written, self._order)]))


def _as_written(link: Link) -> Any:
    return redaction.mark_secrets(link.document, link.document.data)


def render(documents: Sequence[Document]) -> Rendered:
    """Raises DesignError with every problem. Never changes `documents`."""
    return _render(documents, [], "")


def render_paths(paths: Sequence[Path]) -> Rendered:
    """`render` for files. When some cannot be parsed, it reports the problems of the others as well."""
    parsed = parsing.read_site_files(paths)
    return _render(parsed.documents, list(parsed.problems), parsed.unread)


def _render(documents: Sequence[Document], problems: list[Problem], unread: str) -> Rendered:
    rendered, _ = render_partly(documents, problems, unread)
    if has_errors(problems):
        raise DesignError(in_reading_order(problems))
    return rendered


def render_partly(
    documents: Sequence[Document], problems: list[Problem], unread: str = "", need_parents: bool = False
) -> tuple[Rendered, set[Identity]]:
    """What can be rendered, and the identities of what cannot. Raises DesignError only at a limit.

    With `need_parents`, a document whose parentSelector matches nothing is among those that cannot.
    """
    linker = Linker(documents, unread, problems)
    order = linker.in_order()
    if need_parents:
        for link in order:
            link.broken = link.broken or link.orphan
    matcher = Matcher()
    finished = _finish(order, matcher, problems, mark=False)
    failed = {link.document.identity for link in order if link.is_output and link not in finished}
    outputs = {link: finished[link] for link in linker.links if link.is_output and link.document.identity not in failed}
    rendered = Rendered(outputs, order, problems)
    SchemaChecker(matcher, problems).check(rendered.documents)
    return rendered, failed


def _finish(order: list[Link], matcher: Matcher, problems: list[Problem], mark: bool) -> dict[Link, Any]:
    """The data of each document that has no problem and rests on none that has."""
    copier = Copier("layering and substitutions", limits.MAX_COPIED_VALUES, limits.MAX_COPIED_CHARACTERS)
    walker = Walker(copier)
    layerer = Layerer(copier, walker, problems)
    substituter = Substituter(copier, walker, matcher, problems)
    finished: dict[Link, Any] = {}
    for link in order:
        document = link.document
        try:
            if link.broken or (link.parent and link.parent not in finished):
                box = None
            elif link.parent:
                box = layerer.layer(document, finished[link.parent])
            else:
                box = [copier.copy(document.data) if link.sources else document.data]
            sources = [finished.get(source, UNAVAILABLE) if source else UNAVAILABLE for source in link.sources]
            if substituter.substitute(document, box, sources) and box:
                finished[link] = redaction.mark_secrets(document, box[0]) if mark else box[0]
        except LimitExceeded as error:
            raise DesignError([*problems, document.problem("LimitExceeded", str(error))]) from None
    return finished
