"""Query parameters and headers. Each reads its value from a request, and describes itself for OpenAPI."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

import falcon

from shipyard_api.request import Request
from shipyard_runtime.errors import Invalid

MAX_INTEGER = 2**31 - 1  # what the store's columns hold
MAX_PAGE = 1000
ULID_PATTERN = "^[0-9A-Z]{26}$"

T = TypeVar("T", covariant=True)


@dataclass(frozen=True)
class Parameter(Generic[T]):
    name: str
    description: str
    schema: dict[str, Any]
    read: Callable[[Request], T]
    place: str = "query"


def _refusal(name: str, expected: str) -> Invalid:
    return Invalid(f"Invalid {name} parameter", f"{name} must be {expected}")


def flag(name: str, description: str) -> Parameter[bool | None]:
    return Parameter(name, description, {"type": "boolean"}, lambda req: req.get_param_as_bool(name))


def number(name: str, description: str, least: int, most: int = MAX_INTEGER) -> Parameter[int | None]:
    def read(req: Request) -> int | None:
        if (given := req.get_param(name)) is None:
            return None
        if not (re.fullmatch("[0-9]{1,10}", given) and least <= int(given) <= most):
            raise _refusal(name, f"a whole number from {least} to {most}")
        return int(given)

    return Parameter(name, description, {"type": "integer", "minimum": least, "maximum": most}, read)


def choice(name: str, description: str, choices: Collection[str], default: str) -> Parameter[str]:
    def read(req: Request) -> str:
        if (given := (req.get_param(name) or default).lower()) not in choices:
            raise _refusal(name, f"one of {', '.join(choices)}")
        return given

    return Parameter(name, description, {"type": "string", "enum": list(choices), "default": default}, read)


def text(name: str, description: str, pattern: str = "^[^\\x00]*$", place: str = "query") -> Parameter[str | None]:
    def read(req: Request) -> str | None:
        given = req.get_param(name) if place == "query" else req.get_header(name)
        if given and not re.fullmatch(pattern, given):
            raise _refusal(name, f"text that matches {pattern}")
        return given or None

    return Parameter(name, description, {"type": "string", "pattern": pattern}, read, place)


VERBOSITY = number("verbosity", "Notes up to this level are returned. Default 1.", 0, 5)
LIMIT = number("limit", "The most entries to return.", 1, MAX_PAGE)
MARKER = text("marker", "The `id` of the entry that ended the previous page.", ULID_PATTERN)


def verbosity(req: Request) -> int:
    return 1 if (given := VERBOSITY.read(req)) is None else given


def send_page(req: Request, resp: falcon.Response, entries: Sequence[dict[str, Any]], limit: int | None) -> None:
    resp.media = entries
    if len(entries) == limit:
        query = urlencode({**req.params, "limit": limit, "marker": entries[-1]["id"]}, doseq=True)
        resp.set_header("Link", f'<{req.path}?{query}>; rel="next"')
