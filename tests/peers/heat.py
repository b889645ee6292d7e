"""A real Heat on loopback: its API and engine in one process, with no Keystone and no other cloud service."""

import contextlib
import json
import os
import subprocess

import requests

from tests.support import free_port, peer_program, running, wait_until

CREATE_DATABASE = """
import sqlalchemy
from heat.cmd import manage

# Heat takes it that an id is never used twice. SQLite reuses them unless told not to, and updates then hang.
@sqlalchemy.event.listens_for(sqlalchemy.Table, "before_create")
def never_reuse_ids(table, connection, **_):
    table.dialect_options["sqlite"]["autoincrement"] = True

manage.main()
"""

SERVE = """
import os, socketserver, wsgiref.simple_server as simple
import sqlalchemy
import heat.cmd.engine  # importing it selects threads
from heat.api.openstack import wsgi
from heat.engine import service

# Nested stacks write at the same time, and SQLite only queues transactions that take the lock as they begin.
@sqlalchemy.event.listens_for(sqlalchemy.engine.Engine, "before_cursor_execute", retval=True)
def lock_early(connection, cursor, statement, parameters, context, many):
    return "BEGIN IMMEDIATE" if statement == "BEGIN" else statement, parameters

class Server(socketserver.ThreadingMixIn, simple.WSGIServer):
    daemon_threads = True

application = wsgi.init_application()
service.EngineService("test", "engine").start()
simple.make_server("127.0.0.1", int(os.environ["PORT"]), application, Server).serve_forever()
"""

CONFIG = """
[DEFAULT]
host = test
transport_url = fake:/
deferred_auth_method = password
auth_encryption_key = {key}
keystone_backend = heat.engine.clients.os.keystone.fake_keystoneclient.FakeKeystoneClient
[database]
connection = sqlite:///{folder}/heat.db?timeout=30
[noauth]
token_response = {folder}/token.json
[paste_deploy]
flavor = noauth
api_paste_config = {prefix}/etc/heat/api-paste.ini
[oslo_policy]
enforce_new_defaults = false
"""


@contextlib.contextmanager
def heat(folder):
    """Yields the URL of the admin project's API. `folder` is an empty directory."""
    python, port, config = peer_program("heat", "python"), free_port(), folder / "heat.conf"
    url = f"http://127.0.0.1:{port}/v1/admin"
    # Heat offers SoftwareConfig only if it finds itself in the catalog.
    catalog = [{"type": "orchestration", "name": "heat", "endpoints": [{"interface": "public", "url": url}]}]
    folder.mkdir(exist_ok=True)
    (folder / "token.json").write_text(json.dumps({"token": {"catalog": catalog}}))
    config.write_text(CONFIG.format(folder=folder, prefix=python.parent.parent, key="k" * 32))
    manage = [python, "-c", CREATE_DATABASE, "--config-file", config, "db_sync"]
    subprocess.run(manage, capture_output=True, check=True, timeout=300)
    command = [python, "-c", SERVE, "--config-file", config]
    with running(command, folder / "log", env={**os.environ, "PORT": str(port)}, cwd=folder):
        wait_until(lambda: requests.get(f"{url}/stacks", timeout=30).ok, "Heat", timeout=180)
        yield url
