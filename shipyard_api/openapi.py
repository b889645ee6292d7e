"""The OpenAPI document, made from what the responders declare."""

import importlib.resources
import re
from collections.abc import Sequence
from typing import Any

import falcon
import yaml
from pydantic.json_schema import models_json_schema

from shipyard_api.operations import API, JSON, OPEN, TEXT, YAML, Operation, Resource, operation
from shipyard_api.parameters import VERBOSITY
from shipyard_api.policy import PREFIX
from shipyard_api.request import Request
from shipyard_runtime.runtime import Runtime

_PATH_FIELD = re.compile(r"\{(\w+)(:int)?\}")
_SCHEMAS = "#/components/schemas/"

Json = dict[str, Any]


class Document(Resource):
    path = f"{API}/openapi.json"

    def __init__(self, runtime: Runtime, others: Sequence[Resource]) -> None:
        super().__init__(runtime)
        self._document = _describe([*others, self])

    @operation(OPEN, "OpenApi")
    def on_get(self, req: Request, resp: falcon.Response) -> None:
        """This document."""
        resp.media = self._document


def _describe(resources: Sequence[Resource]) -> Json:
    bodies = [each.body for resource in resources for each in resource.operations.values()]
    _, requests = models_json_schema(
        [(body, "validation") for body in bodies if isinstance(body, type)], ref_template=_SCHEMAS + "{model}"
    )
    written = yaml.load((importlib.resources.files("shipyard_api") / "schemas.yaml").read_bytes(), yaml.CSafeLoader)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Shipyard", "version": "1.0"},
        "paths": {
            _PATH_FIELD.sub(r"{\1}", resource.path): {
                method.lower(): _describe_operation(resource, method, each)
                for method, each in resource.operations.items()
            }
            for resource in resources
        },
        "components": {
            "schemas": written | requests["$defs"],
            "securitySchemes": {"token": {"type": "apiKey", "in": "header", "name": "X-Auth-Token"}},
        },
    }


def _describe_operation(resource: Resource, method: str, declared: Operation) -> Json:
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "integer" if numeric else "string"}}
        for name, numeric in _PATH_FIELD.findall(resource.path)
    ]
    others = [
        {"name": each.name, "in": each.place, "description": each.description, "schema": each.schema}
        for each in (*declared.takes, VERBOSITY)
    ]
    success: Json = {"description": falcon.code_to_http_status(declared.status)}
    if declared.reply:
        success["content"] = _content(declared.reply)
    described: Json = {
        "operationId": f"{method.lower()}{type(resource).__name__}",
        "summary": declared.summary,
        "parameters": in_path + others,
        "responses": {
            str(declared.status): success,
            "4XX": {"description": "The request is refused.", "content": _content("Status")},
            "5XX": {"description": "The server, its store or a back end failed.", "content": _content("Status")},
        },
    }
    if any(each.name == "If-None-Match" for each in declared.takes):
        described["responses"]["304"] = {"description": "Nothing has changed."}
    if declared.rule is not OPEN:
        described |= {"security": [{"token": []}], "x-policy-rule": PREFIX + declared.rule}
    if body := declared.body:
        described["requestBody"] = {"content": _content(body if isinstance(body, str) else body.__name__)}
    return described


def _content(name: str) -> Json:
    if name == YAML:
        return {YAML: {}}
    if name == TEXT:
        return {TEXT: {"schema": {"type": "string"}}, JSON: {}}
    return {JSON: {"schema": {"$ref": _SCHEMAS + name}}}
