"""A site of its own for each test, on one shared Ironic."""

import time
import uuid

from shipyard_backends.http import Service
from shipyard_backends.ironic import SERVICE_TYPE, Ironic
from shipyard_backends.settings import ServiceSettings
from tests.backends.ironic_sites import node_document, site_of
from tests.peers.ironic import PASSWORD, USERNAME


class Bench:
    def __init__(self, peer):
        self.peer = peer
        self.image = {}
        self.gates = {}
        self.nodes = {}
        self.good = (self.add(), self.add())
        self.failing, self.hanging = self.add("failing"), self.add("hanging")

    def add(self, profile="good", name=None, **data):
        """Describe a node, or describe it anew."""
        name = name or f"{profile}-{uuid.uuid4().hex[:8]}"
        self.nodes[name] = node_document(name, profile, **data)
        return name

    def connect(self, service=Service, password=PASSWORD):
        settings = ServiceSettings(url=self.peer.url, username=USERNAME, password=password)
        site = site_of([*self.peer.documents(**self.image), *self.nodes.values()])
        return Ironic(service("Ironic", settings, SERVICE_TYPE, None), site, lambda node: self.gates)

    def let_time_pass(self):
        time.sleep(0.05)

    def times_started(self, operation, node):
        return self.peer.times_started(operation, node)

    def enroll_by_hand(self, name, *moves, **fields):
        self.peer.call("POST", "/nodes", {"name": name, "driver": "fake-hardware", **fields})
        for target in moves:
            self.peer.move(name, target, {"manage": "manageable", "provide": "available"}.get(target, target))
