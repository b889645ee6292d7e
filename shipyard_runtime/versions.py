"""The named versions of the site's documents, and how two of them differ."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from shipyard_design import changes
from shipyard_design.documents import Document, load_documents, to_yaml
from shipyard_design.problems import DesignError
from shipyard_design.redaction import redact_unrendered
from shipyard_design.rendering import Rendered, render
from shipyard_runtime.errors import Broken, Invalid, NotFound
from shipyard_runtime.runtime import Runtime
from shipyard_store import revisions
from shipyard_store.records import new_id
from shipyard_store.revisions import Content, Revisions, Tag

ROLLBACK, APPLIED = "rollback", "applied"  # two more names, which only a diff takes


class Version(StrEnum):
    """Oldest first."""

    SUCCESSFUL_SITE_ACTION = "successful_site_action"
    LAST_SITE_ACTION = "last_site_action"
    COMMITTED = "committed"
    BUFFER = "buffer"


@dataclass(frozen=True)
class Versions:
    """The versions at one moment. One that does not exist is revision 0, which has no collections."""

    ids: Mapping[str, int]
    collections: Mapping[int, Mapping[str, Content]]  # by revision

    @classmethod
    def read(cls, view: Revisions) -> "Versions":
        newest, committed = view.newest(), view.newest_tagged(Tag.COMMITTED) or 0
        ids: dict[str, int] = {
            Version.SUCCESSFUL_SITE_ACTION: view.newest_tagged(Tag.SUCCESS) or 0,
            Version.LAST_SITE_ACTION: view.newest_tagged(Tag.SUCCESS, Tag.FAILURE) or 0,
            Version.COMMITTED: committed,
            Version.BUFFER: newest if newest > committed else 0,
        }
        return cls(ids, {each: view.collections(each) for each in set(ids.values())})

    @property
    def committed(self) -> int:
        return self.ids[Version.COMMITTED]

    @property
    def newest(self) -> int:
        return self.ids[Version.BUFFER] or self.committed

    @property
    def in_buffer(self) -> list[str]:
        return [name for name, status in self.statuses(self.committed, self.newest).items() if status != "unmodified"]

    def require(self, version: str) -> int:
        if not self.ids[version]:
            raise NotFound("No documents to retrieve", f"There is no {version} version")
        return self.ids[version]

    def statuses(self, base_id: int, new_id: int) -> dict[str, str]:
        base, new = self.collections[base_id], self.collections[new_id]
        return {name: _status(base.get(name), new.get(name)) for name in sorted({*base, *new})}


def _status(base: Content | None, new: Content | None) -> str:
    if base and new:
        return "unmodified" if base.edition == new.edition else "modified"
    return "created" if new else "deleted"


def current(runtime: Runtime) -> Versions:
    with revisions.reading(runtime.database) as view:
        return Versions.read(view)


def compare(runtime: Runtime, names: Sequence[str]) -> list[dict[str, Any]]:
    chosen = [version for version in Version if version in names]
    if len(names) != 2 or len(chosen) != 2:
        raise Invalid("Invalid versions", f"Give `versions` twice, with two of {', '.join(Version)}")
    versions, (base, new) = current(runtime), chosen
    base_id, new_id = (
        versions.ids[each] if each in (Version.COMMITTED, Version.BUFFER) else versions.require(each) for each in chosen
    )
    new_id = new_id or base_id
    return [
        {
            "collection_name": name,
            "base_version": base,
            "base_revision": base_id,
            "base_status": "not present" if status == "created" else "present",
            "new_version": new,
            "new_revision": new_id,
            "new_status": status,
        }
        for name, status in versions.statuses(base_id, new_id).items()
    ]


def read_content(runtime: Runtime, content: Content) -> list[Document]:
    with revisions.reading(runtime.database) as view:
        return load_documents(view.read(content))


def collection_yaml(runtime: Runtime, collection: str, version: str, cleartext: bool) -> tuple[int, bytes]:
    """The revision, and the collection as it was uploaded."""
    versions = current(runtime)
    revision_id = versions.require(version)
    if version == Version.BUFFER and collection not in versions.in_buffer:
        raise NotFound("No documents to retrieve", f"The buffer does not hold collection {collection}")
    content = versions.collections[revision_id].get(collection)
    documents = read_content(runtime, content) if content else []
    return revision_id, _stream(
        documents if cleartext else redact_unrendered(documents), revision_id, lambda _: collection
    )


# Drydock fetches the same revision for every task and every node.
@functools.lru_cache(maxsize=2)
def rendered_yaml(runtime: Runtime, revision_id: int, cleartext: bool) -> bytes:
    if not 0 <= revision_id <= current(runtime).newest:
        raise NotFound("Revision not found", f"There is no revision {revision_id}")
    collections = runtime.documents(revision_id)
    try:
        rendered = _render(collections)
    except DesignError as error:
        raise Broken("Unable to render documents", f"Revision {revision_id} has errors", error.problems) from None
    owners = {(each.identity, each.layer): name for name, documents in collections.items() for each in documents}
    shown = rendered.documents if cleartext else rendered.redacted()
    return _stream(shown, revision_id, lambda each: owners[each.identity, each.layer])


def _stream(documents: Sequence[Document], revision_id: int, owner: Callable[[Document], str]) -> bytes:
    """With the two keys that Deckhand adds to each document."""
    ids = itertools.count(1)
    return to_yaml(
        documents, lambda each: {"id": next(ids), "status": {"bucket": owner(each), "revision": revision_id}}
    ).encode()


def _render(collections: Mapping[str, Sequence[Document]]) -> Rendered:
    return render([each for documents in collections.values() for each in documents])


def diff(runtime: Runtime, old: str, new: str) -> changes.Changes:
    """Raises DesignError if either cannot be rendered."""
    return changes.compare(*(_render(runtime.documents(_resolve(runtime, name))) for name in (old, new)))


def diff_with(runtime: Runtime, old: str, documents: list[Document], collection: str | None) -> changes.Changes:
    """`documents` are the whole site, or else that one collection. Raises DesignError."""
    stored = runtime.documents(_resolve(runtime, old))
    return changes.compare(
        _render(stored), _render(stored | {collection: documents}) if collection else render(documents)
    )


def _resolve(runtime: Runtime, name: str) -> int:
    if name in (ROLLBACK, APPLIED):
        action = runtime.history.last_applied(before=new_id(), successfully=name == ROLLBACK)
        if not (action and action.revision_id):
            raise NotFound(
                "No documents to compare", f"No site action has {'ended' if name == APPLIED else 'succeeded'}"
            )
        return action.revision_id
    versions = current(runtime)
    if name == Version.BUFFER:
        return versions.newest
    return versions.committed if name == Version.COMMITTED else versions.require(name)
