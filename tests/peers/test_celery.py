"""The chart's own commands and settings, run on PostgreSQL and Redis with two Celery workers and two APIs."""

import contextlib
import json
import secrets
import shutil
import time
from collections import Counter

import pytest
import redis

from shipyard_store.sealing import new_key
from tests.conftest import ROOT, absent
from tests.databases import postgresql_server
from tests.peers import chart
from tests.peers.pods import Release
from tests.peers.tls import self_signed
from tests.support import free_port, running, wait_until

API = "/api/v1.0"
VALUES = {
    "settings": {"simulator": {"home": "/var/lib/site", "speed": 200}},
    "extra": {
        "volumes": [{"name": "site", "persistentVolumeClaim": {"claimName": "site"}}],
        "volumeMounts": [{"name": "site", "mountPath": "/var/lib/site"}],
    },
    "api": {"tlsSecret": "certificate"},
    "airflow": {"replicas": 1},
    "scheduler": {"replicas": 1},
    "worker": {"serveLogs": False},
}


@contextlib.contextmanager
def redis_server(folder):
    if not shutil.which("redis-server"):
        absent("redis-server is not installed")
    port = free_port()
    with running(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""], folder / "redis.log"):
        wait_until(lambda: "Ready to accept" in (folder / "redis.log").read_text(), "Redis")
        yield f"redis://127.0.0.1:{port}/0"


def new_credentials(postgresql, broker_url):
    made_up = ["admin-password", "airflow-admin-password", "airflow-service-password"]
    return {key: secrets.token_hex(32) for key in [*made_up, "airflow-jwt-secret", "airflow-secret-key"]} | {
        "database-url": postgresql.new_database(),
        "encryption-keys": new_key(),
        "broker-url": broker_url,
        "airflow-database-url": postgresql.new_database().replace("postgresql:", "postgresql+psycopg2:"),
        "airflow-fernet-key": new_key(),
    }


class Production:
    def __init__(self, folder, stack):
        self.postgresql = stack.enter_context(postgresql_server())
        self.credentials = new_credentials(self.postgresql, stack.enter_context(redis_server(folder)))
        certificate = {file.name: file.read_text() for file in self_signed(folder)}
        self.site = folder / "site"
        given = {"credentials": self.credentials, "certificate": certificate}
        self.release = stack.enter_context(Release(chart.render(**VALUES), folder, given, {"site": self.site}))

    def migrate(self):
        status, output = self.release.run_job("shipyard-migration")
        assert status == 0, output
        return output

    def start(self):
        self.apis, self.workers = self.release.start("shipyard-api"), self.release.start("shipyard-worker")
        (self.airflow,) = self.release.start("shipyard-airflow")
        (self.scheduler,) = self.release.start("shipyard-scheduler")
        for pod in *self.apis, self.airflow, self.scheduler, *self.workers:
            pod.wait_until_ready()
        user = {"name": "admin", "password": self.credentials["admin-password"]}
        login = {"auth": {"identity": {"methods": ["password"], "password": {"user": user}}}}
        self.token = self.apis[0].request("POST", "/v3/auth/tokens", json=login).headers["X-Subject-Token"]

    def call(self, method, path, api=0, expect=200, headers=None, **options):
        headers = {"X-Auth-Token": self.token, **(headers or {})}
        reply = self.apis[api].request(method, API + path, headers=headers, **options)
        assert reply.status_code == expect, reply.text
        return reply

    def start_action(self, name):
        return f"/actions/{self.call('POST', '/actions', expect=201, json={'name': name}).json()['id']}"

    def log_in_to_airflow(self, name, key):
        login = {"username": name, "password": self.credentials[key]}
        token = self.airflow.request("POST", "/auth/token", json=login).json()["access_token"]
        return {"Authorization": f"Bearer {token}"}

    def requested(self, op):
        file = self.site / "requests.jsonl"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return Counter(request["node"] for request in map(json.loads, lines) if request["op"] == op)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        production = Production(tmp_path_factory.mktemp("celery"), stack)
        production.migrate()
        # An upgrade, with a new password for the API's user.
        production.credentials["airflow-service-password"] = f"-{secrets.token_hex(16)}"
        assert "User admin exists already" in production.migrate()
        production.start()
        documents = "\n---\n".join(file.read_text() for file in (ROOT / "examples/site").rglob("*.yaml"))
        production.call(
            "POST", "/configdocs/site", expect=201, data=documents, headers={"Content-Type": "application/x-yaml"}
        )
        production.call("POST", "/commitconfigdocs", api=1)
        yield production


