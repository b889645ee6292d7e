"""`shipyard/Stack/v1`: a Heat template with all that it needs, checked without Heat."""

import json
import re

from deployment_strategies.policy import Stack
from shipyard_design.documents import Document
from shipyard_design.fields import Field, given
from shipyard_design.limits import LimitExceeded
from shipyard_design.policy import STACK
from shipyard_design.problems import Problem
from shipyard_design.rendering import Rendered
from shipyard_design.stack_nesting import StackChecker
from shipyard_design.stack_templates import as_map
from shipyard_design.yaml_reader import YamlReader

_KEYS = ("template", "environment", "files", "parameters", "timeout", "delete_afterwards")
_ENVIRONMENT_MAPS = ("parameters", "parameter_defaults", "resource_registry", "parameter_merge_strategies")
_ENVIRONMENT_LISTS = ("encrypted_param_names", "event_sinks")
_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_.-]*")


def read_stacks(rendered: Rendered) -> tuple[dict[str, Stack], list[Problem]]:
    """A stack with problems is among those returned, so that a gate that names it is not reported as well."""
    problems: list[Problem] = []
    stacks = {}
    reader = YamlReader()
    for document in rendered.of_schema(STACK):
        try:
            stacks[document.name] = _read_stack(document, reader, problems)
        except LimitExceeded as error:
            problems.append(document.problem("LimitExceeded", str(error), "data"))
            stacks[document.name] = Stack(document.name)
    return stacks, problems


def _read_stack(document: Document, reader: YamlReader, problems: list[Problem]) -> Stack:
    if not _NAME.fullmatch(document.name):
        message = "Heat takes a stack's name only if it starts with a letter and has letters, digits, '.', '_' or '-'"
        problems.append(document.problem("InvalidStack", message, "metadata", "name"))
    data = Field.data_of(document, "InvalidStack", problems)
    data.mapping(_KEYS, required=("template",))
    template, environment = as_map(data["template"], reader), as_map(data["environment"].nullable(), reader)
    if environment:
        environment.mapping(_ENVIRONMENT_MAPS + _ENVIRONMENT_LISTS)
        for section in _ENVIRONMENT_MAPS:
            environment[section].mapping()
        for section in _ENVIRONMENT_LISTS:
            environment[section].items()
    files, parameters = data["files"].nullable(), data["parameters"].nullable()
    stack = Stack(
        name=document.name,
        template=template.value if template else {},
        environment=environment.value if environment else {},
        files={name: _file_text(files[name]) for name in files.mapping()},
        parameters=parameters.mapping(),
        delete_afterwards=data["delete_afterwards"].flag(),
        **given(timeout=data["timeout"].number(1)),
    )
    # An unreadable environment would make every mapped type and parameter look wrong too.
    if template and (environment or not data["environment"].nullable().present):
        StackChecker(files, environment or data["environment"], reader).check(template, parameters)
    return stack


def _file_text(file: Field) -> str:
    """A provider template may be written as a map, where layering and substitution reach into it."""
    return json.dumps(file.value) if isinstance(file.value, dict) else file.text() or ""
