"""A site while it is being checked: what rendered, what did not, and the problems so far."""

from collections.abc import Sequence

from shipyard_design.documents import Document
from shipyard_design.fields import Field
from shipyard_design.problems import Problem
from shipyard_design.rendering import render_partly


class Draft:
    def __init__(self, documents: Sequence[Document], unread: str, need_parents: bool) -> None:
        self.problems: list[Problem] = []
        self.rendered, self._failed = render_partly(documents, self.problems, unread, need_parents)
        self._unread = unread

    def has_lost(self, schema: str, name: str) -> bool:
        """Whether the document may be absent only through a problem that is already reported."""
        return (schema, name) in self._failed or (schema in self._unread and name in self._unread)

    def has_lost_any(self, *prefixes: str) -> bool:
        """Likewise for any document whose schema starts with one of `prefixes`."""
        in_unread = any(prefix in self._unread for prefix in prefixes)
        return in_unread or any(schema.startswith(prefixes) for schema, _ in self._failed)

    def named_by(self, field: Field, schema: str, kind: str) -> Document | None:
        """The document of `schema` that `field` names."""
        name = field.name()
        if name is None:
            return None
        document = self.rendered.find(schema, name)
        if document is None and not self.has_lost(schema, name):
            near = field.hint(name, self.rendered.names(schema))
            field.report(f"names {name!r}, but the site has no such {schema} document{near}", kind)
        return document
