"""Connections and transactions, alike on SQLite and PostgreSQL."""

import contextlib
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from deployment_strategies.errors import ShipyardError
from shipyard_store.sealing import Sealer

TIMEOUT_S = 30


class Database:
    def __init__(self, url: str, keys: Sequence[str]) -> None:
        self.sealer = Sealer(keys)
        try:
            address = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            raise ShipyardError("database_url is not a database URL") from None
        self.is_sqlite = address.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = sa.create_engine(address, hide_parameters=True, connect_args={"timeout": TIMEOUT_S})
            sa.event.listen(self.engine, "do_connect", lambda *_: _create_privately(address.database))
            sa.event.listen(self.engine, "connect", _prepare_sqlite)
        elif address.get_backend_name() == "postgresql":
            self.engine = sa.create_engine(
                # A bare postgresql:// would mean psycopg 3.
                address.set(drivername="postgresql+psycopg2"),
                hide_parameters=True,
                pool_pre_ping=True,
                connect_args={"connect_timeout": TIMEOUT_S, "tcp_user_timeout": TIMEOUT_S * 1000},
            )
        else:
            raise ShipyardError("database_url must begin with sqlite:/// or postgresql://")

    @contextlib.contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Every query inside sees the same moment."""
        with self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextlib.contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with self.engine.begin() as connection:
            # SQLite fails at once, without waiting, when a transaction that began by reading comes to write.
            # PostgreSQL would wait for ever behind a frozen process that holds a row.
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE"
                if self.is_sqlite
                else f"SET LOCAL lock_timeout = '{TIMEOUT_S}s'; SET LOCAL idle_in_transaction_session_timeout = '120s'"
            )
            yield connection

    def upsert(self, connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
        if not rows:
            return
        insert = sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)
        changes = {column.name: insert.excluded[column.name] for column in table.columns if not column.primary_key}
        connection.execute(
            insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)
            if changes
            else insert.on_conflict_do_nothing(),
            rows,
        )


def _create_privately(file: str | None) -> None:
    # SQLite would make it readable by all. Its own error says more than ours could.
    with contextlib.suppress(OSError):
        if file and file != ":memory:":
            Path(file).touch(mode=0o600)


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # Transactions are begun above.
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
