"""Signals and approvals."""

from collections.abc import Sequence

import sqlalchemy as sa

from deployment_strategies.protocols.inbox import Answer
from shipyard_store import tables
from shipyard_store.database import Database

SIGNALS, DECISIONS = tables.signals.c, tables.decisions.c


class StoredInbox:
    def __init__(self, database: Database, action_id: str) -> None:
        self._database, self._action_id = database, action_id

    def signals(self, gate: str) -> list[tuple[Answer, str]]:
        """The latest from each sender, with the action that it was sent to."""
        query = sa.select(SIGNALS.action_id, SIGNALS.sender, SIGNALS.success, SIGNALS.reason).where(
            SIGNALS.gate == gate
        )
        with self._database.reading() as connection:
            return [
                (Answer(*answer), action_id)
                for action_id, *answer in connection.execute(query.order_by(SIGNALS.sender))
            ]

    def data(self, gate: str) -> dict[str, str]:
        query = sa.select(SIGNALS.sender, SIGNALS.sealed).where(SIGNALS.gate == gate, SIGNALS.success.is_(True))
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(SIGNALS.sender))
            return {sender: self._database.sealer.open(sealed).decode() for sender, sealed in rows}

    def decision(self, gate: str) -> Answer | None:
        with self._database.reading() as connection:
            return self.read_decision(connection, gate)

    def read_decision(self, connection: sa.Connection, gate: str) -> Answer | None:
        query = sa.select(DECISIONS.user_name, DECISIONS.approved, DECISIONS.reason)
        row = connection.execute(query.where(DECISIONS.action_id == self._action_id, DECISIONS.gate == gate)).first()
        return Answer(*row) if row else None

    def add_decision(self, connection: sa.Connection, gate: str, answer: Answer) -> None:
        row = {"action_id": self._action_id, "gate": gate, "approved": answer.success, "reason": answer.reason}
        connection.execute(tables.decisions.insert(), row | {"user_name": answer.sender})

    def earlier_signal(self, connection: sa.Connection, gate: str, sender: str) -> bool | None:
        """Whether this sender reported success to this action. None: it has sent nothing."""
        mine = (SIGNALS.gate == gate) & (SIGNALS.sender == sender) & (SIGNALS.action_id == self._action_id)
        success: bool | None = connection.scalar(sa.select(SIGNALS.success).where(mine))
        return success

    def count_signals(self, connection: sa.Connection, gate: str) -> int:
        return connection.scalar(sa.select(sa.func.count()).where(SIGNALS.gate == gate)) or 0

    def add_signal(self, connection: sa.Connection, gate: str, answer: Answer, data: str) -> None:
        row = {"gate": gate, "action_id": self._action_id, "sealed": self._database.sealer.seal(data.encode())}
        self._database.upsert(connection, tables.signals, [row | vars(answer)])

    def drop_signals(
        self, connection: sa.Connection, senders: Sequence[str], others: Sequence[tuple[str, str]]
    ) -> None:
        """All those of `senders`, and `others` by gate and sender."""
        connection.execute(tables.signals.delete().where(SIGNALS.sender.in_(senders)))
        for gate, sender in others:
            connection.execute(tables.signals.delete().where(SIGNALS.gate == gate, SIGNALS.sender == sender))
