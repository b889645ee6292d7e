"""A real Ironic on loopback, an image server, and site documents for nodes that do well, fail or hang."""

import contextlib
import functools
import hashlib
import http.server
import json
import re
import sqlite3
import threading
import uuid
from dataclasses import dataclass
from pathlib import Path

import requests

from tests.design.building import document
from tests.support import free_port, peer_program, running, wait_until

IMAGE = bytes(1024 * 1024)
CHECKSUM = hashlib.sha256(IMAGE).hexdigest()
USERNAME, PASSWORD = "shipyard", "ironic-test-password"
# The transition with which each operation's real work begins.
BEGINNINGS = {
    "verify": ("verifying", "enroll"),
    "prepare": ("cleaning", "manageable"),
    "deploy": ("deploying", "available|deploy failed"),
    "destroy": ("deleting", '[^"]+'),
}

CONFIGURATION = """\
[DEFAULT]
host = test
my_ip = 127.0.0.1
auth_strategy = {auth}
http_basic_auth_user_file = {folder}/users
rpc_transport = none
state_path = {folder}
enabled_hardware_types = fake-hardware,redfish
enabled_boot_interfaces = fake,redfish-virtual-media
enabled_deploy_interfaces = fake,direct
enabled_network_interfaces = noop
enabled_storage_interfaces = noop
enabled_vendor_interfaces = no-vendor
[api]
host_ip = 127.0.0.1
port = {port}
max_limit = {page_size}
[database]
connection = sqlite:///{folder}/ironic.db
sqlite_synchronous = false
[dhcp]
dhcp_provider = none
[conductor]
automated_clean = false
sync_power_state_interval = 0
[pxe]
instance_master_path = {folder}/master_images
images_path = {folder}/images
[service_catalog]
endpoint_override = http://127.0.0.1:{port}
"""


@dataclass
class IronicPeer:
    url: str
    images: str  # the image server, which has /image.raw and nothing else
    log: Path
    auth: tuple[str, str] | None

    def call(self, method, path, body=None):
        """Act as Ironic's operator."""
        headers = {"X-OpenStack-Ironic-API-Version": "1.109"}
        reply = requests.request(method, f"{self.url}/v1{path}", json=body, headers=headers, auth=self.auth, timeout=30)
        assert reply.ok, reply.text
        return reply.json() if reply.content else None

    def node(self, name):
        return self.call("GET", f"/nodes/{name}")

    def wait_for(self, name, state):
        def arrived():
            node = self.node(name)
            return node["provision_state"] == state and not node["reservation"]

        wait_until(arrived, f"{name} to be {state}", interval=0.05)

    def move(self, name, target, state):
        self.call("PUT", f"/nodes/{name}/states/provision", {"target": target})
        self.wait_for(name, state)

    def force(self, name, **columns):
        """Put a node in a condition that needs hardware, or luck with timing, to come about."""
        changes = ", ".join(f"{column} = ?" for column in columns)
        self._sql(f"UPDATE nodes SET {changes} WHERE name = ?", *columns.values(), name)

    def config_drive(self, name):
        """From the database, since the API masks it."""
        return json.loads(self._sql("SELECT instance_info FROM nodes WHERE name = ?", name)[0][0])["configdrive"]

    def _sql(self, statement, *values):
        with contextlib.closing(sqlite3.connect(self.log.with_name("ironic.db"), timeout=30)) as database, database:
            return database.execute(statement, values).fetchall()

    def times_started(self, operation, name):
        """How often the conductor began "verify", "prepare", "deploy" or "destroy", by its own log."""
        try:
            ident = self.node(name)["uuid"]
        except AssertionError:
            return 0
        to, origin = BEGINNINGS[operation]
        pattern = f'Node {ident} moved to provision state "{to}" from state "(?:{origin})"'
        return len(re.findall(pattern, self.log.read_text()))

    def documents(self, **image):
        """Host profiles `good`, `failing` and `hanging`, each with its NodeImage, to which `image` adds keys.

        The last two use Ironic's real deploy interface: one finds no image, and the other waits for an agent for ever.
        """
        found = []
        for profile, interface, file in (
            ("good", "fake", "image"),
            ("failing", "direct", "no"),
            ("hanging", "direct", "image"),
        ):
            oob = {"type": "fake-hardware", "deploy_interface": interface}
            source = {"url": f"{self.images}/{file}.raw", "checksum": CHECKSUM, "format": "raw"}
            found += [
                document("drydock/HostProfile/v1", profile, {"hardware_profile": "any", "oob": oob}),
                document("shipyard/NodeImage/v1", profile, {"host_profiles": [profile], **source, **image}),
            ]
        return found


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def image_server(folder):
    folder.mkdir(exist_ok=True)
    (folder / "image.raw").write_bytes(IMAGE)
    handler = functools.partial(QuietFiles, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def ironic(folder, *, page_size=1000, basic_auth=False):
    """With `basic_auth` it wants USERNAME and PASSWORD."""
    folder.mkdir(parents=True, exist_ok=True)
    port, settings, log = free_port(), folder / "ironic.conf", folder / "ironic.log"
    auth = "http_basic" if basic_auth else "noauth"
    settings.write_text(CONFIGURATION.format(folder=folder, port=port, page_size=page_size, auth=auth))
    hashing = f"import bcrypt; print('{USERNAME}:' + bcrypt.hashpw(b'{PASSWORD}', bcrypt.gensalt(4)).decode())"
    for command, output in (
        ([peer_program("ironic", "python"), "-c", hashing], folder / "users"),
        ([peer_program("ironic", "ironic-dbsync"), "--config-file", settings, "create_schema"], log),
    ):
        with running(command, output) as process:
            assert process.wait(120) == 0, output.read_text()
    with (
        image_server(folder / "served") as images,
        running([peer_program("ironic", "ironic"), "--config-file", settings], log, cwd=folder),
    ):
        peer = IronicPeer(f"http://127.0.0.1:{port}", images, log, (USERNAME, PASSWORD) if basic_auth else None)
        wait_until(lambda: peer.call("GET", "/drivers")["drivers"], "Ironic's conductor", timeout=120)
        yield peer


@contextlib.contextmanager
def redfish_bmc(folder):
    """sushy-tools with one system that is switched on. Yields the `oob` keys that reach it."""
    port, system, settings = free_port(), str(uuid.uuid4()), folder / "sushy.conf"
    systems = [{"uuid": system, "name": "server", "power_state": "On", "nics": [{"mac": "52:54:00:aa:00:01"}]}]
    settings.write_text(f"SUSHY_EMULATOR_STATE_DIR = {str(folder)!r}\nSUSHY_EMULATOR_FAKE_SYSTEMS = {systems!r}\n")
    command = [peer_program("ironic", "sushy-emulator"), "--fake", "-i", "127.0.0.1", "-p", port, "--config", settings]
    with running(command, folder / "sushy.log"):
        url = f"http://127.0.0.1:{port}"
        wait_until(lambda: requests.get(f"{url}/redfish/v1/", timeout=5).ok, "sushy-tools")
        yield {
            "redfish_address": url,
            "redfish_system_id": f"/redfish/v1/Systems/{system}",
            "redfish_auth_type": "basic",
        }
