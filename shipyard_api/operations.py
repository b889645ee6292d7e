"""What each responder declares. The guard, the routes and the OpenAPI document are all made from this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import falcon
import pydantic

from shipyard_api.parameters import Parameter
from shipyard_api.request import Request
from shipyard_runtime.runtime import Runtime
from shipyard_store.actions import add_audit_entry
from shipyard_store.records import AuditEntry

API = "/api/v1.0"
JSON, YAML, TEXT = "application/json", "application/x-yaml", "text/plain"
OPEN = None  # in place of a rule: no token is needed

Responder = TypeVar("Responder", bound=Callable[..., None])


@dataclass(frozen=True)
class Operation:
    summary: str
    rule: str | None
    status: int
    reply: str | None  # a media type, or the name of a schema in schemas.yaml
    takes: Sequence[Parameter[object]]
    body: type[pydantic.BaseModel] | str | None  # a model, or as `reply`


def operation(
    rule: str | None,
    reply: str | None = None,
    status: int = 200,
    takes: Sequence[Parameter[object]] = (),
    body: type[pydantic.BaseModel] | str | None = None,
) -> Callable[[Responder], Responder]:
    def declare(responder: Responder) -> Responder:
        vars(responder)["operation"] = Operation(responder.__doc__ or "", rule, status, reply, takes, body)
        return responder

    return declare


class Resource:
    path: ClassVar[str]

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        responders: dict[str, Any] = {
            method: getattr(self, f"on_{method.lower()}", None) for method in falcon.HTTP_METHODS
        }
        # A responder that declares nothing fails here, at start-up, so no route is open by omission.
        self.operations: dict[str, Operation] = {method: each.operation for method, each in responders.items() if each}

    def audit(self, req: Request, command: str, detail: str = "", action_id: str | None = None) -> None:
        add_audit_entry(self.runtime.database, AuditEntry(command, req.caller.name, action_id, detail))
