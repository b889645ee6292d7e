"""Encrypts everything stored with the newest key, so that the older ones can be dropped."""

import sqlalchemy as sa

from shipyard_store import tables
from shipyard_store.database import Database


def reseal(database: Database) -> int:
    """Returns the number of values. Safe beside a running server, and safe to interrupt and run again."""
    return sum(_reseal_table(database, table) for table in tables.metadata.sorted_tables if "sealed" in table.c)


def _reseal_table(database: Database, table: sa.Table) -> int:
    with database.reading() as connection:
        keys = connection.execute(sa.select(*table.primary_key).where(table.c.sealed.is_not(None))).all()
    count = 0
    for key in keys:
        this_row = sa.and_(*(column == value for column, value in zip(table.primary_key, key, strict=True)))
        # A transaction for each row holds up a running action only briefly.
        with database.writing() as connection:
            if sealed := connection.scalar(sa.select(table.c.sealed).where(this_row).with_for_update()):
                resealed = database.sealer.seal(database.sealer.open(sealed))
                connection.execute(table.update().where(this_row).values(sealed=resealed))
                count += 1
    return count
