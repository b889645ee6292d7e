"""Signals and approvals."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from deployment_strategies.protocols.inbox import Answer
from shipyard_store import tables
from shipyard_store.database import Database

SIGNALS, DECISIONS = tables.signals.c, tables.decisions.c


class StoredInbox:
    """A success counts in later actions too, as a completed WaitCondition does in Heat. A failure does not."""

    def __init__(self, database: Database, action_id: str) -> None:
        self._database, self._action_id = database, action_id

    def signals(self, gate: str) -> Sequence[Answer]:
        counts = SIGNALS.success.is_(True) | (SIGNALS.action_id == self._action_id)
        query = sa.select(SIGNALS.sender, SIGNALS.success, SIGNALS.reason).where(SIGNALS.gate == gate, counts)
        with self._database.reading() as connection:
            return [Answer(*row) for row in connection.execute(query.order_by(SIGNALS.sender))]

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
        return connection.scalar(sa.select(SIGNALS.success).where(mine))

    def count_signals(self, connection: sa.Connection, gate: str) -> int:
        return connection.scalar(sa.select(sa.func.count()).where(SIGNALS.gate == gate)) or 0

    def add_signal(self, connection: sa.Connection, gate: str, answer: Answer, data: str) -> None:
        row = {"gate": gate, "action_id": self._action_id, "sealed": self._database.sealer.seal(data.encode())}
        self._database.upsert(connection, tables.signals, [row | vars(answer)])

    def forget_signals(self, connection: sa.Connection, senders: Collection[str], gates: Collection[str]) -> None:
        """Drop what earlier actions heard from these senders, and from anyone at these gates."""
        earlier = tables.signals.delete().where(SIGNALS.action_id != self._action_id)
        connection.execute(earlier.where(SIGNALS.gate.in_(gates)))
        if senders:
            connection.execute(
                earlier.where(SIGNALS.sender == sa.bindparam("name")), [{"name": each} for each in senders]
            )
