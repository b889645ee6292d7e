"""Prepares a schema's `$ref`s and patterns for a validator that is stricter than Deckhand's and cannot be stopped."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from shipyard_design import limits
from shipyard_design.documents import canonical
from shipyard_design.limits import LimitExceeded

DANGLING = "danglingRef"
PYTHON_PATTERN = "pythonPattern"


class Dangling:
    """The keyword that stands for a `$ref` to nothing. Real sites have these in branches that no data reaches."""

    def __init__(self, parent_schema: dict[str, Any], value: Any, schema_path: list[str | int]) -> None:
        self._reference = value

    def validate(self, instance: Any) -> None:
        raise ValueError(f"the DataSchema refers to {self._reference}, which it does not define")


def prepare(original: dict[str, Any], instances: list[Any]) -> dict[str, Any]:
    """The schema to compile. Raises LimitExceeded if its references multiply on these instances without end."""
    schema: dict[str, Any] = json.loads(json.dumps(original))
    schema.pop("$schema", None)
    maps = list(_maps_in(schema))
    tracer = _Tracer(schema, maps)
    for each in maps:
        # The validator would refuse a pattern that is valid only in Python's dialect, so it sees an empty one.
        if isinstance(each.get("pattern"), str):
            each[PYTHON_PATTERN], each["pattern"] = each["pattern"], ""
        _drop_repeats(each)
        reference = each.get("$ref")
        if isinstance(reference, str) and reference.startswith("#") and tracer.target(reference) is None:
            each[DANGLING] = each.pop("$ref")
    if any("$ref" in each for each in maps):
        root = tracer.expand([schema])
        for instance in instances:
            tracer.trace(root, instance)
    return schema


def _drop_repeats(schema: dict[str, Any]) -> None:
    """Draft 4 forbids a repeated entry and an empty `required`, though the meaning of each is plain."""
    for keyword in ("required", "enum"):
        if isinstance(schema.get(keyword), list):
            schema[keyword] = list({canonical(entry): entry for entry in schema[keyword]}.values())
    if schema.get("required") == []:
        del schema["required"]


def _maps_in(value: Any) -> Iterator[dict[str, Any]]:
    """Every map that may be a schema. The options of an `enum` are data."""
    options = None
    if isinstance(value, dict):
        yield value
        options = value.get("enum")
    for member in _members(value):
        if isinstance(member, dict) or (isinstance(member, list) and member is not options):
            yield from _maps_in(member)


def _members(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


class _Tracer:
    """Follows a schema over data without judging it, and counts the subschemas that meet at each value."""

    def __init__(self, root: dict[str, Any], maps: list[dict[str, Any]]) -> None:
        self._root = root
        self._by_id = {each["id"]: each for each in maps if isinstance(each.get("id"), str)}
        self._below: dict[tuple[int, str | int], list[dict[str, Any]]] = {}

    def target(self, reference: str) -> Any:
        if reference in self._by_id:
            return self._by_id[reference]
        base, _, pointer = reference.partition("#")
        target: Any = (self._by_id.get(base) or self._by_id.get(base + "#")) if base else self._root
        for token in unquote(pointer).split("/")[1:]:
            members = dict(zip(map(str, range(len(target))), target, strict=True)) if type(target) is list else target
            target = members.get(token.replace("~1", "/").replace("~0", "~")) if type(members) is dict else None
        return target

    def expand(self, schemas: list[Any]) -> list[dict[str, Any]]:
        """The schemas and all that they apply to the same value, each as often as it would be evaluated."""
        applied = []
        pending = list(schemas)
        while pending:
            schema = pending.pop()
            if not isinstance(schema, dict):
                continue
            applied.append(schema)
            if len(applied) > limits.MAX_SCHEMA_BRANCHES:
                raise LimitExceeded(
                    f"its $refs loop, or apply more than {limits.MAX_SCHEMA_BRANCHES:,} subschemas to one value"
                )
            if isinstance(schema.get("$ref"), str):
                pending.append(self.target(schema["$ref"]))
                continue
            pending.append(schema.get("not"))
            for keyword in ("allOf", "anyOf", "oneOf", "dependencies"):
                pending += _members(schema.get(keyword))
        return applied

    def trace(self, applied: list[dict[str, Any]], value: Any) -> None:
        if not applied or not isinstance(value, dict | list):
            return
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            # Documents of one schema are much alike, so each step is worked out once.
            step = id(applied), key
            if step not in self._below:
                self._below[step] = self.expand([each for schema in applied for each in _for_member(schema, key)])
            self.trace(self._below[step], member)


def _for_member(schema: dict[str, Any], key: str | int) -> list[Any]:
    if isinstance(key, int):
        items = schema.get("items")
        if not isinstance(items, list):
            return [items]
        return [items[key] if key < len(items) else schema.get("additionalItems")]
    properties = schema.get("properties")
    own = properties[key] if isinstance(properties, dict) and key in properties else schema.get("additionalProperties")
    return [own, *_members(schema.get("patternProperties"))]
