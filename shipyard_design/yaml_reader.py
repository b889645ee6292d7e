"""YAML text to JSON values, with the line of every key.

The values are built from the C parser's events. PyYAML's own loader recurses in C, where deep nesting ends the
process, and it can neither stop at a limit nor say where a key was.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml

from shipyard_design import limits
from shipyard_design.limits import Copier, LimitExceeded

_TAG = "tag:yaml.org,2002:"
# JSON has no dates, so they stay as they were written.
_TEXT_TAGS = {_TAG + name for name in ("str", "timestamp", "value", "merge")}
_CONVERTED_TAGS = {_TAG + name for name in ("null", "bool", "int", "float", "binary")}
_CONTAINER_TAGS = {None, "!", *(_TAG + name for name in ("map", "seq", "set", "omap", "pairs"))}
_BAD_TAG = "unknown tag; quote a value that starts with '!'"
_LINE_BREAK = "\r\n|[\r\n\x85\u2028\u2029]"
_DOCUMENT_START = re.compile(r"---(\s|$)")
_NO_KEY, _MERGE_KEY = object(), object()
_SCALARS = yaml.SafeLoader("")


@dataclass(frozen=True, slots=True)
class Entry:
    """One document of a stream."""

    value: Any
    line: int
    outline: Any  # see Document.outline


@dataclass(frozen=True)
class Unreadable:
    message: str  # never quotes the text, which may be a secret
    line: int
    text: str  # what was passed over


class _Malformed(Exception):
    pass


class YamlReader:
    """Reads any number of streams against one set of limits."""

    def __init__(self) -> None:
        self.line = 1  # of the value being read, for the caller that catches LimitExceeded
        self._document_line = 1
        self._values_left = limits.MAX_VALUES
        self._aliases = Copier("aliases", limits.MAX_ALIAS_VALUES, limits.MAX_ALIAS_CHARACTERS)

    def read(self, text: str) -> Iterator[Entry | Unreadable]:
        """Every document of the stream. After a syntax error, reading goes on at the next `---`."""
        first_line = 1
        lines: list[str] = []
        for errors_left in reversed(range(limits.MAX_SYNTAX_ERRORS)):
            self._document_line = first_line
            try:
                yield from self._entries(text, first_line)
                return
            except (yaml.MarkedYAMLError, yaml.reader.ReaderError, _Malformed) as error:
                message, line = self._explain(error, text, first_line)
            lines = lines or re.split(_LINE_BREAK, text)
            later = range(max(self._document_line, line - 1), len(lines) if errors_left else 0)
            end = next((index for index in later if _DOCUMENT_START.match(lines[index])), len(lines))
            yield Unreadable(message, line, "\n".join(lines[self._document_line - 1 : end]))
            text, first_line = "\n".join(lines[end:]), end + 1

    def _explain(self, error: Exception, text: str, first_line: int) -> tuple[str, int]:
        if isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark):
            message = f"{error.problem} at column {mark.column + 1}"
            if error.problem == "found character that cannot start any token":
                message += "; indent with spaces, not tabs, and quote a value that starts with '@', '`' or '%'"
            elif error.context and (opening := error.context_mark):
                message += f", {error.context} that starts on line {opening.line + first_line}"
            return message, mark.line + first_line
        if isinstance(error, yaml.reader.ReaderError):
            before = text.encode()[: error.position].decode(errors="ignore")
            return error.reason, len(re.findall(_LINE_BREAK, before)) + first_line
        return str(error), self.line

    def _entries(self, text: str, first_line: int) -> Iterator[Entry]:
        parser: Any = yaml.CBaseLoader(text)
        while event := parser.get_event():
            if type(event) is yaml.DocumentStartEvent and event.start_mark:
                self._document_line = event.start_mark.line + first_line
                yield self._document(parser.get_event, first_line)

    def _document(self, next_event: Any, first_line: int) -> Entry:
        """The hot loop of parsing, so it keeps the open container in local variables."""
        anchors: dict[str, Any] = {}
        outer: list[tuple[Any, ...]] = []
        container: Any = []
        members: Any = []  # the outline of `container`
        merged: list[tuple[Any, Any]] = []
        key: Any = _NO_KEY
        key_line = 0
        value: Any
        while True:
            event = next_event()
            kind = type(event)
            if kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                value, inner = _merge(container, members, merged) if merged else (container, members)
                container, members, merged, key, key_line, line, anchor = outer.pop()
            elif kind is yaml.DocumentEndEvent:
                return Entry(container[0], key_line, members[0])
            else:
                self.line = line = event.start_mark.line + first_line
                anchor = event.anchor
                if kind is yaml.ScalarEvent:
                    value, inner = event.value, None
                    if event.implicit[0]:
                        is_merge = value == "<<" and key is _NO_KEY and type(container) is dict
                        value = _MERGE_KEY if is_merge else _plain(value)
                    elif event.tag:
                        value = _tagged(event.tag, value)
                elif kind is yaml.AliasEvent:
                    if anchor not in anchors:
                        raise _Malformed(
                            "an alias names no anchor, or one that contains it; quote a value that starts with '*'"
                        )
                    value, inner, anchor = self._aliases.copy(anchors[anchor], len(outer)), None, None
                else:
                    if event.tag not in _CONTAINER_TAGS:
                        raise _Malformed(_BAD_TAG)
                    outer.append((container, members, merged, key, key_line, line, anchor))
                    limits.check_depth(len(outer))
                    container, members = ({}, {}) if kind is yaml.MappingStartEvent else ([], [])
                    merged, key = [], _NO_KEY
                    continue
            if anchor:
                anchors[anchor] = "<<" if value is _MERGE_KEY else value
            if type(container) is list:
                key_line = line
                container.append(value)
                members.append(line if inner is None else [line, inner])
            elif key is _NO_KEY:
                key, key_line = value if type(value) is str else _key(value), line
                continue
            elif key is _MERGE_KEY:
                merged += _maps_to_merge(value, key_line)
            else:
                container[key] = value
                members[key] = key_line if inner is None else [key_line, inner]
            key = _NO_KEY
            self._values_left -= 1
            if self._values_left < 0:
                raise LimitExceeded(f"there are more than {limits.MAX_VALUES:,} values")


def _key(value: Any) -> Any:
    if isinstance(value, dict | list):
        raise _Malformed("a map or a list cannot be a key; quote a value that starts with '{{'")
    return value if value is _MERGE_KEY else json.dumps(value)


def _maps_to_merge(value: Any, line: int) -> list[tuple[Any, Any]]:
    """The maps that `<<` names, weakest first."""
    maps = value[::-1] if isinstance(value, list) else [value]
    if not all(isinstance(each, dict) for each in maps):
        raise _Malformed("'<<' takes a map or a list of maps")
    return [(each, dict.fromkeys(each, line)) for each in maps]


def _merge(own: Any, own_members: Any, merged: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    whole, members = {}, {}
    for part, lines in (*merged, (own, own_members)):
        whole.update(part)
        members.update(lines)
    return whole, members


def _plain(text: str) -> Any:
    return _typed(text) if text[:1] in _SCALARS.yaml_implicit_resolvers else text


@lru_cache(maxsize=4096)
def _typed(text: str) -> Any:
    for tag, form in _SCALARS.yaml_implicit_resolvers[text[:1]]:
        if form.match(text):
            return _tagged(tag, text)
    return text


def _tagged(tag: str, text: str) -> Any:
    if tag in _TEXT_TAGS:
        return text
    if tag not in _CONVERTED_TAGS:
        raise _Malformed(_BAD_TAG)
    kind = tag.removeprefix(_TAG)
    if kind != "binary" and len(text) > limits.MAX_NUMBER_LENGTH:
        raise _Malformed(f"a number is longer than {limits.MAX_NUMBER_LENGTH} characters; quote it if it is text")
    try:
        value = _SCALARS.yaml_constructors[tag](_SCALARS, yaml.ScalarNode(tag, text))
        return value.decode() if isinstance(value, bytes) else value
    except (ValueError, LookupError, OverflowError, yaml.YAMLError):
        raise _Malformed(f"a value cannot be stored as {kind}; quote it if it is text") from None
