"""Reads actions and what hangs on them. No cost here grows with the actions that are not asked for."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from shipyard_store import tables
from shipyard_store.database import Database
from shipyard_store.records import Action, AuditEntry, LogLine, Note, Step, Validation, lifecycle

ACTIONS = tables.actions.c


def select_actions(connection: sa.Connection, query: sa.Select[Any]) -> list[Action]:
    """`query` selects one action, or several with the newest first."""
    if not (rows := connection.execute(query).mappings().all()):
        return []
    steps = defaultdict(list)
    chosen = sa.select(query.subquery().c.id)
    owner = tables.steps.c.action_id
    # Without the range, PostgreSQL reads every step until it has analysed the table.
    of_chosen = sa.select(tables.steps).where(owner.between(rows[-1]["id"], rows[0]["id"]), owner.in_(chosen))
    for action_id, *step in connection.execute(of_chosen.order_by(tables.steps.c.position)):
        steps[action_id].append(Step(*step))
    return [Action(**row, steps=tuple(steps[row["id"]])) for row in rows]


def progress_version(connection: sa.Connection, action_id: str) -> int:
    return int(connection.execute(sa.select(ACTIONS.progress_version).where(ACTIONS.id == action_id)).scalar_one())


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def _actions(self, query: sa.Select[Any]) -> list[Action]:
        with self._database.reading() as connection:
            return select_actions(connection, query)

    def _first(self, *conditions: sa.ColumnElement[bool]) -> Action | None:
        query = sa.select(tables.actions).where(*conditions).order_by(ACTIONS.id.desc()).limit(1)
        return next(iter(self._actions(query)), None)

    def _rows(self, query: sa.Executable) -> list[dict[str, Any]]:
        with self._database.reading() as connection:
            return [dict(row) for row in connection.execute(query).mappings()]

    def action(self, action_id: str) -> Action | None:
        return self._first(ACTIONS.id == action_id)

    def actions(
        self, limit: int | None = None, before: str | None = None, since: datetime | None = None
    ) -> list[Action]:
        """Newest first. `before` is the id that ended the previous page."""
        query = sa.select(tables.actions).order_by(ACTIONS.id.desc()).limit(limit)
        if before is not None:
            query = query.where(ACTIONS.id < before)
        if since is not None:
            query = query.where(ACTIONS.created_at >= since)
        return self._actions(query)

    def created_at(self, name: str, moment: datetime) -> Action | None:
        return self._first(ACTIONS.name == name, ACTIONS.created_at == moment)

    def with_key(self, user: str, idempotency_key: str) -> Action | None:
        return self._first(ACTIONS.user_name == user, ACTIONS.idempotency_key == idempotency_key)

    def retry_of(self, action_id: str) -> Action | None:
        return self._first(ACTIONS.id > action_id, ACTIONS.retry_of == action_id)

    def lock_holder(self) -> Action | None:
        return self._first(ACTIONS.site_lock == 1)

    def last_applied(self, before: str, successfully: bool = False) -> Action | None:
        outcome = ACTIONS.succeeded.is_(True) if successfully else ACTIONS.succeeded.is_not(None)
        return self._first(ACTIONS.applies_revision.is_(True), outcome, ACTIONS.id < before)

    def latest(self, names: Collection[str], limit: int) -> list[Action]:
        query = sa.select(tables.actions).where(ACTIONS.name.in_(names)).order_by(ACTIONS.id.desc())
        return self._actions(query.limit(limit))

    def count_lifecycles(self) -> Counter[str]:
        facts = ACTIONS.succeeded, ACTIONS.paused
        counts: Counter[str] = Counter()
        for row in self._rows(sa.select(*facts, sa.func.count().label("actions")).group_by(*facts)):
            counts[lifecycle(row["succeeded"], row["paused"])] += row["actions"]
        return counts

    def outline(self, action_id: str) -> dict[str, Any]:
        query = sa.select(tables.outlines.c.outline).where(tables.outlines.c.action_id == action_id)
        return dict(self._rows(query)[0]["outline"])

    def notes(self, first_id: str, last_id: str, verbosity: int, of_steps: bool = True) -> list[Note]:
        """Those of the actions from `first_id` to `last_id`, oldest first."""
        notes = tables.notes.c
        query = sa.select(tables.notes).where(notes.action_id.between(first_id, last_id), notes.verbosity <= verbosity)
        query = query if of_steps else query.where(notes.step.is_(None))
        return [Note(**row) for row in self._rows(query.order_by(notes.at, notes.id))]

    def note(self, note_id: str) -> Note | None:
        rows = self._rows(sa.select(tables.notes).where(tables.notes.c.id == note_id))
        return Note(**rows[0]) if rows else None

    def validations(self, action_id: str) -> list[Validation]:
        query = sa.select(tables.validations).where(tables.validations.c.action_id == action_id)
        return [Validation(**row) for row in self._rows(query.order_by(tables.validations.c.id))]

    def audit_of(self, action_id: str) -> list[AuditEntry]:
        query = sa.select(tables.audit).where(tables.audit.c.action_id == action_id)
        return [AuditEntry(**row) for row in self._rows(query.order_by(tables.audit.c.at))]

    def audit(self, limit: int, before: str | None = None) -> list[AuditEntry]:
        """Newest first."""
        query = sa.select(tables.audit).order_by(tables.audit.c.id.desc()).limit(limit)
        query = query if before is None else query.where(tables.audit.c.id < before)
        return [AuditEntry(**row) for row in self._rows(query)]

    def log(self, action_id: str, step: str, try_number: int, after: int = 0) -> list[LogLine]:
        lines = tables.log_lines.c
        query = sa.select(lines.id, lines.at, lines.text).where(
            lines.action_id == action_id, lines.step == step, lines.try_number == try_number, lines.id > after
        )
        return [LogLine(**row) for row in self._rows(query.order_by(lines.id))]
