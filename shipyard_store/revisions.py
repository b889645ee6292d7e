"""Immutable revisions of the site's documents. A collection's content is opaque here, and encrypted."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa
from ulid import ULID

from shipyard_store import tables
from shipyard_store.database import Database
from shipyard_store.records import AuditEntry


class Tag(StrEnum):
    COMMITTED = "committed"
    SUCCESS = "site-action-success"
    FAILURE = "site-action-failure"


@dataclass(frozen=True)
class Content:
    id: str
    edition: str  # two contents with one edition hold the same documents


class Revisions:
    """The revisions as one transaction sees them. Revision 0 has no collections."""

    def __init__(self, database: Database, connection: sa.Connection) -> None:
        self._database, self._connection = database, connection

    def newest(self) -> int:
        return self._connection.scalar(sa.select(sa.func.max(tables.revisions.c.id))) or 0

    def created_at(self, revision_id: int) -> datetime:
        query = sa.select(tables.revisions.c.created_at).where(tables.revisions.c.id == revision_id)
        moment: datetime = self._connection.execute(query).scalar_one()
        return moment

    def tagged(self, *tags: Tag, limit: int | None = None) -> list[int]:
        """Newest first."""
        revision_id = tables.tags.c.revision_id
        query = sa.select(revision_id).distinct().where(tables.tags.c.tag.in_(tags)).order_by(revision_id.desc())
        return list(self._connection.scalars(query.limit(limit)))

    def newest_tagged(self, *tags: Tag) -> int | None:
        return next(iter(self.tagged(*tags, limit=1)), None)

    def collections(self, revision_id: int) -> dict[str, Content]:
        query = (
            sa.select(tables.collections.c.name, tables.contents.c.id, tables.contents.c.edition)
            .join(tables.contents)
            .where(tables.collections.c.revision_id == revision_id)
        )
        return {name: Content(*content) for name, *content in sorted(self._connection.execute(query))}

    def read(self, content: Content) -> bytes:
        query = sa.select(tables.contents.c.sealed).where(tables.contents.c.id == content.id)
        return self._database.sealer.open(self._connection.execute(query).scalar_one())

    def add_content(self, clear: bytes, same_as: Content | None = None) -> Content:
        key = str(ULID())
        content = Content(key, same_as.edition if same_as else key)
        self._connection.execute(
            tables.contents.insert(), vars(content) | {"sealed": self._database.sealer.seal(clear)}
        )
        return content

    def add_revision(self, collections: Mapping[str, Content], user: str) -> int:
        revision_id = self.newest() + 1
        self._connection.execute(
            tables.revisions.insert(), {"id": revision_id, "created_at": tables.now(), "user_name": user}
        )
        rows = [{"revision_id": revision_id, "name": name, "content_id": each.id} for name, each in collections.items()]
        self._database.upsert(self._connection, tables.collections, rows)
        return revision_id

    def tag(self, revision_id: int, tag: Tag) -> None:
        self._database.upsert(self._connection, tables.tags, [{"tag": tag, "revision_id": revision_id}])

    def audit(self, entry: AuditEntry) -> None:
        self._connection.execute(tables.audit.insert(), vars(entry))


@contextlib.contextmanager
def reading(database: Database) -> Iterator[Revisions]:
    with database.reading() as connection:
        yield Revisions(database, connection)


@contextlib.contextmanager
def writing(database: Database) -> Iterator[Revisions]:
    """One writer at a time, across workers and hosts. On SQLite this holds up every other write, so be brief."""
    with database.writing() as connection:
        connection.execute(tables.site.update().values(writes=tables.site.c.writes + 1))
        yield Revisions(database, connection)
