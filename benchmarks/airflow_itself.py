"""The embedded stack against plain Airflow: starting, a deployment's overhead, and resuming after a kill."""

import contextlib
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import requests

from benchmarks.measuring import SHIPYARD, Cost, call, heading, row
from shipyard_runtime.airflow_client import AirflowClient
from shipyard_runtime.catalog import ACTIONS
from shipyard_runtime.settings import AirflowSettings
from shipyard_runtime.stack.home import Home, State, airflow_url
from shipyard_runtime.stack.sessions import kill_sessions
from tests.stack import Standalone
from tests.support import free_port, running, wait_until

NO_OP_DAG = f"""
from airflow.sdk import DAG, BaseOperator, chain

class NoOp(BaseOperator):
    def execute(self, context):
        pass

with DAG("no_op", schedule=None, is_paused_upon_creation=False):
    chain(*(NoOp(task_id=f"step{{number}}") for number in range({len(ACTIONS["deploy_site"].steps)})))
"""
# Airflow's default for task_instance_heartbeat_timeout: until then it does not notice that a task has died.
DEFAULT_RESUME = Cost(300)


@contextlib.contextmanager
def _airflow(folder: Path, tuned: bool) -> Iterator[AirflowClient]:
    """With one DAG of no-op tasks: `airflow standalone`, or the embedded stack's own servers and settings."""
    home = Home(folder)
    state = home.stored_state() or State(simulated=False, airflow_port=free_port())
    home.save(state, None)
    (folder / "dags").mkdir(exist_ok=True)
    (folder / "dags/no_op.py").write_text(NO_OP_DAG)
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
        stack.commit(site.parent)

        def deploy() -> None:
            action_id = stack.start_action("deploy_site")
            wait_until(lambda: stack.rollout(action_id)["result"] == "success", "the action")

        first = call(deploy)
        row("`deploy_site` on instant hardware, first", first, "as many no-op tasks", no_op, 1.5)
    with Standalone(folder / "killed", "--simulate", "--speed", 10) as stack:
        stack.commit(site.parent)
        step = f"/actions/{stack.start_action('deploy_site')}/steps/deploy_nodes"
        wait_until(lambda: stack.requested("prepare"), "the rollout")
        stack.kill()
        resumed = call(
            lambda: stack.start() and wait_until(lambda: stack.get(step)["try_number"] > 1, "a new try", 400)
        )
        row(
            "resuming after `kill -9` of the stack",
            resumed,
            "Airflow's default heartbeat timeout",
            DEFAULT_RESUME,
            1 / 8,
        )
