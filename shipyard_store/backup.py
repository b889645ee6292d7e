"""A whole store as one file that either database can take in. What is encrypted in the store stays so."""

import base64
import gzip
import json
import os
import zlib
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from deployment_strategies.errors import ShipyardError
from shipyard_store import schema, tables
from shipyard_store.database import Database

FORMAT = "shipyard-backup"
BATCH = 1000


def back_up(database: Database, path: Path) -> int:
    """One consistent moment, taken while the stack runs. Returns the number of rows."""
    if path.exists():
        raise ShipyardError(f"{path} exists already, and is left as it is")
    draft, count = path.with_name(f".{path.name}.part"), 0
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as raw:
            with gzip.open(raw, "wt", compresslevel=1) as file, database.reading() as connection:
                print(json.dumps({"format": FORMAT, "schema": schema.version(connection)}), file=file)
                for table in _tables(connection):
                    for row in connection.execute(table.select().execution_options(yield_per=BATCH)).mappings():
                        print(json.dumps([table.name, dict(row)], default=_as_text), file=file)
                        count += 1
            raw.flush()
            os.fsync(raw.fileno())
        draft.replace(path)
    except OSError as error:
        raise ShipyardError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
    return count


def restore(database: Database, path: Path) -> int:
    """Into a store with no revisions or actions, all or nothing. An older backup is migrated afterwards."""
    try:
        with gzip.open(path, "rt") as file, database.writing() as connection:
            header = json.loads(file.readline())
            if header["format"] != FORMAT:
                raise ValueError
            _empty_out(connection)
            schema.upgrade(connection, header["schema"])
            count = _insert(database, connection, map(json.loads, file))
            schema.upgrade(connection)
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError):
        raise ShipyardError(f"{path} is not a whole Shipyard backup; nothing was restored") from None
    return count


def _tables(connection: sa.Connection) -> list[sa.Table]:
    """As they are in the database, which may be at an older version than this code. Others' tables are left out."""
    found = sa.MetaData()
    found.reflect(connection, only=lambda name, _: name in tables.metadata.tables)
    return found.sorted_tables


def _empty_out(connection: sa.Connection) -> None:
    present = _tables(connection)
    for table in present:
        if table.name in ("revisions", "actions") and connection.execute(table.select().limit(1)).first():
            raise ShipyardError(f"this store has {table.name} of its own; restore into an empty database")
    for table in reversed(present):
        table.drop(connection)
    connection.exec_driver_sql(f"DROP TABLE IF EXISTS {schema.VERSION_TABLE}")


def _insert(database: Database, connection: sa.Connection, rows: Iterator[list[Any]]) -> int:
    by_name, count = {table.name: table for table in _tables(connection)}, 0
    connection.execute(by_name["site"].delete())
    for name, of_table in groupby(rows, key=lambda row: row[0]):
        table = by_name[name]
        while batch := [_decoded(database, table, row) for _, row in islice(of_table, BATCH)]:
            connection.execute(table.insert(), batch)
            count += len(batch)
        if not database.is_sqlite and (serial := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(name, serial.name)
            connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    return count


def _as_text(value: datetime | bytes) -> str:
    return value.isoformat() if isinstance(value, datetime) else base64.b64encode(value).decode()


def _decoded(database: Database, table: sa.Table, row: dict[str, Any]) -> dict[str, Any]:
    for name, value in row.items():
        if value is not None and isinstance(table.c[name].type, sa.DateTime):
            row[name] = datetime.fromisoformat(value)
        elif value is not None and name == "sealed":
            row[name] = base64.b64decode(value)
            database.sealer.open(row[name])  # Better to learn now that the key is missing.
    return row
