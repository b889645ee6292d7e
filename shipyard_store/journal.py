"""The engine's records in the store, written only by the newest copy of a step."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from deployment_strategies.errors import Superseded
from deployment_strategies.progress import R, Record
from shipyard_store import actions, tables
from shipyard_store.actions import STEPS, OpenAction
from shipyard_store.database import Database
from shipyard_store.history import ACTIONS
from shipyard_store.records import Action, Event, Step, StepState

PROGRESS = tables.progress.c
SITE = "site"
# The fields of a record that may quote a back end.
QUOTING = ("reason", "detail")


class StoredRecords:
    def __init__(self, database: Database, action_id: str, connection: sa.Connection | None = None) -> None:
        self._database, self._action_id, self._connection = database, action_id, connection

    def load(self, kind: type[R]) -> dict[str, R]:
        query = sa.select(PROGRESS.data, PROGRESS.sealed).where(
            PROGRESS.scope == self._scope(kind), PROGRESS.kind == kind.kind
        )
        with contextlib.nullcontext(self._connection) if self._connection else self._database.reading() as connection:
            texts = [data or self._database.sealer.open(sealed).decode() for data, sealed in connection.execute(query)]
        records = (kind(**fields) for fields in json.loads(f"[{','.join(texts)}]"))
        return {record.name: record for record in sorted(records, key=lambda record: record.name)}

    def _scope(self, kind: type[Record] | Record) -> str:
        return SITE if kind.site_wide else self._action_id


class StepJournal(StoredRecords):
    def __init__(self, database: Database, action: Action, step: Step, echo: Callable[[str], None]) -> None:
        super().__init__(database, action.id)
        self._action, self._step, self._echo = action, step, echo
        self.scrub: Callable[[str], str] = str  # replaced once the site's secrets are known

    def paused(self) -> bool:
        with self._database.reading() as connection:
            return self._check_fence(connection)

    def _check_fence(self, connection: sa.Connection) -> bool:
        query = (
            sa.select(ACTIONS.paused)
            .join(tables.steps)
            .where(ACTIONS.id == self._action.id, STEPS.name == self._step.name)
            .where(STEPS.try_number == self._step.try_number, STEPS.state == StepState.RUNNING)
        )
        paused = connection.scalar(query)
        if paused is None:
            raise Superseded(f"try {self._step.try_number} of {self._step.name} was stopped, or a newer one took over")
        return bool(paused)

    @contextlib.contextmanager
    def fenced(self) -> Iterator[OpenAction]:
        with self._database.writing() as connection:
            actions.lock(connection, self._action.id)
            self._check_fence(connection)
            yield OpenAction(self._database, connection, self._action)

    def save(
        self, changed: Sequence[Record], dropped: Sequence[Record], story: Sequence[str], events: Sequence[Event] = ()
    ) -> None:
        if not (changed or dropped or story):
            self.paused()
            return
        rows, lines = [self._row(record) for record in changed], [self.scrub(line) for line in story]
        with self.fenced() as action:
            self._database.upsert(action.connection, tables.progress, rows)
            if dropped:
                one = tables.progress.delete().where(
                    *(key == sa.bindparam(f"_{key.name}") for key in tables.progress.primary_key)
                )
                keys = [{"_scope": self._scope(each), "_kind": each.kind, "_name": each.name} for each in dropped]
                action.connection.execute(one, keys)
            action.log(self._step, lines)
            actions.attach(action.connection, *events)
        for line in lines:
            self._echo(line)

    def tell(self, *lines: str) -> None:
        self.save((), (), lines)

    def _row(self, record: Record) -> dict[str, Any]:
        fields = vars(record).copy()
        fields |= {key: self.scrub(fields[key]) for key in QUOTING if fields.get(key)}
        if fields.get("waiting_for"):
            fields["waiting_for"] = [self.scrub(cause) for cause in fields["waiting_for"]]
        text = json.dumps(fields, separators=(",", ":"))
        sealed = self._database.sealer.seal(text.encode()) if record.secret else None
        place = {"scope": self._scope(record), "kind": record.kind, "name": record.name}
        return place | {"data": None if sealed else text, "sealed": sealed}
