"""OpenStack Heat. A stack's tags say that it is ours, and which request it last took."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import requests

from deployment_strategies.errors import BackendError, Refused, Unavailable
from deployment_strategies.policy import Stack
from deployment_strategies.protocols.orchestrator import StackReport, StackState
from shipyard_backends.http import Service
from shipyard_backends.replies import shorten

SERVICE_TYPE = "orchestration"
OWNER_TAG = "shipyard"
KEY_TAG = "shipyard-key-"
KEY_PART_LENGTH = 60  # a tag has at most 80 characters, and no comma
NESTED_DEPTH = 5  # Heat's default limit
CONFLICT = 409


@dataclass(frozen=True)
class _Found:
    path: str
    status: str  # such as CREATE_IN_PROGRESS
    reason: str
    tags: tuple[str, ...]
    outputs: Mapping[str, Any] = field(repr=False)
    output_errors: Mapping[str, str]

    @property
    def key(self) -> str | None:
        parts = sorted(tag for tag in self.tags if tag.startswith(KEY_TAG))
        return unquote("".join(part.partition("=")[2] for part in parts)) if parts else None

    @property
    def state(self) -> StackState:
        if self.status.endswith("_IN_PROGRESS") or self.status == "INIT_COMPLETE":
            return StackState.WORKING
        if self.status.endswith("_FAILED") or self.status in ("ROLLBACK_COMPLETE", "SUSPEND_COMPLETE"):
            return StackState.FAILED
        return StackState.COMPLETE


class Heat:
    def __init__(self, service: Service) -> None:
        self._service = service

    def check(self) -> str:
        with self._service.reading(self._service.request("GET", "/stacks", params={"tags": OWNER_TAG})) as reply:
            count = len(reply["stacks"])
        return f"Heat at {self._service.url}, with {count} stacks of Shipyard's"

    def apply(self, stack: Stack, key: str) -> None:
        found = self._find_ours(stack.name)
        if found and found.status == "DELETE_IN_PROGRESS":
            raise Unavailable(f"Heat is still deleting the last stack named {stack.name}")
        if found and found.key == key:
            return
        kept_tags = [tag for tag in found.tags if not tag.startswith(KEY_TAG)] if found else [OWNER_TAG]
        body = {
            "template": stack.template,
            "environment": stack.environment,
            "files": stack.files,
            "parameters": stack.parameters,
            "timeout_mins": math.ceil(stack.timeout / 60),
            "disable_rollback": True,  # a rollback would remove the failed resource, and its reason
            "tags": ",".join(kept_tags + _key_tags(key)),
        }
        try:
            if found:
                self._change("PUT", found.path, body)
            else:
                self._change("POST", "/stacks", body | {"stack_name": stack.name})
        except BackendError as error:
            # Heat quotes a value that breaks a constraint, even a hidden one.
            message = str(error)
            for secret in _hidden_values(stack):
                message = message.replace(secret, "***")
            raise type(error)(message) from None

    def look(self, name: str) -> StackReport:
        found = self._find(name)
        if found and found.state is StackState.COMPLETE:
            # Only now, as resolving outputs calls the cloud's other services.
            found = self._show(found.path, outputs=True)
        if not found:
            return StackReport(StackState.ABSENT)
        if found.state is StackState.FAILED:
            return StackReport(found.state, found.key, self._explain(found))
        if found.output_errors:
            reason = "; ".join(f"output {output}: {error}" for output, error in found.output_errors.items())
            return StackReport(StackState.FAILED, found.key, shorten(reason))
        return StackReport(found.state, found.key, outputs=found.outputs)

    def delete(self, name: str) -> None:
        found = self._find_ours(name)
        if found and found.status != "DELETE_IN_PROGRESS":
            self._change("DELETE", found.path)

    def _change(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> None:
        response = self._service.request(method, path, json=body, accept=(404, CONFLICT))
        if response.status_code == CONFLICT:  # the stack is locked, or has appeared since we looked
            raise self._service.error(response, Unavailable)
        if not response.ok and not (method == "DELETE" and self._is_missing(response)):
            raise self._service.error(response)

    def _find_ours(self, name: str) -> _Found | None:
        found = self._find(name)
        if found and OWNER_TAG not in found.tags:
            raise Refused(
                f"Heat has a stack named {name} that Shipyard did not create, and it is left alone: "
                f"rename the document, or hand the stack over by tagging it {OWNER_TAG}"
            )
        return found

    def _find(self, name: str) -> _Found | None:
        # Not a listing by name, which shows an administrator the stacks of other projects too.
        path = f"/stacks/{quote(name, safe='')}"
        response = self._service.request("GET", path, accept=(302, 404))
        if self._is_missing(response):
            return None
        if not response.is_redirect:
            raise self._service.error(response, Refused)
        # Behind a proxy the host of this address is often wrong, so only the id is taken from it.
        stack_id = urlsplit(response.headers["Location"]).path.rpartition("/")[2]
        return self._show(f"{path}/{stack_id}", outputs=False)

    def _show(self, path: str, outputs: bool) -> _Found | None:
        response = self._service.request("GET", path, params={"resolve_outputs": outputs}, accept=(404,))
        if self._is_missing(response):
            return None
        with self._service.reading(response) as reply:
            stack = reply["stack"]
            listed = stack.get("outputs") or ()
            found = _Found(
                path=path,
                status=stack["stack_status"],
                reason=stack["stack_status_reason"] or "",
                tags=tuple(stack.get("tags") or ()),
                outputs={output["output_key"]: output.get("output_value") for output in listed},
                output_errors={out["output_key"]: out["output_error"] for out in listed if out.get("output_error")},
            )
        return None if found.status == "DELETE_COMPLETE" else found

    def _is_missing(self, response: requests.Response) -> bool:
        """A 404 that is not Heat's own comes from a wrong address, and says nothing of the stack."""
        if response.status_code != 404:
            return False
        if "NotFound" not in response.text:
            raise self._service.error(response)
        return True

    def _explain(self, found: _Found) -> str:
        """Heat's reason has the path to the first resource that failed. After a timeout it names none."""
        reason = f"{found.status}: {found.reason}"
        if "resources." in reason or "resources[" in reason:
            return shorten(reason)
        response = self._service.request("GET", f"{found.path}/resources", params={"nested_depth": NESTED_DEPTH})
        with self._service.reading(response) as reply:
            unfinished = [
                f"{resource['resource_name']} is {resource['resource_status']}: {resource['resource_status_reason']}"
                for resource in reply["resources"]
                if not resource["resource_status"].endswith("_COMPLETE")
            ]
        return shorten("; ".join([reason, *unfinished]))


def _key_tags(key: str) -> list[str]:
    text = quote(key, safe="/:")
    starts = range(0, len(text), KEY_PART_LENGTH)
    return [f"{KEY_TAG}{index:02}={text[start : start + KEY_PART_LENGTH]}" for index, start in enumerate(starts)]


def _hidden_values(stack: Stack) -> Iterable[str]:
    sources = stack.parameters, stack.environment.get("parameters", {}), stack.environment.get("parameter_defaults", {})
    for name, definition in (stack.template.get("parameters") or {}).items():
        if definition.get("hidden"):
            values = definition.get("default"), *(source.get(name) for source in sources)
            yield from (str(value) for value in values if value)
