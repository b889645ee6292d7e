"""Fixtures for an empty store on SQLite and on a real PostgreSQL. Import those that you need into a conftest.py."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg2
import pytest

from shipyard_store import schema
from shipyard_store.database import Database
from shipyard_store.sealing import new_key
from tests.conftest import absent
from tests.support import free_port, running, wait_until

KEY = new_key()
# PostgreSQL refuses to run as root.
ACCOUNT = {"user": "postgres", "group": "postgres"} if os.getuid() == 0 else {}


class PostgreSQL:
    def __init__(self, programs, folder):
        self._programs, self._folder, self.port = programs, folder, free_port()
        self._running = contextlib.ExitStack()
        command = [programs / "initdb", "-D", folder / "data", "-U", "shipyard", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(command, check=True, capture_output=True, timeout=120, cwd=folder, **ACCOUNT)

    def start(self):
        command = [self._programs / "postgres", "-D", self._folder / "data", "-h", "127.0.0.1", "-p", self.port]
        command += ["-k", "", "-F", "-N", 200]
        process = self._running.enter_context(running(command, self._folder / "log", cwd=self._folder, **ACCOUNT))
        self._running.callback(process.wait, 60)
        self._running.callback(process.send_signal, signal.SIGINT)
        ready = [self._programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        wait_until(lambda: subprocess.run(ready, timeout=30).returncode == 0, "PostgreSQL")

    def stop(self):
        self._running.close()

    def url(self, name):
        return f"postgresql://shipyard@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        """The URL of a database with no tables."""
        name = f"test_{uuid.uuid4().hex}"
        with contextlib.closing(psycopg2.connect(self.url("postgres"), connect_timeout=30)) as connection:
            connection.autocommit = True
            connection.cursor().execute(f"CREATE DATABASE {name}")
        return self.url(name)


@contextlib.contextmanager
def postgresql_server():
    if not shutil.which("pg_config"):
        absent("PostgreSQL is not installed")
    programs = Path(subprocess.check_output(["pg_config", "--bindir"], text=True, timeout=30).strip())
    if not (programs / "initdb").exists():
        absent("PostgreSQL's server is not installed")
    # Not under pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="shipyard-postgresql-") as folder:
        if ACCOUNT:
            shutil.chown(folder, **ACCOUNT)
        server = PostgreSQL(programs, Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgresql():
    with postgresql_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """Of a database with no tables."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/shipyard.db"
    return request.getfixturevalue("postgresql").new_database()


@pytest.fixture
def database(database_url):
    """Migrated, and sealed with KEY."""
    database = Database(database_url, [KEY])
    schema.migrate(database)
    yield database
    database.engine.dispose()
