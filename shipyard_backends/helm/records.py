"""Helm's own record of each release: one Secret for each revision.

Reading these directly gives the status, labels and test results in one request, and only a write to them can
end a revision that a killed Helm left pending without uninstalling or rolling back anything.
"""

import base64
import gzip
import json
import zlib
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto

from deployment_strategies.errors import Refused
from deployment_strategies.protocols.software import Release
from shipyard_backends.kubernetes.api import SECRETS, Api, Object

FINGERPRINT_LABEL = "shipyard-fingerprint"
TEST_EVENTS = frozenset({"test", "test-success"})


@dataclass(frozen=True)
class Record:
    """The latest revision of a release."""

    revision: int
    status: str
    started: datetime
    ever_deployed: bool
    fingerprint: str | None = None
    hooks: tuple[Object, ...] = field(default=(), repr=False)
    secret: Object = field(default_factory=dict, repr=False)

    @property
    def pending(self) -> bool:
        return self.status.startswith("pending-")

    @property
    def tests(self) -> list[Object]:
        return self.hooks_for(TEST_EVENTS)

    @property
    def tests_passed(self) -> bool:
        return all(hook["last_run"].get("phase") == "Succeeded" for hook in self.tests)

    def hooks_for(self, events: frozenset[str]) -> list[Object]:
        return [hook for hook in self.hooks if events.intersection(hook.get("events", ()))]


class Change(Enum):
    NONE = auto()
    INSTALL = auto()
    UPGRADE = auto()


def needed_change(record: Record | None, fingerprint: str) -> Change:
    """`fingerprint` is what the record would carry if it were the wanted release."""
    if record is None or record.status == "uninstalled":
        return Change.INSTALL
    if record.status == "deployed" and record.fingerprint == fingerprint:
        return Change.NONE
    # An upgrade would never run the install hooks that a failed first install still owes.
    if not record.ever_deployed and record.hooks_for(frozenset({"pre-install", "post-install"})):
        return Change.INSTALL
    return Change.UPGRADE


def latest(api: Api, release: Release) -> Record | None:
    selector = f"owner=helm,name={release.name}"
    secrets = list(api.each(SECRETS.path(namespace=release.namespace), labelSelector=selector))
    if not secrets:
        return None
    secret = max(secrets, key=lambda secret: int(secret["metadata"]["labels"]["version"]))
    content = _decode(secret)
    return Record(
        revision=content["version"],
        status=content["info"]["status"],
        started=datetime.fromisoformat(content["info"]["last_deployed"]),
        ever_deployed=any(other["metadata"]["labels"]["status"] in ("deployed", "superseded") for other in secrets),
        fingerprint=secret["metadata"]["labels"].get(FINGERPRINT_LABEL),
        hooks=tuple(content.get("hooks") or ()),
        secret=secret,
    )


def mark_failed(api: Api, record: Record) -> None:
    """Raises Unavailable if someone has written to the record since it was read."""
    content, metadata = _decode(record.secret), record.secret["metadata"]
    content["info"] |= {"status": "failed", "description": f"Abandoned while {record.status}"}
    encoded = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(content).encode()))).decode()
    patch = {
        "metadata": {"resourceVersion": metadata["resourceVersion"], "labels": {"status": "failed"}},
        "data": {"release": encoded},
    }
    api.send("PATCH", SECRETS.path(metadata["name"], namespace=metadata["namespace"]), patch).result()


def _decode(secret: Object) -> Object:
    try:
        # Base64 once by Helm and once by Kubernetes.
        return dict(json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"])))))
    except (OSError, EOFError, KeyError, ValueError, zlib.error):
        metadata = secret["metadata"]
        raise Refused(f"the Secret {metadata['namespace']}/{metadata['name']} is not a Helm release record") from None
