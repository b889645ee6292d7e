"""Each case has a process of its own, since importing Airflow takes over logging."""

import os
import subprocess
import sys

LOAD_AS_A_TASK_DOES = """
import importlib.metadata, sys
[entry] = importlib.metadata.entry_points(group="airflow.plugins", name="shipyard")
from airflow.plugins_manager import AirflowPlugin
before = set(sys.modules)
entry.load().validate()
print(sorted(set(sys.modules) - before))
"""

# Airflow's simple auth manager has no permissions by DAG, so this one stands in for those that do.
ASK_AS_A_READER_OF_ONE_DAG = """
from types import SimpleNamespace
from airflow.api_fastapi.core_api import security
from fastapi.testclient import TestClient
from operators.rollout_tab import app
manager = SimpleNamespace(is_authorized_dag=lambda details, **_: details.id == "test_site")
security.get_auth_manager = lambda: manager
security.DagModel.get_team_name = lambda dag_id: None
app.dependency_overrides[security.get_user] = lambda: "reader"
paths = "/deploy_site/run/", "/deploy_site/run/state", "/test_site/run/", "/test_site/run/state"
replies = [TestClient(app).get(path) for path in paths]
print([reply.status_code for reply in replies], replies[-1].json()["detail"])
"""


def last_line(script, home):
    environment = os.environ | {"AIRFLOW_HOME": str(home), "SHIPYARD_DATABASE_URL": f"sqlite:///{home}/empty.db"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def test_loading_the_plugin_imports_nothing_else(tmp_path):
    assert last_line(LOAD_AS_A_TASK_DOES, tmp_path) == "['operators', 'operators.plugin']"


def test_the_tab_needs_the_dags_permission_and_says_when_there_is_no_store(tmp_path):
    assert last_line(ASK_AS_A_READER_OF_ONE_DAG, tmp_path).startswith("[403, 403, 200, 503] Shipyard's store cannot")
