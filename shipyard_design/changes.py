"""What differs between two rendered sites, and which nodes and charts that reaches."""

import difflib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from shipyard_design import paths
from shipyard_design.documents import HOST_PROFILE, NODE, Document, Identity, canonical
from shipyard_design.redaction import REDACTED
from shipyard_design.rendering import Rendered

_CHARTS = ("armada/Chart/v1", "armada/Chart/v2")
_PROFILE_KEYS = {"host_profile": HOST_PROFILE, "hardware_profile": "drydock/HardwareProfile/v1"}
_ABSENT: Any = object()
_SHOWN_LENGTH = 200

_Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Changes:
    added: tuple[Identity, ...]
    removed: tuple[Identity, ...]
    # For each document: {path, old, new}, redacted. `old` or `new` is left out where there is no such key.
    changed: Mapping[Identity, list[dict[str, Any]]]
    nodes: tuple[str, ...]
    charts: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed)

    def as_json(self) -> dict[str, Any]:
        return {
            "added": [{"schema": schema, "name": name} for schema, name in self.added],
            "removed": [{"schema": schema, "name": name} for schema, name in self.removed],
            "changed": [
                {"schema": schema, "name": name, "changes": changes} for (schema, name), changes in self.changed.items()
            ],
            "nodes": list(self.nodes),
            "charts": list(self.charts),
        }


def compare(old: Rendered | None, new: Rendered) -> Changes:
    """Compares rendered data. How it came about, by which layers and substitutions, makes no difference."""
    old_documents = old.documents if old else []
    before, after = _data_by_identity(old_documents), _data_by_identity(new.documents)
    differing = sorted(key for key in before.keys() & after.keys() if canonical(before[key]) != canonical(after[key]))
    changed = {}
    if old and differing:
        shown_before, shown_after = _data_by_identity(old.redacted()), _data_by_identity(new.redacted())
        for key in differing:
            changed[key] = [
                _entry(path, shown_before[key], shown_after[key]) for path in _differences(before[key], after[key], ())
            ]
    added, removed = sorted(after.keys() - before.keys()), sorted(before.keys() - after.keys())
    reached = _reached_from([*added, *removed, *changed], [*old_documents, *new.documents])
    return Changes(
        tuple(added),
        tuple(removed),
        changed,
        nodes=tuple(sorted(name for schema, name in reached if schema == NODE)),
        charts=tuple(sorted({name for schema, name in reached if schema in _CHARTS})),
    )


def _data_by_identity(documents: Iterable[Document]) -> dict[Identity, Any]:
    return {document.identity: document.data for document in documents}


def _member(value: Any, step: Any) -> Any:
    try:
        return value[step]
    except LookupError:
        return _ABSENT


def _differences(old: Any, new: Any, path: _Path) -> Iterator[_Path]:
    if type(old) is not type(new):
        yield path
    elif isinstance(old, dict | list):
        steps = {**old, **new} if isinstance(old, dict) else range(max(len(old), len(new)))
        for step in steps:
            yield from _differences(_member(old, step), _member(new, step), (*path, step))
    elif repr(old) != repr(new):
        yield path


def _entry(path: _Path, old: Any, new: Any) -> dict[str, Any]:
    entry = {"path": "." + paths.spell(path)}
    for side, value in (("old", old), ("new", new)):
        for step in path:
            value = _member(value, step)
        if value is not _ABSENT:
            entry[side] = value
    return entry


def _references(document: Document) -> list[Identity]:
    data = document.data if isinstance(document.data, dict) else {}
    if document.schema in (NODE, HOST_PROFILE):
        return [(schema, str(data[key])) for key, schema in _PROFILE_KEYS.items() if key in data]
    if document.schema in _CHARTS and isinstance(data.get("dependencies"), list):
        return [(schema, str(name)) for name in data["dependencies"] for schema in _CHARTS]
    return []


def _reached_from(touched: list[Identity], documents: list[Document]) -> set[Identity]:
    users = defaultdict(list)
    for document in documents:
        for reference in _references(document):
            users[reference].append(document.identity)
    reached, pending = set(), list(touched)
    while pending:
        identity = pending.pop()
        if identity not in reached:
            reached.add(identity)
            pending += users[identity]
    return reached


def format_changes(changes: Mapping[str, Any]) -> str:
    """The text for a terminal, from `Changes.as_json()`."""
    lines = []
    for sign, section in (("+", "added"), ("-", "removed"), ("~", "changed")):
        for document in changes[section]:
            lines.append(f"{sign} {document['schema']} {document['name']}")
            lines += [f"    {entry['path']}: {_describe(entry)}" for entry in document.get("changes", ())]
    if not lines:
        return "No changes."
    lines += ["", "Documents: " + ", ".join(f"{len(changes[key])} {key}" for key in ("added", "removed", "changed"))]
    for title, names in (("Nodes", changes["nodes"]), ("Charts", changes["charts"])):
        lines.append(f"{title} affected ({len(names)}): {', '.join(names)}" if names else f"{title} affected: none")
    return "\n".join(lines)


def _describe(entry: Mapping[str, Any]) -> str:
    if "old" not in entry:
        return f"added {_shorten(entry['new'])}"
    if "new" not in entry:
        return f"removed {_shorten(entry['old'])}"
    old, new = entry["old"], entry["new"]
    if old == new == REDACTED:
        return "secret changed"
    if isinstance(old, str) and isinstance(new, str) and "\n" in old + new:
        hunks = list(difflib.unified_diff(old.split("\n"), new.split("\n"), n=0, lineterm=""))[2:]
        return "\n".join(["text changed", *(f"        {_printable(line)}" for line in hunks)])
    return f"{json.dumps(old, ensure_ascii=False)} -> {json.dumps(new, ensure_ascii=False)}"


def _shorten(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN_LENGTH else f"{text[:_SHOWN_LENGTH]}..."


def _printable(line: str) -> str:
    return line if line.isprintable() else repr(line)[1:-1]
