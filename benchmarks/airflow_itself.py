"""The embedded stack against plain Airflow: starting, a deployment's overhead, and resuming after a kill."""

import contextlib
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import requests

from benchmarks.measuring import SHIPYARD, call, heading, row
from deployment_strategies.errors import Refused
from shipyard_runtime.airflow_client import AirflowClient
from shipyard_runtime.catalog import ACTIONS
from shipyard_runtime.settings import AirflowSettings
from shipyard_runtime.stack.home import Home, State, airflow_url
from shipyard_runtime.stack.sessions import kill_sessions
from tests.stack import Standalone
from tests.support import free_port, running, wait_until

DAGS = f"""
import pathlib, time
from airflow.sdk import DAG, BaseOperator, chain

class NoOp(BaseOperator):
    def execute(self, context):
        pass

class Long(BaseOperator):
    def execute(self, context):
        pathlib.Path(__file__).with_name(f"try{{context['ti'].try_number}}").touch()
        time.sleep(3600)

with DAG("no_op", schedule=None, is_paused_upon_creation=False):
    chain(*(NoOp(task_id=f"step{{number}}") for number in range({len(ACTIONS["deploy_site"].steps)})))

with DAG("long", schedule=None, is_paused_upon_creation=False):
    Long(task_id="long", retries=1, retry_delay=2)
"""


@contextlib.contextmanager
def _airflow(folder: Path, tuned: bool) -> Iterator[AirflowClient]:
    """With the DAGs above: `airflow standalone`, or the embedded stack's own servers and settings."""
    home = Home(folder)
    state = home.stored_state() or State(simulated=False, airflow_port=free_port())
    home.save(state, None)
    (folder / "dags").mkdir(exist_ok=True)
    (folder / "dags/plain.py").write_text(DAGS)
    env = home.environment(state)
    bundles = json.loads(env["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST"])
    bundles[0]["kwargs"]["path"] = str(folder / "dags")
    env["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST"] = json.dumps(bundles)
    commands: list[list[object]] = [
        [sys.executable, "-m", "shipyard_runtime.stack.launcher", name] for name in ("airflow-api", "scheduler")
    ]
    if not tuned:
        env = {
            key: value
            for key, value in env.items()
            if not any(word in key for word in ("SCHEDULER", "WORKERS", "PARALLELISM"))
        }
        env["PATH"] = f"{SHIPYARD.parent}{os.pathsep}{env['PATH']}"
        commands = [[SHIPYARD.parent / "airflow", "standalone"]]
    client = AirflowClient(
        AirflowSettings.model_validate(
            {"url": airflow_url(state), "username": "admin", "password": state.airflow_password}
        )
    )

    def ready() -> bool:
        url = airflow_url(state)
        health = requests.get(f"{url}/api/v2/monitor/health", timeout=60).json()
        return health["scheduler"]["status"] == "healthy" and requests.get(f"{url}/execution/health", timeout=60).ok

    with contextlib.ExitStack() as servers:
        ids = [servers.enter_context(running(words, folder / "log", env=env, cwd=folder)).pid for words in commands]
        servers.callback(kill_sessions, ids, folder)
        wait_until(ready, "Airflow", timeout=300)
        yield client


def _run_no_op(client: AirflowClient) -> None:
    run_id = str(time.time_ns())
    client.trigger("no_op", run_id)
    wait_until(lambda: not client.run_is_alive("no_op", run_id), "the no-op run")


def compare(folder: Path, site: Path) -> None:
    heading("Against plain Airflow")
    instant = folder / "instant.yaml"
    instant.write_text("defaults: {prepare: 0, deploy: 0, join: 0}")
    stack = Standalone(folder / "ours", "--simulate", "--scenario", instant, "--speed", 10_000)
    for start in "cold", "warm":
        with contextlib.ExitStack() as servers:
            theirs = call(lambda servers=servers: servers.enter_context(_airflow(folder / "theirs", tuned=False)))
        time.sleep(30 if start == "cold" else 0)  # Until then a killed scheduler's last heartbeat reads as healthy.
        row(f"`standalone`, {start}", call(stack.start), "`airflow standalone`", theirs, 1)
        stack.stop()
    with _airflow(folder / "tuned", tuned=True) as client:
        no_op = call(lambda: _run_no_op(client), repeats=3)
    with stack:
        stack.commit(site)

        def deploy() -> None:
            action_id = stack.start_action("deploy_site")
            wait_until(lambda: stack.rollout(action_id)["result"] == "success", "the action")

        first = call(deploy)
        row("`deploy_site` on instant hardware", first, "as many no-op tasks", no_op, 1.5)


def resume(folder: Path, site: Path) -> None:
    """From the restart after `kill -9` of every process to the start of the task's next try."""
    heading("Resuming")
    with Standalone(folder / "killed", "--simulate", "--speed", 10) as stack:
        stack.commit(site)
        step = f"/actions/{stack.start_action('deploy_site')}/steps/deploy_nodes"
        wait_until(lambda: stack.requested("prepare"), "the rollout")
        stack.kill()
        ours = call(lambda: stack.start() and wait_until(lambda: stack.get(step)["try_number"] > 1, "a new try", 900))

    plain = folder / "plain"
    with _airflow(plain, tuned=False) as client:
        wait_until(lambda: _is_loaded(client, "long"), "the DAG", 300)
        client.trigger("long", "run")
        wait_until((plain / "dags/try1").exists, "the task", 300)

    def restart() -> None:
        with _airflow(plain, tuned=False):
            wait_until((plain / "dags/try2").exists, "a new try", 900)

    row("after `kill -9` of the stack", ours, "`airflow standalone`", call(restart), 1 / 8)


def _is_loaded(client: AirflowClient, dag_id: str) -> bool:
    with contextlib.suppress(Refused):
        client.check_dag(dag_id)
        return True
    return False
