"""The whole path on simulated hardware: the CLI, gunicorn, Airflow and the operators."""

import re
import socket
import sqlite3
import stat

import psutil
import pytest
import requests
import yaml

from shipyard_runtime.catalog import ACTIONS, ROLLOUT_STEPS
from tests.conftest import ROOT
from tests.stack import Standalone, shipyard
from tests.support import wait_until

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Standalone(tmp_path_factory.mktemp("stack") / "home", "--simulate", "--speed", 2000) as stack:
        yield stack
        assert stack.stop() == 0
        assert stack.processes() == []


def airflow(stack, method, path, **options):
    url, login = stack.env["AIRFLOW_UI_URL"], {"username": "admin", "password": stack.env["AIRFLOW_UI_PASSWORD"]}
    token = requests.post(f"{url}/auth/token", json=login, timeout=30).json()["access_token"]
    reply = requests.request(
        method, f"{url}/api/v2{path}", headers={"Authorization": f"Bearer {token}"}, timeout=30, **options
    )
    assert reply.ok, reply.text
    return reply.json()


def test_the_example_with_every_gate_deploys_on_a_stack_of_its_own(tmp_path):
    paths = EXAMPLES / "site", EXAMPLES / "gates"
    options = "--simulate", "--scenario", EXAMPLES / "scenario.yaml", "--speed", 1000
    output = shipyard(
        "deploy", *paths, *options, env={"TMPDIR": str(tmp_path), "SHIPYARD_DATABASE_URL": "not-this-one"}
    )
    assert "cmp13 failed in deploy: simulated failure" in output
    assert "is Complete: 13 of 14 nodes deployed" in output
    assert all(gate in output for gate in ("control-ready", "go-rack02", "smoke-test"))
    assert list(tmp_path.iterdir()) == []
    assert not [each for each in psutil.process_iter(["cwd"]) if str(tmp_path) in (each.info["cwd"] or "")]


def test_the_stack_is_closed_to_all_but_its_owner(stack):
    assert {stat.S_IMODE((stack.home / name).stat().st_mode) for name in ("env", "stack.json", "shipyard.db")} == {
        0o600
    }
    listening = [each for process in stack.processes() for each in process.net_connections() if each.status == "LISTEN"]
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}
    assert requests.get(f"{stack.env['SHIPYARD_URL']}/actions", timeout=30).status_code == 401
    assert stack.env["AIRFLOW_UI_URL"] in stack.output.read_text()


def test_a_taken_port_or_home_is_refused_plainly(stack, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is already in use" in shipyard("standalone", "--home", tmp_path, "--port", port, expect=1)
    assert "another stack is running" in shipyard("standalone", "--home", stack.home, "--simulate", expect=1)
    assert (stack.home / "env").exists()


@pytest.mark.parametrize("name", ACTIONS)
def test_each_dag_has_its_actions_steps_in_order_each_with_a_doc(stack, name):
    tasks = {task["task_id"]: task for task in airflow(stack, "GET", f"/dags/{name}/tasks")["tasks"]}
    steps = ACTIONS[name].steps
    assert {step: task["downstream_task_ids"] for step, task in tasks.items()} == {
        step: list(steps[index + 1 : index + 2]) for index, step in enumerate(steps)
    }
    assert all(task["doc_md"] for task in tasks.values())
    strategic = {step for step, task in tasks.items() if task["operator_name"] == "StrategyOperator"}
    assert strategic == ROLLOUT_STEPS.intersection(steps)


def test_a_run_started_in_airflow_does_nothing(stack):
    airflow(stack, "POST", "/dags/redeploy_site/dagRuns", json={"dag_run_id": "by-hand", "logical_date": None})
    wait_until(
        lambda: airflow(stack, "GET", "/dags/redeploy_site/dagRuns/by-hand")["state"] == "failed", "the run", interval=1
    )
    assert stack.requested("destroy") == {}


def test_the_reference_sites_deploy_unchanged_and_leak_no_secret(stack, shared):
    assert "airsloop-compute-1" in stack.cli("deploy", shared / "sites/airsloop.yaml")
    site = shared / "sites/seaworthy.yaml"
    seen = [stack.cli("deploy", site)]
    assert len(set(re.findall(r"cab23-r720-\d+", seen[0]))) == 5
    assert "5 of 5 nodes deployed" in seen[0]

    action = max(stack.get("/actions"), key=lambda each: each["id"])
    here = f"/actions/{action['id']}"
    paths = ["/actions", here, f"{here}/rollout", "/workflows", "/site_statuses", "/audit", "/metrics"]
    paths += [f"{here}/steps/{step['id']}{tail}" for step in action["steps"] for tail in ("", "/logs")]
    paths += [f"{path}?version=committed" for path in ("/renderedconfigdocs", "/configdocs/site")]
    for path in paths:
        reply = stack.call("GET", path, params={"verbosity": 5})
        assert reply.status_code == 200, path
        seen.append(reply.text)
    seen += [file.read_bytes().decode("latin-1") for file in stack.home.rglob("*") if file.is_file()]
    for database in stack.home / "shipyard.db", stack.home / "airflow/airflow.db":
        seen += sqlite3.connect(database).iterdump()
    documents = yaml.load_all(site.read_bytes(), yaml.CSafeLoader)
    secrets = {each["data"].strip() for each in documents if each and each["schema"] == "deckhand/Passphrase/v1"}
    everything = "\n".join(seen)
    assert len(secrets) > 80
    assert [secret for secret in secrets if secret in everything] == []


def test_doctor_and_backup_find_a_stack_by_its_home(stack, tmp_path):
    assert "ok   airflow" in shipyard("doctor", "--home", stack.home)
    shipyard("backup", "--home", stack.home, tmp_path / "backup.gz")
    assert "exists already" in shipyard("backup", "--home", stack.home, tmp_path / "backup.gz", expect=1)
