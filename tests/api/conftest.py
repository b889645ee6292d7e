import contextlib

import pytest

from tests.api.fake_airflow import fake_airflow
from tests.api.harness import in_process
from tests.databases import database, database_url, postgresql  # noqa: F401


@pytest.fixture
def airflow():
    with fake_airflow() as fake:
        yield fake


@pytest.fixture
def api(tmp_path, database_url, airflow):  # noqa: F811
    """In this process, once on each database."""
    with in_process(tmp_path, database_url, airflow) as service:
        yield service


@pytest.fixture
def api_with(tmp_path, airflow):
    """Makes one on SQLite with other settings, for what no database bears on."""
    with contextlib.ExitStack() as stack:
        yield lambda **changes: stack.enter_context(
            in_process(tmp_path, f"sqlite:///{tmp_path}/shipyard.db", airflow, **changes)
        )
