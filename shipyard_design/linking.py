"""Finds each document's parent and sources, and the order in which documents can be finished."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from shipyard_design.documents import LAYERING_POLICY, Document, Identity, canonical
from shipyard_design.fields import hint
from shipyard_design.ordering import dependencies_first, spell_cycle
from shipyard_design.problems import Level, Problem

PARENT_NOT_FOUND = "ParentNotFound"
_SELECTOR = ("metadata", "layeringDefinition", "parentSelector")


@dataclass(eq=False, slots=True)
class Link:
    """A document and those that it is made from."""

    document: Document
    parent: "Link | None" = None
    sources: "list[Link | None]" = field(default_factory=list)  # one for each substitution
    replaced_by: "Link | None" = None
    broken: bool = False  # for a reason that has been reported
    orphan: bool = False  # its parentSelector matches nothing

    @property
    def is_replacement(self) -> bool:
        return not self.document.is_control and bool(self.document.metadata.get("replacement"))

    @property
    def is_output(self) -> bool:
        return self.replaced_by is None and not self.document.layering.get("abstract")


class Linker:
    def __init__(self, documents: Sequence[Document], unread: str, problems: list[Problem]) -> None:
        """`unread` is text that could not be parsed. What it mentions is not reported as missing."""
        self.links = [Link(document) for document in documents]
        self._unread = unread
        self._problems = problems
        self._labelled: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
        self._matches: dict[frozenset[tuple[str, str]], list[Link]] = {}
        self._names: defaultdict[str, list[str]] = defaultdict(list)
        for index, document in enumerate(documents):
            self._names[document.schema].append(document.name)
            for pair in _pairs(document.metadata.get("labels", {})):
                self._labelled[pair].add(index)

    def in_order(self) -> list[Link]:
        ranks = self._layer_ranks()
        for link in self.links:
            self._place(link, ranks)
        named = self._by_identity()
        for link in self.links:
            if link.parent and link.parent.replaced_by and not link.is_replacement:
                link.parent = link.parent.replaced_by
            link.sources = [self._source(link, index, named) for index in range(len(link.document.substitutions))]
        order, cycles = dependencies_first({link: filter(None, (link.parent, *link.sources)) for link in self.links})
        for cycle in cycles:
            names = spell_cycle([" ".join(link.document.identity) for link in cycle])
            first, second = cycle[:2]
            path = ("metadata", "substitutions", first.sources.index(second)) if second in first.sources else _SELECTOR
            self._fail(first, "SubstitutionDependencyCycle", f"sources and parents form a cycle: {names}", *path)
        return order

    def _fail(self, link: Link, kind: str, message: str, *path: str | int) -> None:
        link.broken = True
        self._problems.append(link.document.problem(kind, message, *path))

    def _layer_ranks(self) -> dict[str, int] | None:
        policies = [link for link in self.links if link.document.schema == LAYERING_POLICY]
        if not policies:
            if self.links and LAYERING_POLICY not in self._unread:
                message = f"the site has no {LAYERING_POLICY} document to list its layers"
                self._problems.append(Problem("LayeringPolicyNotFound", message, self.links[0].document.file))
            return None
        for extra in policies[1:]:
            message = f"a site has one layering policy, and there is already {policies[0].document.describe()}"
            self._fail(extra, "DuplicateLayeringPolicy", message)
        data = policies[0].document.data
        order = data.get("layerOrder") if isinstance(data, dict) else None
        if not isinstance(order, list) or not all(isinstance(layer, str) for layer in order):
            return None  # the built-in schema reports it
        return {layer: rank for rank, layer in enumerate(order)}

    def _place(self, link: Link, ranks: Mapping[str, int] | None) -> None:
        document = link.document
        selector = document.layering.get("parentSelector")
        if document.layer is None:
            return
        if ranks is None:
            link.broken = link.broken or bool(selector)
        elif document.layer not in ranks:
            message = f"layer {document.layer!r} is not in the layering policy's layerOrder ({', '.join(ranks)})"
            self._fail(link, "InvalidDocumentLayer", message, "metadata", "layeringDefinition", "layer")
        elif selector:
            self._find_parent(link, selector, ranks)
        if link.is_replacement and not link.broken:
            self._replace_parent(link)

    def _candidates(self, selector: Mapping[str, Any]) -> list[Link]:
        pairs = frozenset(_pairs(selector))
        if pairs not in self._matches:
            holders = sorted((self._labelled[pair] for pair in pairs), key=len)
            self._matches[pairs] = [self.links[index] for index in sorted(set.intersection(*holders))]
        return self._matches[pairs]

    def _find_parent(self, link: Link, selector: Mapping[str, Any], ranks: Mapping[str, int]) -> None:
        child = link.document
        by_rank: dict[int, Link] = {}
        for candidate in self._candidates(selector):
            if candidate is link:
                continue
            other = candidate.document
            rank = ranks.get(other.layer or "")
            kind = "InvalidDocumentParent"
            if other.schema != child.schema or other.is_control:
                fault = "but a parent must be an ordinary document of the same schema"
            elif rank is None:
                link.broken = True  # the candidate's own layer is reported
                return
            elif rank >= ranks[child.layering["layer"]]:
                fault = f"whose layer {other.layer!r} is not more general than {child.layer!r}"
            elif rank in by_rank:
                kind = "IndeterminateDocumentParent"
                fault = f"and also {by_rank[rank].document.describe()}, both in layer {other.layer!r}"
            else:
                by_rank[rank] = candidate
                continue
            self._fail(link, kind, f"parentSelector matches {other.describe()}, {fault}", *_SELECTOR)
            return
        if self._unread and all(str(value) in self._unread for value in selector.values()):
            link.broken = True
        elif by_rank:
            link.parent = by_rank[max(by_rank)]
        elif not link.is_replacement:
            link.orphan = True
            message = f"no parent found: no document has the labels of parentSelector {canonical(selector)}"
            self._problems.append(child.problem(PARENT_NOT_FOUND, message, *_SELECTOR, level=Level.WARNING))

    def _replace_parent(self, link: Link) -> None:
        parent = link.parent
        if parent is None:
            fault = "needs a parent, and no parentSelector matches one"
        elif parent.document.name != link.document.name:
            fault = f"must have the name of its parent, {parent.document.describe()}"
        elif parent.is_replacement:
            fault = f"cannot replace {parent.document.describe()}, which is itself a replacement"
        elif parent.replaced_by:
            fault = f"cannot replace a parent that {parent.replaced_by.document.describe()} already replaces"
        else:
            parent.replaced_by = link
            return
        self._fail(link, "InvalidDocumentReplacement", f"a replacement {fault}", "metadata", "replacement")

    def _by_identity(self) -> dict[Identity, Link]:
        named: dict[Identity, Link] = {}
        for link in sorted(self.links, key=lambda link: link.parent is not None):
            if not link.is_replacement and (first := named.setdefault(link.document.identity, link)) is not link:
                message = (
                    f"has the schema and name of {first.document.describe()}; "
                    "rename it, or make it that document's child with `replacement: true`"
                )
                self._fail(link, "InvalidDocumentReplacement", message, "metadata", "name")
        for link in self.links:
            # A broken namesake stands in too, so that nothing is judged by data that was meant to be replaced.
            if link.is_replacement or link.broken:
                named[link.document.identity] = link
        return named

    def _source(self, link: Link, index: int, named: Mapping[Identity, Link]) -> Link | None:
        src = link.document.substitutions[index]["src"]
        schema, name = src["schema"], src["name"]
        source = named.get((schema, name))
        if source and not source.document.layering.get("abstract"):
            return source
        if source:
            fault = "is abstract, so it cannot be a source"
        elif name in self._unread and schema in self._unread:
            return None
        else:
            fault = "does not exist" + hint(name, self._names[schema], self._problems)
        message = f"substitution source {schema} {name} {fault}"
        path = ("metadata", "substitutions", index, "src", "name")
        self._problems.append(link.document.problem("SubstitutionSourceNotFound", message, *path))
        return None


def _pairs(labels: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(key, repr(value)) for key, value in labels.items()]
