import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from deployment_strategies.errors import ShipyardError
from shipyard_runtime.errors import Conflict
from shipyard_store import backup, revisions, schema, tables
from shipyard_store.database import Database
from shipyard_store.sealing import new_key
from tests.runtime.engine_room import example


def test_the_migrations_build_exactly_the_schema_and_can_be_repeated(database):
    schema.migrate(database)
    with database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []


def test_a_store_from_a_newer_version_is_refused(database):
    with database.writing() as connection:
        connection.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(ShipyardError, match="newer Shipyard"):
        schema.migrate(database)


def test_concurrent_writers_number_revisions_with_no_gap_and_content_is_sealed(database):
    def add(number):
        with revisions.writing(database) as view:
            return view.add_revision({"site": view.add_content(b"password %d" % number)}, "ops")

    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(add, range(24)))
    assert sorted(made) == list(range(1, 25))
    with revisions.reading(database) as view:
        assert view.read(view.collections(made[5])["site"]) == b"password 5"
    with (
        revisions.reading(Database(database.engine.url, [new_key()])) as view,
        pytest.raises(ShipyardError, match="key"),
    ):
        view.read(view.collections(1)["site"])


def test_the_database_lets_one_of_many_conflicting_actions_in(new_room, database_url):
    room = new_room(database_url)
    room.commit(example())

    def attempt(_):
        try:
            return room.create("deploy_site")
        except Conflict:
            return None

    with ThreadPoolExecutor(8) as pool:
        (action,) = filter(None, pool.map(attempt, range(8)))
    assert room.finish(action).lifecycle == "Complete"


def everything(database):
    with database.reading() as connection:
        return {
            name: sorted(map(repr, connection.execute(table.select())))
            for name, table in tables.metadata.tables.items()
        }


@pytest.fixture
def backed_up(new_room, database_url, tmp_path):
    """A store with an action in mid-flight, its backup, and its keys."""
    room = new_room(database_url)
    room.commit(example())
    action = room.finish(room.create("deploy_site"), until="apply_software")
    backup.back_up(room.runtime.database, tmp_path / "backup.gz")
    return (
        room,
        action,
        tmp_path / "backup.gz",
        [key.get_secret_value() for key in room.runtime.settings.encryption_keys],
    )


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_a_backup_moves_between_databases_and_its_action_goes_on(backed_up, target, postgresql, tmp_path):
    room, action, file, keys = backed_up
    restored = Database(f"sqlite:///{tmp_path}/new.db" if target == "sqlite" else postgresql.new_database(), keys)
    schema.migrate(restored)
    backup.restore(restored, file)
    assert everything(restored) == everything(room.runtime.database)
    assert b"example-bmc-password" not in gzip.decompress(file.read_bytes())
    room.runtime.database, room.runtime.history = restored, type(room.runtime.history)(restored)
    assert room.finish(action).lifecycle == "Complete"


def test_a_restore_that_cannot_finish_changes_nothing(backed_up, tmp_path):
    room, _, file, keys = backed_up
    with pytest.raises(ShipyardError, match="restore into an empty database"):
        backup.restore(room.runtime.database, file)
    with pytest.raises(ShipyardError, match="put back the key"):
        backup.restore(Database(f"sqlite:///{tmp_path}/new.db", [new_key()]), file)
    file.write_bytes(file.read_bytes()[:-200])
    empty = Database(f"sqlite:///{tmp_path}/new.db", keys)
    with pytest.raises(ShipyardError, match="not a whole Shipyard backup"):
        backup.restore(empty, file)
    assert sa.inspect(empty.engine).get_table_names() == []
