"""Serves designs to the fake services, in place of Shipyard's API."""

import yaml

from tests.backends.fakes.server import FakeServer

TOKEN = "design-token"


def document(schema, name, **data):
    return {"schema": schema, "metadata": {"schema": "metadata/Document/v1", "name": name}, "data": data}


def node(name, **data):
    return document("drydock/BaremetalNode/v1", name, **data)


class DesignServer(FakeServer):
    def __init__(self, token=TOKEN):
        super().__init__({"GET /(.*)": self._serve}, authorise=token and (lambda sent: sent == token))
        self._designs = {}

    def publish(self, name, documents):
        """Returns the reference. `documents` is a list, or the very text."""
        self._designs[name] = documents if isinstance(documents, str) else yaml.safe_dump_all(documents)
        return f"deckhand+{self.url}/{name}"

    def _serve(self, _, name):
        return (200, self._designs[name]) if name in self._designs else (404, "Not Found")
