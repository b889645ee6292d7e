"""Checks rendered data against the built-in schemas and the site's DataSchema documents."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import jsonschema_rs

from shipyard_design import limits, paths, schema_refs
from shipyard_design.documents import DATA_SCHEMA, LAYERING_POLICY, SECRET_SCHEMAS, Document
from shipyard_design.envelope import SCHEMA_FORM
from shipyard_design.fields import hint, kind_of
from shipyard_design.limits import LimitExceeded
from shipyard_design.paths import RenderError
from shipyard_design.patterns import Matcher
from shipyard_design.problems import Problem

SCHEMA_VIOLATION = "SchemaViolation"
_MASK = "the value"
_Prepared = tuple[jsonschema_rs.Validator, list[int]]  # with the cost of each document


def _record(required: str, **properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": [required], "additionalProperties": False}


_TEXT = {"type": "string"}
_BUILT_IN: dict[str, Any] = {
    LAYERING_POLICY: _record("layerOrder", layerOrder={"type": "array", "items": _TEXT}),
    "deckhand/ValidationPolicy/v1": _record(
        "validations", validations={"type": "array", "items": _record("name", name=_TEXT, expiresAfter=_TEXT)}
    ),
    **dict.fromkeys(SECRET_SCHEMAS, _TEXT),
}


class SchemaChecker:
    def __init__(self, matcher: Matcher, problems: list[Problem]) -> None:
        self._matcher = matcher
        self._problems = problems
        self._budget, self._explanations_left = schema_refs.Budget(), limits.MAX_EXPLAINED_CHECKS
        # The validator turns what a keyword raises into a failed match, which `anyOf` or `not` may swallow.
        self._overrun: LimitExceeded | None = None

    def check(self, documents: Sequence[Document]) -> None:
        by_schema = defaultdict(list)
        for document in documents:
            by_schema[document.schema].append(document)
        for name, schema in _BUILT_IN.items():
            if name in by_schema:
                self._check_all(by_schema[name], schema, *self._prepare(schema, by_schema[name]))
        for definition in by_schema[DATA_SCHEMA]:
            subjects = by_schema[definition.name]
            if definition.name not in _BUILT_IN and (prepared := self._load(definition, subjects)):
                self._check_all(subjects, definition.data, *prepared)

    def _load(self, definition: Document, subjects: list[Document]) -> _Prepared | None:
        place: Sequence[str | int] = ("data",)
        if not SCHEMA_FORM.fullmatch(definition.name):
            fault, place = "its name must be the schema that it describes, as in example/Kind/v1", ("metadata", "name")
        elif not isinstance(definition.data, dict):
            fault = f"data must be a map, not {kind_of(definition.data)}"
        else:
            try:
                return self._prepare(definition.data, subjects)
            except jsonschema_rs.ValidationError as error:
                place = ("data", *error.instance_path)
                fault = f"{paths.spell(place)}: {error.message}"
            except (ValueError, jsonschema_rs.ReferencingError, LimitExceeded) as error:
                fault = str(error)
        self._problems.append(definition.problem("InvalidDataSchema", f"not a usable JSON Schema: {fault}", *place))
        return None

    def _prepare(self, schema: dict[str, Any], subjects: list[Document]) -> _Prepared:
        prepared, costs = schema_refs.prepare(schema, [subject.data for subject in subjects], self._budget)
        return self._compile(prepared), costs

    def _compile(self, schema: dict[str, Any]) -> jsonschema_rs.Validator:
        checker = self

        class Pattern:
            """`pattern` in Python's dialect, as Deckhand has it, and within the time allowed."""

            def __init__(self, parent_schema: dict[str, Any], value: Any, schema_path: list[str | int]) -> None:
                self._pattern = parent_schema[schema_refs.PYTHON_PATTERN]
                try:
                    checker._matcher.check(self._pattern)
                except (RenderError, LimitExceeded) as error:
                    raise ValueError(str(error)) from None

            def validate(self, instance: Any) -> None:
                if isinstance(instance, str) and not checker._matches(self._pattern, instance):
                    raise ValueError(f"{_MASK} does not match {self._pattern!r}")

        return jsonschema_rs.Draft4Validator(
            schema,
            validate_formats=False,
            offline=True,
            mask=_MASK,
            keywords={"pattern": Pattern, schema_refs.DANGLING: schema_refs.Dangling},
            pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=10_000),
        )

    def _matches(self, pattern: str, text: str) -> bool:
        try:
            return self._matcher.search(pattern, text) is not None
        except LimitExceeded as error:
            self._overrun = self._overrun or error
            return True

    def _check_all(
        self, documents: list[Document], schema: Any, validator: jsonschema_rs.Validator, costs: list[int]
    ) -> None:
        for document, cost in zip(documents, costs, strict=True):
            if self._overrun:
                return
            is_valid = validator.is_valid(document.data)
            if self._overrun:
                self._problems.append(document.problem("LimitExceeded", f"its DataSchema: {self._overrun}"))
            elif not is_valid:
                self._report(document, schema, validator, cost)

    def _report(self, document: Document, schema: Any, validator: jsonschema_rs.Validator, cost: int) -> None:
        # The validator builds every error before it hands over the first.
        affordable = cost <= self._explanations_left
        self._explanations_left -= cost * affordable
        errors = validator.iter_errors(document.data) if affordable else ()
        found = (problem for error in errors for problem in self._explain(document, schema, error))
        self._problems += (listed := list(islice(found, limits.MAX_SCHEMA_VIOLATIONS)))
        if not listed or next(found, None):
            message = "data does not match its DataSchema, in ways that are too many to list"
            self._problems.append(document.problem(SCHEMA_VIOLATION, message, "data"))

    def _explain(self, document: Document, schema: Any, error: jsonschema_rs.ValidationError) -> Iterator[Problem]:
        place = ("data", *error.instance_path)
        rule = f"schema rule {'/'.join(map(str, error.schema_path))}"
        if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.AdditionalProperties):
            known = _known_keys(schema, error.schema_path[:-1])
            for key in error.kind.unexpected:
                message = f"{paths.spell((*place, key))} is not allowed ({rule}){hint(key, known, self._problems)}"
                yield document.problem(SCHEMA_VIOLATION, message, *place, key)
        else:
            yield document.problem(SCHEMA_VIOLATION, f"{paths.spell(place)}: {error.message} ({rule})", *place)


def _known_keys(schema: Any, path: Sequence[str | int]) -> list[str]:
    try:
        for step in path:
            schema = schema[step]
        return list(schema["properties"])
    except (LookupError, TypeError):
        return []
