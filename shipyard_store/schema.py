"""Brings a database to the current schema."""

import importlib.resources

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError

from deployment_strategies.errors import ShipyardError
from shipyard_store.database import Database

MIGRATION_LOCK = 7_447_927  # any number that no other user of the database takes


def alembic_config() -> Config:
    config = Config()
    folder = str(importlib.resources.files("shipyard_store") / "migrations")
    config.set_main_option("script_location", folder.replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    config = alembic_config()
    with database.writing() as connection:
        if not database.is_sqlite:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise ShipyardError(f"the store was written by a newer Shipyard: {error}") from None


def is_current(database: Database) -> bool:
    with database.reading() as connection:
        stored = MigrationContext.configure(connection, opts={"version_table": "shipyard_version"})
        return stored.get_current_revision() == ScriptDirectory.from_config(alembic_config()).get_current_head()
