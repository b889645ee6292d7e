"""The API in this process or under gunicorn, and a caller for either."""

import contextlib
import functools
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import jsonschema_rs
import requests
import yaml
from falcon import testing

from shipyard_api.app import create_app
from shipyard_runtime.runtime import Runtime
from shipyard_runtime.settings import Settings
from shipyard_store import actions as store
from shipyard_store import schema, tables
from shipyard_store.accounts import Accounts
from shipyard_store.journal import StepJournal
from tests.databases import KEY
from tests.support import free_port, running, wait_until

API = "/api/v1.0"
PASSWORD = "correct horse"


def at_once(count, send):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(send, range(count)))


class Caller:
    """Paths are under /api/v1.0, except those of Keystone and /versions."""

    def __init__(self, send, token):
        self._send, self.token = send, token
        self.get, self.post, self.patch, self.delete = (
            functools.partial(self.request, method) for method in ("GET", "POST", "PATCH", "DELETE")
        )

    def request(self, method, path, headers=None, **options):
        path = path if path.startswith((API, "/v3", "/versions")) else API + path
        return self._send(
            method, path, ({"X-Auth-Token": self.token} if self.token else {}) | (headers or {}), **options
        )

    def upload(self, collection, body, **params):
        return self.post(f"/configdocs/{collection}", data=body, params=params)

    def commit(self, body, collection="site"):
        for reply in self.upload(collection, body, buffermode="replace"), self.post("/commitconfigdocs"):
            assert reply.ok, reply.text

    def log_in(self, name, password=PASSWORD, **options):
        user = {"name": name, "password": password, "domain": {"name": "default"}}
        auth = {"identity": {"methods": ["password"], "password": {"user": user}}}
        scope = {"scope": {"project": {"name": "admin", "domain": {"name": "default"}}}}
        return self.post("/v3/auth/tokens", json={"auth": auth | scope}, **options)

    def start(self, name="deploy_site", **parameters):
        reply = self.post("/actions", json={"name": name, "parameters": parameters})
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]


class Service:
    def __init__(self, folder, database_url, airflow, **changes):
        self.folder = folder
        self.values = {
            "database_url": database_url,
            "encryption_keys": [KEY],
            "airflow": airflow.settings(),
            "simulator": {"home": str(folder / "simulator")},
        } | changes
        self.runtime = Runtime(Settings(**self.values))
        self.accounts = Accounts(self.runtime.database)

    def caller(self, token=None):
        return Caller(self.send, token)

    def user(self, name, *roles):
        if not self.accounts.exists(name):
            self.accounts.create(name, PASSWORD, roles)
        return self.caller(self.accounts.issue_token(name, 3600))

    def finish(self, action_id, failure=None):
        """End an action in the store, as its last step would."""
        with store.changing(self.runtime.database, action_id) as held:
            for step in () if failure else held.action.steps:
                held.update_step(step.name, state="success", try_number=1)
            held.close(failure)

    def journal(self, action_id, name, try_number=1):
        """Begin a step, and return what it writes with."""
        with store.changing(self.runtime.database, action_id) as held:
            held.update_step(name, state="running", try_number=try_number, started_at=tables.now())
        action = self.runtime.history.action(action_id)
        return StepJournal(self.runtime.database, action, action.step(name), lambda line: None)

    @functools.cached_property
    def admin(self):
        return self.user("alice", "admin")

    @functools.cached_property
    def viewer(self):
        return self.user("victor", "viewer")


class InProcess(Service):
    @functools.cached_property
    def app(self):
        return create_app(self.runtime)

    def send(self, method, path, headers, data=None, **options):
        result = testing.simulate_request(self.app, method, path, headers=headers, body=data, **options)
        reply = requests.Response()
        reply.status_code, reply._content, reply.encoding = result.status_code, result.content, "utf-8"
        reply.headers.update(result.headers)
        self._hold_to_openapi(method, path, reply)
        return reply

    @functools.cached_property
    def openapi(self):
        return testing.simulate_get(self.app, f"{API}/openapi.json").json

    def _hold_to_openapi(self, method, path, reply):
        """Every reply of every test is thereby checked against the document."""
        for template, operations in self.openapi["paths"].items():
            if method.lower() in operations and re.fullmatch(re.sub(r"\{\w+\}", "[^/]*", template), path.split("?")[0]):
                responses, status = operations[method.lower()]["responses"], str(reply.status_code)
                content = (responses.get(status) or responses[f"{status[0]}XX"]).get("content")
                media_type = reply.headers.get("Content-Type", "").split(";")[0]
                assert content or not reply.content
                if content and "$ref" in (schema := content[media_type].get("schema", {})):
                    jsonschema_rs.validate(schema | {"components": self.openapi["components"]}, reply.json())


class Gunicorn(Service):
    def __init__(self, folder, database_url, airflow, api=None, **changes):
        self.port, self.log = free_port(), folder / "api.log"
        api = {"bind": f"127.0.0.1:{self.port}"} | (api or {})
        self.certificate = api.get("cert_file")
        self.url = f"{'https' if self.certificate else 'http'}://127.0.0.1:{self.port}"
        super().__init__(folder, database_url, airflow, api=api, public_url=self.url, **changes)

    def send(self, method, path, headers, **options):
        verify = self.certificate or True
        return requests.request(method, self.url + path, headers=headers, timeout=120, verify=verify, **options)

    def launch(self):
        config = self.folder / "shipyard.yaml"
        config.write_text(yaml.safe_dump(self.values))
        environment = os.environ | {"SHIPYARD_CONFIG": str(config), "TMPDIR": str(self.folder)}
        return running([sys.executable, "-m", "shipyard_api"], self.log, env=environment)


@contextlib.contextmanager
def in_process(*arguments, **changes):
    service = InProcess(*arguments, **changes)
    schema.migrate(service.runtime.database)
    try:
        yield service
    finally:
        service.runtime.database.engine.dispose()


@contextlib.contextmanager
def gunicorn(*arguments, **changes):
    service = Gunicorn(*arguments, **changes)
    schema.migrate(service.runtime.database)

    def answers():
        assert service.process.poll() is None, service.log.read_text()
        return service.caller().get("/health").ok

    try:
        with service.launch() as service.process:
            wait_until(answers, "the API", timeout=120)
            yield service
    finally:
        service.runtime.database.engine.dispose()
