"""Prepares a schema's `$ref`s and patterns for a validator that is stricter than Deckhand's and cannot be stopped."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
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


@dataclass
class Budget:
    """For all the schemas of a site."""

    checks: int = limits.MAX_SCHEMA_CHECKS
    steps: int = limits.MAX_SCHEMA_STEPS

    def spend(self, checks: int = 0, steps: int = 0) -> None:
        self.checks, self.steps = self.checks - checks, self.steps - steps
        if self.checks < 0 or self.steps < 0:
            raise LimitExceeded("checking the site's documents against its subschemas would take too many steps")


def prepare(original: dict[str, Any], instances: list[Any], budget: Budget) -> tuple[dict[str, Any], list[int]]:
    """The schema to compile, and how many checks each instance takes at most. Raises LimitExceeded."""
    schema: dict[str, Any] = json.loads(json.dumps(original))
    schema.pop("$schema", None)
    maps = list(_maps_in(schema))
    tracer = _Tracer(schema, maps, budget)
    for each in maps:
        # The validator would refuse a pattern that is valid only in Python's dialect, so it sees an empty one.
        if isinstance(each.get("pattern"), str):
            each[PYTHON_PATTERN], each["pattern"] = each["pattern"], ""
        _drop_repeats(each)
        reference = each.get("$ref")
        if isinstance(reference, str) and reference.startswith("#") and tracer.target(reference) is None:
            each[DANGLING] = each.pop("$ref")
    root, costs = tracer.expand([schema]), []
    for instance in instances:
        costs.append(tracer.trace(root, instance))
        budget.spend(checks=costs[-1])
    return schema, costs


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


class _Applied:
    """The subschemas that meet at a value. Documents of one schema are much alike, so they share these."""

    def __init__(self, schemas: list[dict[str, Any]]) -> None:
        self.schemas = schemas
        self.checks = sum(1 + len(_members(each.get("enum"))) + len(_members(each.get("required"))) for each in schemas)
        self.by_position = any(isinstance(each.get("items"), list) for each in schemas)
        self.below: dict[str | int, _Applied] = {}


class _Tracer:
    """Follows a schema over data without judging it, and counts the subschemas that meet at each value."""

    def __init__(self, root: dict[str, Any], maps: list[dict[str, Any]], budget: Budget) -> None:
        self._root, self._budget = root, budget
        self._by_id = {each["id"]: each for each in maps if isinstance(each.get("id"), str)}

    def target(self, reference: str) -> Any:
        if reference in self._by_id:
            return self._by_id[reference]
        base, _, pointer = reference.partition("#")
        target: Any = (self._by_id.get(base) or self._by_id.get(base + "#")) if base else self._root
        for token in unquote(pointer).split("/")[1:]:
            members = dict(zip(map(str, range(len(target))), target, strict=True)) if type(target) is list else target
            target = members.get(token.replace("~1", "/").replace("~0", "~")) if type(members) is dict else None
        return target

    def expand(self, schemas: list[Any]) -> _Applied:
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
                    f"its $refs loop, or it applies more than {limits.MAX_SCHEMA_BRANCHES:,} subschemas to one value"
                )
            if isinstance(schema.get("$ref"), str):
                pending.append(self.target(schema["$ref"]))
                continue
            pending.append(schema.get("not"))
            for keyword in ("allOf", "anyOf", "oneOf", "dependencies"):
                pending += _members(schema.get(keyword))
        self._budget.spend(steps=len(schemas) + len(applied))
        return _Applied(applied)

    def trace(self, applied: _Applied, value: Any) -> int:
        checks, below = applied.checks, applied.below
        if not checks or not isinstance(value, dict | list):
            return checks
        members: Iterable[tuple[str | int, Any]] = (
            value.items() if isinstance(value, dict) else zip(count(0, applied.by_position), value)
        )
        for key, member in members:
            if key not in below:
                below[key] = self.expand([each for schema in applied.schemas for each in _for_member(schema, key)])
            checks += self.trace(below[key], member)
        return checks


def _for_member(schema: dict[str, Any], key: str | int) -> list[Any]:
    if isinstance(key, int):
        items = schema.get("items")
        if not isinstance(items, list):
            return [items]
        return [items[key] if key < len(items) else schema.get("additionalItems")]
    properties = schema.get("properties")
    own = properties[key] if isinstance(properties, dict) and key in properties else schema.get("additionalProperties")
    return [own, *_members(schema.get("patternProperties"))]
