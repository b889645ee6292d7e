"""A request, with its caller and the checked reading of its body."""

import json
import time
import uuid
from typing import Any, TypeVar

import falcon
import pydantic
from gunicorn.http.errors import ParseException

from shipyard_api.identity import ANONYMOUS
from shipyard_api.policy import Policy
from shipyard_runtime.errors import Invalid, TooLarge

MAX_JSON_BYTES = 2**20
MAX_JSON_DEPTH = 20
SILENCE_S = 60  # how long a client may stall in the middle of its body

Model = TypeVar("Model", bound=pydantic.BaseModel)


class BadFormat(Invalid):
    error_type = "InvalidFormatError"

    def __init__(self, reason: str) -> None:
        super().__init__("Invalid request body", reason)


class Request(falcon.Request):
    policy: Policy

    def __init__(self, env: dict[str, Any], options: falcon.RequestOptions | None = None) -> None:
        super().__init__(env, options)
        self.started = time.monotonic()
        self.id = str(uuid.uuid4())
        self.caller = ANONYMOUS
        try:
            self.context_marker = str(uuid.UUID(self.get_header("X-Context-Marker") or ""))
        except ValueError:
            self.context_marker = self.id

    def require(self, *rules: str) -> None:
        for rule in rules:
            self.policy.require(self.caller, rule)

    def read_body(self, limit: int) -> bytes:
        announced = self.content_length or 0
        too_large = TooLarge("Request too large", f"The body of this request may have {limit:,} bytes")
        if announced > limit:
            raise too_large
        if connection := self.env.get("gunicorn.socket"):
            connection.settimeout(SILENCE_S)
        try:
            # Falcon's bounded stream takes a chunked body for an empty one.
            body = self.stream.read(limit + 1) if self.get_header("Transfer-Encoding") else self.bounded_stream.read()
        except (OSError, ParseException):
            raise BadFormat("The body broke off, or its chunks are malformed") from None
        if len(body) > limit:
            raise too_large
        # Half a stream of YAML documents is often still valid.
        if len(body) < announced:
            raise BadFormat(f"The body broke off after {len(body):,} of {announced:,} bytes")
        return body

    def read_json(self, model: type[Model]) -> Model:
        try:
            value = json.loads(self.read_body(MAX_JSON_BYTES))
            _check_storable(value, 1)
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
        except json.JSONDecodeError as error:
            raise BadFormat(f"The body is not JSON: {error}") from None
        except RecursionError:
            raise BadFormat(f"JSON may be nested {MAX_JSON_DEPTH} deep") from None
        except ValueError:
            raise BadFormat("The body holds text that is not Unicode, or a number that is out of range") from None
        try:
            return model.model_validate(value, strict=True)
        except pydantic.ValidationError as error:
            causes = (f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in error.errors()[:10])
            raise BadFormat("; ".join(causes)) from None


def _check_storable(value: Any, depth: int) -> None:
    if isinstance(value, dict | list):
        if depth > MAX_JSON_DEPTH:
            raise RecursionError
        for member in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_storable(member, depth + 1)
    elif isinstance(value, str) and "\0" in value:
        raise BadFormat("Text may not hold a NUL character")
