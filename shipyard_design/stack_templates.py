"""Checks one HOT template. A reference is checked for what it names; no function is ever evaluated."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from shipyard_design.fields import Field
from shipyard_design.ordering import dependencies_first, spell_cycle
from shipyard_design.yaml_reader import Unreadable, YamlReader

_VERSIONS = (
    *("2013-05-23", "2014-10-16", "2015-04-30", "2015-10-15", "2016-04-08", "2016-10-14", "2017-02-24"),
    *("2017-09-01", "2018-03-02", "2018-08-31", "2021-04-16", "newton", "ocata", "pike", "queens", "rocky", "wallaby"),
)
_SECTIONS = (
    "heat_template_version",
    "description",
    "parameter_groups",
    "parameters",
    "resources",
    "outputs",
    "conditions",
)
_RESOURCE_VALUES = ("properties", "metadata", "update_policy", "deletion_policy", "external_id", "condition")
_RESOURCE_KEYS = ("type", "description", "depends_on", *_RESOURCE_VALUES)
_PARAMETER_TYPES = ("string", "number", "json", "comma_delimited_list", "boolean")
_PSEUDO_PARAMETERS = ("OS::stack_id", "OS::stack_name", "OS::region", "OS::project_id")
# What the first argument of each function names.
_NAMES = {
    "get_resource": "resource",
    "get_attr": "resource",
    "get_param": "parameter",
    "get_file": "file",
    "if": "condition",
}


@dataclass(frozen=True)
class Reference:
    field: Field  # the name
    kind: str
    attribute: Field | None = None
    in_branch: bool = False  # under an `if`, so it may not count


def as_map(field: Field, reader: YamlReader) -> Field | None:
    """The field itself if it is a map, or the map that its YAML text holds. Otherwise None, with the problem noted."""
    if isinstance(field.value, str):
        entries = list(itertools.islice(reader.read(field.value), 2))
        if len(entries) != 1:
            field.report("must hold exactly one YAML document")
            return None
        if isinstance(entries[0], Unreadable):
            field.report(f"is not valid YAML at its line {entries[0].line}: {entries[0].message}")
            return None
        field = Field(field.document, field.kind, field.problems, entries[0].value, field.path)
    field.mapping()
    return field if isinstance(field.value, dict) else None


def members(field: Field) -> dict[str, Field]:
    """The entries of a map. Anything else has none, and is no problem here."""
    return {key: field[key] for key in field.value} if isinstance(field.value, dict) else {}


def function_of(value: Any) -> tuple[str, list[Any]] | None:
    """The name and arguments, if the value is a call of a function that names something."""
    if isinstance(value, dict) and len(value) == 1:
        ((name, arguments),) = value.items()
        if name in _NAMES:
            return name, arguments if isinstance(arguments, list) else [arguments]
    return None


def check_template(template: Field, files: Collection[str]) -> list[Reference]:
    """Notes the problems, and returns every reference."""
    _check_shape(template)
    resources = members(template["resources"])
    by_resource = {name: list(_references_of(resource)) for name, resource in resources.items()}
    references = list(itertools.chain(*by_resource.values()))
    for output in members(template["outputs"]).values():
        references += _references_of(output)
    for condition in members(template["conditions"]).values():
        references += _references_in(condition)
    known: Mapping[str, Collection[str]] = {
        "resource": resources,
        "parameter": {*members(template["parameters"]), *_PSEUDO_PARAMETERS},
        "condition": members(template["conditions"]),
        "file": files,
    }
    for reference in references:
        name, kind = reference.field.value, reference.kind
        if name not in known[kind]:
            report_unknown(reference.field, kind, name, known[kind])
    _check_cycles(resources, by_resource)
    return references


def report_unknown(field: Field, kind: str, name: str, known: Collection[str]) -> None:
    if kind == "file":
        field.report(
            f"names the file {name!r}, which is not under data.files{field.hint(name, known)}", "StackFileNotFound"
        )
    else:
        field.report(
            f"names {name!r}, but its template has no such {kind}{field.hint(name, known)}", "StackReferenceNotFound"
        )


def _check_shape(template: Field) -> None:
    template.mapping(_SECTIONS, required=("heat_template_version",))
    version = template["heat_template_version"]
    if version.present and version.value not in _VERSIONS:
        version.report("is not a version of Heat's, such as 2018-08-31 or wallaby")
    for section in "parameters", "resources", "outputs", "conditions":
        template[section].nullable().mapping()
    for parameter in members(template["parameters"]).values():
        parameter.mapping(required=("type",))
        parameter["type"].choice(*_PARAMETER_TYPES)
    for resource in members(template["resources"]).values():
        resource.mapping(_RESOURCE_KEYS, required=("type",))
        resource["type"].name()
        resource["properties"].nullable().mapping()
    for output in members(template["outputs"]).values():
        output.mapping(("description", "value", "condition"), required=("value",))


def _references_of(definition: Field) -> Iterator[Reference]:
    """Those of a resource or an output."""
    for key in *_RESOURCE_VALUES, "value":
        yield from _references_in(definition[key])
    if isinstance(definition["condition"].value, str):
        yield Reference(definition["condition"], "condition")
    needed = definition["depends_on"].nullable()
    for name in [needed] if isinstance(needed.value, str) else needed.items():
        if name.text() is not None:
            yield Reference(name, "resource")


def _references_in(field: Field, in_branch: bool = False) -> Iterator[Reference]:
    if call := function_of(field.value):
        function = call[0]
        body = field[function]
        arguments = body.items() if isinstance(body.value, list) else [body]
        # A name that another function gives is known only to Heat.
        if arguments and isinstance(arguments[0].value, str):
            has_attribute = function == "get_attr" and len(arguments) > 1 and isinstance(arguments[1].value, str)
            yield Reference(arguments[0], _NAMES[function], arguments[1] if has_attribute else None, in_branch)
        in_branch = in_branch or function == "if"
    for inner in field.items() if isinstance(field.value, list) else members(field).values():
        yield from _references_in(inner, in_branch)


def _check_cycles(resources: Mapping[str, Field], references: Mapping[str, list[Reference]]) -> None:
    """Only of dependencies that are certain: two under different conditions may never hold together."""

    def exist_together(*names: str) -> bool:
        conditions = [resources[name]["condition"] for name in names]
        return not all(condition.present for condition in conditions) or conditions[0].value == conditions[1].value

    needs = {
        name: [
            found.field.value
            for found in references[name]
            if found.kind == "resource" and not found.in_branch and found.field.value in resources
            if exist_together(name, found.field.value)
        ]
        for name in resources
    }
    for cycle in dependencies_first(needs)[1]:
        resources[cycle[0]].report(f"depends on itself: {spell_cycle(cycle)}", "StackCycle")