@pytest.fixture
def production(installed):
    yield installed
    installed.release.print_logs()  # pytest shows them only for a test that failed.


def test_the_installation_is_whole(production):
    doctor = production.workers[0].run("shipyard", "doctor")
    assert doctor.returncode == 0, doctor.stdout + doctor.stderr
    assert "postgresql, up to date" in doctor.stdout
    for api in 0, 1:
        production.call("GET", "/readiness", api, expect=204)


def test_airflow_needs_a_login_and_gives_the_api_only_runs(production):
    service = production.log_in_to_airflow("shipyard", "airflow-service-password")
    admin = production.log_in_to_airflow("admin", "airflow-admin-password")
    replies = [production.airflow.request("GET", "/api/v2/variables", headers=who) for who in ({}, service, admin)]
    assert [reply.status_code for reply in replies] == [401, 403, 200]


def test_a_rollout_survives_a_killed_worker_and_a_database_restart(production):
    action = production.start_action("deploy_site")
    wait_until(lambda: production.requested("deploy"), "the first node to deploy", timeout=180)
    (busy,) = (worker for worker in production.workers if any(worker.folder.rglob("task_id=deploy_nodes")))
    # The broker holds nothing that it could deliver again, however long the step takes.
    with redis.Redis.from_url(production.credentials["broker-url"], socket_timeout=30) as broker:
        assert broker.hlen("unacked") == 0
    busy.kill()
    assert "ctl01" not in production.requested("prepare")

    wait_until(lambda: "ctl01" in production.requested("prepare"), "the other worker to resume", timeout=150)
    production.postgresql.stop()
    assert "cmp11" not in production.requested("deploy")
    production.call("GET", action, expect=503)
    assert all(pod.passes("liveness") for pod in (*production.apis, production.airflow))
    # Long enough that the step and the scheduler both meet the outage.
    time.sleep(5)
    production.postgresql.start()

    def rollout():
        return production.call("GET", f"{action}/rollout", api=1).json()

    wait_until(lambda: rollout()["result"] != "running", "the action to end", timeout=240, interval=1)
    assert production.call("GET", action).json()["action_lifecycle"] == "Complete"
    nodes = rollout()["nodes"]
    assert [node["stage"] for node in nodes.values()] == ["DEPLOYED"] * 14
    assert production.requested("prepare") == production.requested("deploy") == dict.fromkeys(nodes, 1)

    logs = f"{action}/steps/deploy_nodes/logs"
    tries = int(production.call("GET", logs).headers["X-Shipyard-Try"])
    assert tries >= 2
    for attempt in range(1, tries + 1):
        first, second = (production.call("GET", f"{logs}?try={attempt}", api).text for api in (0, 1))
        assert first == second
        assert ("ntp" if attempt == 1 else f"Resumed, as try {attempt}") in first

    tab = f"/shipyard/rollout/deploy_site/{action.rpartition('/')[2]}/state"
    admin = production.log_in_to_airflow("admin", "airflow-admin-password")
    assert production.airflow.request("GET", tab, headers=admin).json()["rollout"]["result"] == "success"


def test_stop_reaches_airflow_and_works_without_it(production):
    production.scheduler.kill()  # so that both actions wait
    service = production.log_in_to_airflow("shipyard", "airflow-service-password")
    action = production.start_action("update_software")
    run = f"/api/v2/dags/update_software/dagRuns/{action.rpartition('/')[2]}"
    production.call("POST", f"{action}/control/stop", expect=202)
    wait_until(lambda: production.airflow.request("GET", run, headers=service).json()["state"] == "failed", "Airflow")

    action = production.start_action("update_software")
    production.airflow.kill()
    production.call("GET", "/readiness", expect=503)
    assert all(api.passes("readiness") for api in production.apis)
    production.call("POST", f"{action}/control/stop", expect=202)
    assert production.call("GET", action, api=1).json()["action_lifecycle"] == "Failed"


def test_the_migration_names_what_is_wrong_with_the_secret(production, monkeypatch):
    url = production.credentials["database-url"]
    monkeypatch.setitem(production.credentials, "airflow-database-url", f"{url}?sslmode=require")
    monkeypatch.setitem(production.credentials, "airflow-jwt-secret", "")
    status, output = production.release.run_job("shipyard-migration")
    assert status == 1
    assert "JWT_SECRET needs at least 64 characters" in output
    assert "must begin with postgresql+psycopg2://" in output
    assert "set PGSSLMODE" in output


def test_no_secret_is_in_a_log(production):
    for key, value in production.credentials.items():
        if not key.endswith("-url"):  # These hold no password here.
            assert not [pod.name for pod in production.release.pods if value in pod.output()], key
