"""Checks rendered data against the built-in schemas and the site's DataSchema documents."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import jsonschema_rs

from shipyard_design import paths, schema_refs
from shipyard_design.documents import DATA_SCHEMA, LAYERING_POLICY, SECRET_SCHEMAS, Document
from shipyard_design.envelope import SCHEMA_FORM
from shipyard_design.fields import hint, kind_of
from shipyard_design.limits import LimitExceeded
from shipyard_design.paths import RenderError
from shipyard_design.patterns import Matcher
from shipyard_design.problems import Problem

SCHEMA_VIOLATION = "SchemaViolation"
_MASK = "the value"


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
        # The validator turns what a keyword raises into a failed match, which `anyOf` or `not` may swallow.
        self._overrun: LimitExceeded | None = None

    def check(self, documents: Sequence[Document]) -> None:
        by_schema = defaultdict(list)
        for document in documents:
            by_schema[document.schema].append(document)
        for name, schema in _BUILT_IN.items():
            if name in by_schema:
                self._check_all(by_schema[name], schema, self._compile(schema))
        for definition in by_schema[DATA_SCHEMA]:
            subjects = by_schema[definition.name]
            if definition.name not in _BUILT_IN and (validator := self._load(definition, subjects)):
                self._check_all(subjects, definition.data, validator)

    def _load(self, definition: Document, subjects: list[Document]) -> jsonschema_rs.Validator | None:
        place: Sequence[str | int] = ("data",)
        if not SCHEMA_FORM.fullmatch(definition.name):
            fault, place = "its name must be the schema that it describes, as in example/Kind/v1", ("metadata", "name")
        elif not isinstance(definition.data, dict):
            fault = f"data must be a map, not {kind_of(definition.data)}"
        else:
            try:
                return self._compile(schema_refs.prepare(definition.data, [subject.data for subject in subjects]))
            except jsonschema_rs.ValidationError as error:
                place = ("data", *error.instance_path)
                fault = f"{paths.spell(place)}: {error.message}"
            except (ValueError, jsonschema_rs.ReferencingError, LimitExceeded) as error:
                fault = str(error)
        self._problems.append(definition.problem("InvalidDataSchema", f"not a usable JSON Schema: {fault}", *place))
        return None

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

    def _check_all(self, documents: list[Document], schema: Any, validator: jsonschema_rs.Validator) -> None:
        for document in documents:
            if self._overrun:
                return
            self._report(document, schema, list(validator.iter_errors(document.data)))

    def _report(self, document: Document, schema: Any, errors: list[jsonschema_rs.ValidationError]) -> None:
        if self._overrun:
            self._problems.append(document.problem("LimitExceeded", f"its DataSchema: {self._overrun}"))
            return
        for error in errors:
            self._problems.extend(self._explain(document, schema, error))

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
