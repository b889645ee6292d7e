"""Marks secret values, so that rendering carries the mark wherever it carries the value, and hides them."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from shipyard_design.documents import HOST_PROFILE, NODE, Document

REDACTED = "<redacted>"
# A shorter secret is looked for only as a whole word: as a part of others it would be found everywhere.
_DISTINCTIVE_LENGTH = 6


@dataclass(frozen=True, slots=True)
class Secret:
    """A scalar that is a secret or was made from one."""

    value: Any = field(repr=False)


def _map_scalars(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) is dict:
        return {key: _map_scalars(member, change) for key, member in value.items()}
    if type(value) is list:
        return [_map_scalars(member, change) for member in value]
    return change(value)


def _marked(value: Any) -> Any:
    return _map_scalars(value, lambda scalar: scalar if scalar is None or type(scalar) is Secret else Secret(scalar))


def mark_secrets(document: Document, data: Any) -> Any:
    """`data`, which is that of `document`, with the values marked that are secret by being there."""
    if document.is_secret:
        return _marked(data)
    oob = data.get("oob") if document.schema in (NODE, HOST_PROFILE) and isinstance(data, dict) else None
    if isinstance(oob, dict) and "credential" in oob:
        return {**data, "oob": {**oob, "credential": _marked(oob["credential"])}}
    return data


def revealed(value: Any) -> Any:
    return _map_scalars(value, lambda scalar: scalar.value if type(scalar) is Secret else scalar)


def hidden(value: Any) -> Any:
    return _map_scalars(value, lambda scalar: REDACTED if type(scalar) is Secret else scalar)


def secrets_in(value: Any) -> Iterator[Any]:
    if type(value) is Secret:
        yield value.value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from secrets_in(member)


def holds_secret(value: Any) -> bool:
    return any(True for _ in secrets_in(value))


def redact_unrendered(documents: Iterable[Document]) -> list[Document]:
    """Documents as they were uploaded, without their secret values."""
    return [document.with_data(hidden(mark_secrets(document, document.data))) for document in documents]


class Scrubber:
    """Removes secrets from text, also where another system has escaped, encoded or split them."""

    def __init__(self, secrets: Iterable[Any]) -> None:
        # Booleans and small numbers would match what any message says.
        texts = {str(each) for each in secrets if isinstance(each, str) or (type(each) is not bool and each > 999)}
        self._spellings = {spelling for text in texts for spelling in _spellings(text) if spelling.strip()}

    def scrub(self, text: str) -> str:
        spans = sorted(span for spelling in self._spellings if spelling in text for span in _spans(spelling, text))
        parts, position = [], 0
        for start, end in spans:
            if start >= position:
                parts += [text[position:start], REDACTED]
            position = max(position, end)
        return "".join([*parts, text[position:]])


def _spellings(secret: str) -> set[str]:
    long_lines = {line for line in map(str.strip, secret.splitlines()) if len(line) >= 16}
    encoded = {json.dumps(secret)[1:-1], repr(secret)[1:-1], quote(secret, safe="")}
    return {secret, secret.strip(), base64.b64encode(secret.encode()).decode(), *encoded, *long_lines}


def _spans(secret: str, text: str) -> Iterator[tuple[int, int]]:
    start = text.find(secret)
    while start >= 0:
        end = start + len(secret)
        inside_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
        if len(secret) >= _DISTINCTIVE_LENGTH or not inside_word:
            yield start, end
        start = text.find(secret, start + 1)
