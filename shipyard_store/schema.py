"""Brings a database to the current schema."""

import importlib.resources

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError

from deployment_strategies.errors import ShipyardError
from shipyard_store.database import Database

# Airflow's own Alembic table has the default name.
VERSION_TABLE = "shipyard_version"
MIGRATION_LOCK = 7_447_927  # any number that no other user of the database takes


def alembic_config() -> Config:
    config = Config()
    folder = str(importlib.resources.files("shipyard_store") / "migrations")
    config.set_main_option("script_location", folder.replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    with database.writing() as connection:
        if not database.is_sqlite:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
        upgrade(connection)


def upgrade(connection: sa.Connection, target: str = "head") -> None:
    config = alembic_config()
    config.attributes["connection"] = connection
    try:
        command.upgrade(config, target)
    except CommandError as error:
        raise ShipyardError(f"the data was written by a newer Shipyard: {error}") from None


def version(connection: sa.Connection) -> str | None:
    return MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE}).get_current_revision()


def is_current(database: Database) -> bool:
    with database.reading() as connection:
        return version(connection) == ScriptDirectory.from_config(alembic_config()).get_current_head()
