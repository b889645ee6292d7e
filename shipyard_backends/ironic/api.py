"""The calls that Shipyard makes to Ironic."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import quote

import requests
import tenacity

from deployment_strategies.errors import Refused, Unavailable
from shipyard_backends.http import Service
from shipyard_backends.ironic.records import FIELDS, Record

SERVICE_TYPE = "baremetal"
VERSION_HEADER = "X-OpenStack-Ironic-API-Version"
VERSION = "1.56"  # the first at which Ironic builds the config drive
# A lock or a duplicate; a fault in handling one node; no free worker, or too many deployments or cleanings at once.
NOT_NOW = (409, 500, 503)

Item = TypeVar("Item")


class NotNow(Unavailable):
    """Ironic is up but cannot change this node at present. Other nodes need not wait."""


class Rejected(Refused):
    """Ironic will not make this change to this node. Other nodes are not affected."""


class Api:
    def __init__(self, service: Service) -> None:
        self._service = service
        self.timeout_s = service.settings.timeout_s

    def drivers(self) -> set[str]:
        """The hardware types that a live conductor serves."""
        with self._service.reading(self._call("GET", "/drivers")) as body:
            return {driver["name"] for driver in body["drivers"]}

    def nodes(self) -> list[Record]:
        return self._list("nodes", Record.from_reply, {"fields": ",".join(FIELDS)})

    def ports(self, **filters: str) -> list[tuple[str, str]]:
        """MAC address and node UUID."""
        query = {"fields": "uuid,address,node_uuid", **filters}
        return self._list("ports", lambda port: (port["address"], port["node_uuid"]), query)

    def node(self, ident: str) -> Record | None:
        reply = self._call("GET", f"/nodes/{quote(ident, safe='')}", params={"fields": ",".join(FIELDS)}, accept=(404,))
        return None if reply.status_code == 404 else self._record(reply)

    def enroll(self, fields: Mapping[str, Any]) -> Record:
        return self._record(self._write("POST", "/nodes", fields))

    def add_port(self, record: Record, mac: str) -> None:
        self._write("POST", "/ports", {"node_uuid": record.uuid, "address": mac, "pxe_enabled": True})

    def patch(self, record: Record, changes: Sequence[Mapping[str, Any]]) -> Record:
        return self._record(self._write("PATCH", f"/nodes/{record.uuid}", changes))

    def add_trait(self, record: Record, trait: str) -> None:
        self._write_trait("PUT", record, trait)

    def remove_trait(self, record: Record, trait: str) -> None:
        self._write_trait("DELETE", record, trait, 404)

    def provision(self, record: Record, target: str, **more: Any) -> None:
        self._write("PUT", f"/nodes/{record.uuid}/states/provision", {"target": target, **more})

    # On SQLite, Ironic often answers these with 500 "database is locked". They are safe to repeat.
    @tenacity.retry(
        retry=tenacity.retry_if_exception_message(match=".*database is locked"),
        stop=tenacity.stop_after_attempt(6),
        wait=tenacity.wait_random_exponential(0.05),
        reraise=True,
    )
    def _write_trait(self, method: str, record: Record, trait: str, *tolerate: int) -> None:
        self._write(method, f"/nodes/{record.uuid}/traits/{trait}", tolerate=tolerate)

    def _record(self, reply: requests.Response) -> Record:
        with self._service.reading(reply) as body:
            return Record.from_reply(body)

    def _list(self, kind: str, read: Callable[[Any], Item], query: Mapping[str, str]) -> list[Item]:
        items: list[Item] = []
        while True:
            with self._service.reading(self._call("GET", f"/{kind}", params=query)) as body:
                items += map(read, body[kind])
                if not body.get("next"):
                    return items
                # The `next` link names the address that Ironic advertises, which behind a proxy is often not ours.
                marker = body[kind][-1]["uuid"]
            if marker == query.get("marker"):
                raise Unavailable(f"{self._service.name} sent the same page of {kind} twice")
            query = {**query, "marker": marker}

    def _write(self, method: str, path: str, body: Any = None, tolerate: Sequence[int] = ()) -> requests.Response:
        reply = self._call(method, path, json=body, accept=(400, 403, 404, 413, *NOT_NOW))
        if reply.ok or reply.status_code in tolerate:
            return reply
        raise self._service.error(reply, NotNow if reply.status_code in NOT_NOW else Rejected)

    def _call(self, method: str, path: str, accept: Sequence[int] = (), **options: Any) -> requests.Response:
        service = self._service
        root = "" if service.url.endswith("/v1") else "/v1"  # catalogs have it either way
        reply = service.request(
            method, root + path, headers={VERSION_HEADER: VERSION}, accept=(406, *accept), **options
        )
        if reply.status_code == 406:
            raise Refused(f"Shipyard needs version {VERSION} of Ironic's API: {service.error(reply)}")
        return reply
