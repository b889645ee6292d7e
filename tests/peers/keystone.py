"""A real Keystone on loopback. The credentials are throw-away values."""

import contextlib
import grp
import os
import pwd
import subprocess
from dataclasses import dataclass

import requests

from shipyard_backends.settings import KeystoneSettings
from tests.support import free_port, peer_program, running, wait_until

# Keystone ships no server, and under gunicorn it takes gunicorn's arguments for its own.
SERVE = """
import os, socketserver, wsgiref.simple_server as simple
from keystone.wsgi.api import application

class Server(socketserver.ThreadingMixIn, simple.WSGIServer):
    daemon_threads = True

simple.make_server("127.0.0.1", int(os.environ["PORT"]), application, Server).serve_forever()
"""


@dataclass
class Keystone:
    url: str  # ends in /v3
    username: str = "admin"
    password: str = "throw-away"
    project_name: str = "admin"

    def settings(self, **changes):
        admin = {"username": self.username, "password": self.password, "project_name": self.project_name}
        return KeystoneSettings(auth_url=self.url, **admin | changes)

    def token(self, username=None, password=None, scoped=True):
        domain = {"id": "default"}
        user = {"name": username or self.username, "password": password or self.password, "domain": domain}
        auth = {"identity": {"methods": ["password"], "password": {"user": user}}}
        if scoped:
            auth["scope"] = {"project": {"name": self.project_name, "domain": domain}}
        response = requests.post(f"{self.url}/auth/tokens", json={"auth": auth}, timeout=60)
        response.raise_for_status()
        return response.headers["X-Subject-Token"]

    def call(self, method, path, headers=(), **options):
        """Any request, as the administrator."""
        headers = {"X-Auth-Token": self.token(), **dict(headers)}
        response = requests.request(method, self.url + path, headers=headers, timeout=60, **options)
        assert response.ok, response.text
        return response.json() if response.content else None

    def add_role(self, name):
        """Returns the role's id, whether it is new or not."""
        found = self.call("GET", "/roles", params={"name": name})["roles"]
        return found[0]["id"] if found else self._create("role", name=name)

    def add_user(self, name, password, roles=()):
        """The roles are given in the administrator's project."""
        user = self._create("user", name=name, password=password, domain_id="default")
        (project,) = self.call("GET", "/projects", params={"name": self.project_name})["projects"]
        for role in roles:
            self.call("PUT", f"/projects/{project['id']}/users/{user}/roles/{self.add_role(role)}")
        return user

    def add_endpoint(self, service_type, url, interface="internal"):
        service = self._create("service", type=service_type, name=service_type)
        return self._create("endpoint", service_id=service, interface=interface, url=url, region_id="RegionOne")

    def revoke(self, token):
        self.call("DELETE", "/auth/tokens", headers={"X-Subject-Token": token})

    def _create(self, kind, **fields):
        return self.call("POST", f"/{kind}s", json={kind: fields})[kind]["id"]


@contextlib.contextmanager
def keystone(folder):
    """Takes 10 s or more to start, so share one among a module's tests. `folder` is an empty directory."""
    port = free_port()
    peer = Keystone(f"http://127.0.0.1:{port}/v3")
    config = folder / "keystone.conf"
    config.write_text(
        f"[database]\nconnection = sqlite:///{folder}/keystone.db\n"
        "[identity]\npassword_hash_rounds = 4\n"
        f"[fernet_tokens]\nkey_repository = {folder}/fernet\n"
        f"[fernet_receipts]\nkey_repository = {folder}/fernet\n"
    )
    user, group = pwd.getpwuid(os.getuid()).pw_name, grp.getgrgid(os.getgid()).gr_name
    bootstrap = {"password": peer.password, "region-id": "RegionOne", "public-url": peer.url, "internal-url": peer.url}
    for arguments in (
        ["db_sync"],
        ["fernet_setup", "--keystone-user", user, "--keystone-group", group],
        ["bootstrap", *(f"--bootstrap-{option}={value}" for option, value in bootstrap.items())],
    ):
        command = [peer_program("keystone", "keystone-manage"), "--config-file", config, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
    environment = {**os.environ, "OS_KEYSTONE_CONFIG_DIR": str(folder), "PORT": str(port)}
    with running([peer_program("keystone", "python"), "-c", SERVE], folder / "log", env=environment, cwd=folder):
        wait_until(lambda: requests.get(peer.url, timeout=10).ok, "Keystone", timeout=180)
        yield peer
