"""Opens, steers and closes actions. Each change is one transaction that begins by locking the action's row."""

import contextlib
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from deployment_strategies.errors import ShipyardError, Superseded
from shipyard_store import tables
from shipyard_store.database import Database
from shipyard_store.history import ACTIONS, select_actions
from shipyard_store.records import ENDED, PASSED, Action, AuditEntry, Event, Note, Step, StepState, Validation
from shipyard_store.revisions import Revisions, Tag

STEPS = tables.steps.c
Attachment = Note | Validation | AuditEntry | Event
TABLES = {Note: tables.notes, Validation: tables.validations, AuditEntry: tables.audit, Event: tables.events}


class Taken(ShipyardError):
    """The site lock, or the idempotency key, belongs to another action."""


def attach(connection: sa.Connection, *attachments: Attachment) -> None:
    for attachment in attachments:
        connection.execute(TABLES[type(attachment)].insert(), vars(attachment))


def add_audit_entry(database: Database, entry: AuditEntry) -> None:
    with database.writing() as connection:
        attach(connection, entry)


def open_action(database: Database, action: Action, outline: dict[str, Any], attachments: Sequence[Attachment]) -> None:
    try:
        with database.writing() as connection:
            connection.execute(
                tables.actions.insert(), {column.name: getattr(action, column.name) for column in ACTIONS}
            )
            connection.execute(tables.steps.insert(), [vars(step) | {"action_id": action.id} for step in action.steps])
            connection.execute(tables.outlines.insert(), {"action_id": action.id, "outline": outline})
            attach(connection, *attachments)
    except sa.exc.IntegrityError:
        raise Taken from None


class OpenAction:
    """An action that has not ended, locked for the length of a transaction."""

    def __init__(self, database: Database, connection: sa.Connection, action: Action) -> None:
        self._database, self.connection, self.action = database, connection, action

    def update(self, **values: Any) -> None:
        self.connection.execute(tables.actions.update().where(ACTIONS.id == self.action.id).values(**values))

    def update_step(self, name: str, **values: Any) -> None:
        this_step = (STEPS.action_id == self.action.id) & (STEPS.name == name)
        self.connection.execute(tables.steps.update().where(this_step).values(**values))

    def log(self, step: Step, lines: Sequence[str]) -> None:
        place = {"action_id": self.action.id, "step": step.name, "try_number": step.try_number, "at": tables.now()}
        if lines:
            # PostgreSQL cannot store NUL, and a peer's message may hold one.
            rows = [place | {"text": line.replace("\0", "")} for line in lines]
            self.connection.execute(tables.log_lines.insert(), rows)

    def fail_step(self, step: Step, failure: str) -> None:
        self.update_step(step.name, state=StepState.FAILED, ended_at=tables.now(), failure=failure)
        self.log(step, [f"Failed: {failure}"])
        summary, *rest = failure.splitlines()
        attach(
            self.connection,
            Note(self.action.id, step.name, "Failure", self.action.name, summary, 1, failure if rest else None),
        )

    def close(self, interruption: str) -> None:
        """End the action. The first step that has not ended fails with `interruption`, unless one has failed before."""
        steps = _read(self.connection, self.action.id).steps
        blamed = any(step.state == StepState.FAILED for step in steps)
        for step in steps:
            if step.state in ENDED:
                continue
            if step.state is None and blamed:
                self.update_step(step.name, state=StepState.UPSTREAM_FAILED)
            else:
                self.fail_step(step, interruption)
                blamed = True
        succeeded = all(step.state in PASSED for step in steps)
        self.update(ended_at=tables.now(), succeeded=succeeded, site_lock=None, paused=False, attend_at=tables.now())
        attach(self.connection, Event(self.action.id, "action_ended"))
        if self.action.applies_revision and self.action.revision_id:
            Revisions(self._database, self.connection).tag(
                self.action.revision_id, Tag.SUCCESS if succeeded else Tag.FAILURE
            )


def _read(connection: sa.Connection, action_id: str) -> Action:
    return select_actions(connection, sa.select(tables.actions).where(ACTIONS.id == action_id))[0]


def lock(connection: sa.Connection, action_id: str) -> None:
    still_open = tables.actions.update().where(ACTIONS.id == action_id, ACTIONS.ended_at.is_(None))
    if not connection.execute(still_open.values(progress_version=ACTIONS.progress_version + 1)).rowcount:
        raise Superseded(f"action {action_id} has ended, or never existed")


@contextlib.contextmanager
def changing(database: Database, action_id: str) -> Iterator[OpenAction]:
    """Raises Superseded if the action has ended."""
    with database.writing() as connection:
        lock(connection, action_id)
        yield OpenAction(database, connection, _read(connection, action_id))


def claim_due(database: Database, table: sa.Table, again_s: float) -> list[dict[str, Any]]:
    """The rows whose `attend_at` has come. It is put off by `again_s`, so that each goes to one process."""
    due = table.c.attend_at <= tables.now()
    with database.reading() as connection:
        if connection.scalar(sa.select(table.c.id).where(due).limit(1)) is None:
            return []
    with database.writing() as connection:
        put_off = table.update().where(due).values(attend_at=tables.now() + timedelta(seconds=again_s))
        return [dict(row) for row in connection.execute(put_off.returning(table)).mappings()]


def update_row(database: Database, table: sa.Table, row_id: str, **values: Any) -> None:
    with database.writing() as connection:
        connection.execute(table.update().where(table.c.id == row_id).values(**values))


def drop_event(database: Database, event_id: str) -> None:
    with database.writing() as connection:
        connection.execute(tables.events.delete().where(tables.events.c.id == event_id))
