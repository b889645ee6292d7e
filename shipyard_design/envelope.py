"""The part of a document that is checked on upload: all but its data."""

import json
import re
from typing import Any

from shipyard_design import limits
from shipyard_design.documents import CONTROL, ORDINARY, Document
from shipyard_design.fields import Field, kind_of
from shipyard_design.problems import Problem
from shipyard_design.yaml_reader import Entry

SCHEMA_FORM = re.compile(r"[A-Za-z]+/[A-Za-z]+/v[0-9]+")
_KIND = "InvalidDocumentFormat"
_PARTS = ("schema", "metadata", "data")
# A server adds these to what it hands out. They are dropped, so that a download can be uploaded again.
_SERVER_KEYS = ("id", "status")
_METADATA_KEYS = ("schema", "name", "storagePolicy", "layeringDefinition", "labels", "replacement", "substitutions")


def read_envelope(entry: Entry, file: str, problems: list[Problem]) -> Document | None:
    """The document, or None with its problems added."""
    if not isinstance(entry.value, dict) or entry.value.keys().isdisjoint(_PARTS):
        found = "a map without them" if isinstance(entry.value, dict) else kind_of(entry.value)
        message = f"a document must be a map of schema, metadata and data, not {found}"
        problems.append(Problem(_KIND, message, file, entry.line))
        return None
    root: dict[str, Any] = entry.value
    schema, metadata = root.get("schema"), root.get("metadata")
    has_name = isinstance(metadata, dict) and isinstance(metadata.get("name"), str)
    document = Document(
        schema if isinstance(schema, str) else "",
        root["metadata"] if has_name else {},
        root.get("data"),
        file,
        entry.line,
        json.dumps(entry.outline, separators=(",", ":")),
    )
    before = len(problems)
    top = Field(document, _KIND, problems, root)
    top.mapping(_PARTS + _SERVER_KEYS, required=_PARTS)
    _check_schema(top["schema"])
    _check_metadata(top["metadata"])
    return document if len(problems) == before else None


def _check_length(field: Field) -> None:
    if len(field.name() or "") > limits.MAX_NAME_LENGTH:
        field.report(f"is longer than {limits.MAX_NAME_LENGTH} characters")


def _check_schema(field: Field) -> None:
    _check_length(field)
    if field.value and isinstance(field.value, str) and not SCHEMA_FORM.fullmatch(field.value):
        field.report("must have the form namespace/Kind/v1, with only letters in the first two parts")


def _check_metadata(metadata: Field) -> None:
    _check_length(metadata["name"])
    if metadata["schema"].choice(ORDINARY, CONTROL) != ORDINARY:
        metadata.mapping(required=("schema", "name"))
        metadata["labels"].mapping()
        return
    metadata.mapping(_METADATA_KEYS, required=("name", "storagePolicy", "layeringDefinition"))
    metadata["storagePolicy"].choice("cleartext", "encrypted")
    metadata["labels"].mapping()
    metadata["replacement"].flag()
    _check_layering(metadata["layeringDefinition"])
    for substitution in metadata["substitutions"].items():
        _check_substitution(substitution)


def _check_layering(layering: Field) -> None:
    keys = layering.mapping(("layer", "abstract", "parentSelector", "actions"), required=("layer",))
    _check_length(layering["layer"])
    layering["abstract"].flag()
    for key, partner in (("parentSelector", "actions"), ("actions", "parentSelector")):
        if key in keys and keys[key] in ({}, []):
            layering[key].report("must not be empty")
        elif key in keys and partner not in keys:
            layering[key].report(f"needs {partner} beside it")
    layering["parentSelector"].mapping()
    for action in layering["actions"].items():
        action.mapping(("method", "path"), required=("method", "path"))
        action["method"].choice("merge", "replace", "delete")
        action["path"].name()


def _check_substitution(substitution: Field) -> None:
    substitution.mapping(("src", "dest"), required=("src", "dest"))
    source, dest = substitution["src"], substitution["dest"]
    source.mapping(("schema", "name", "path", "pattern", "match_group", "deepcopy"), ("schema", "name", "path"))
    _check_schema(source["schema"])
    source["name"].name()
    source["path"].name()
    source["pattern"].text()
    source["match_group"].number(0)
    source["deepcopy"].flag()
    if dest.value == []:
        dest.report("must not be empty")
    for destination in dest.items() if isinstance(dest.value, list) else [dest]:
        destination.mapping(("path", "pattern", "recurse"), required=("path",))
        destination["path"].name()
        destination["pattern"].text()
        if destination["recurse"].present:
            destination["recurse"].mapping(("depth",), required=("depth",))
            destination["recurse"]["depth"].number(-1)
