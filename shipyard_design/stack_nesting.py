"""Follows a stack from its template through the resource registry into its provider templates."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from shipyard_design.fields import Field
from shipyard_design.ordering import spell_cycle
from shipyard_design.stack_templates import as_map, check_template, function_of, members, report_unknown
from shipyard_design.stack_volumes import VolumeChecker, Volumes
from shipyard_design.yaml_reader import YamlReader

MAX_NESTING = 20  # Heat's own default is 5
MAX_ALIASES = 20  # types mapped one to the next

_TEMPLATE_ENDINGS = (".yaml", ".template")
_CLOUDFORMATION = ("AWSTemplateFormatVersion", "HeatTemplateFormatVersion")
# The property under which each of these holds the definition of its members.
_GROUPS = {"OS::Heat::ResourceGroup": "resource_def", "OS::Heat::AutoScalingGroup": "resource"}

_Provider = tuple[Field, Volumes]


@dataclass(frozen=True)
class _Scope:
    by_resource: Mapping[str, Any]  # the part of the registry's `resources` that applies in this template
    files: tuple[str, ...] = ()  # the provider templates that lead here
    used: frozenset[str] = frozenset()  # inside a provider, the type that it stands for means the real one again
    conditional: bool = False


class StackChecker:
    def __init__(self, files: Field, environment: Field, reader: YamlReader) -> None:
        self._files = members(files)
        self._environment = environment
        self._registry = _as_dict(environment["resource_registry"].value)
        self._globs = sorted(key for key in self._registry if key.endswith("*"))
        self._defaults = _as_dict(environment["parameter_defaults"].value)
        self._reader = reader
        self._providers: dict[str, _Provider | None] = {}

    def check(self, template: Field, parameters: Field) -> None:
        declared = members(template["parameters"])
        passed = members(self._environment["parameters"]) | members(parameters)
        self._check_arguments(passed, parameters, template, "the template")
        values = {name: parameter["default"].value for name, parameter in declared.items()} | self._defaults
        values |= {name: field.value for name, field in passed.items()}
        self._check(template, _Scope(_as_dict(self._registry.get("resources"))), values)

    def _check(self, template: Field, scope: _Scope, values: Mapping[str, Any]) -> Volumes:
        references = check_template(template, self._files)
        providers = {}
        for name, resource in members(template["resources"]).items():
            inner = replace(scope, conditional=scope.conditional or resource["condition"].present)
            if provider := self._use(name, resource, inner):
                providers[name] = provider
            elif isinstance(kind := resource["type"].value, str) and kind in _GROUPS:
                # A group may have no members, which ends a recursion as a condition does.
                self._use(name, resource["properties"][_GROUPS[kind]], replace(scope, conditional=True))
        for reference in references:
            if reference.attribute and reference.field.value in providers:
                _check_attribute(reference.attribute, providers[reference.field.value][0])
        return VolumeChecker(template, providers, values).check()

    def _use(self, name: str, definition: Field, scope: _Scope) -> _Provider | None:
        """Checks the provider template that a resource stands for, if any, and what the resource passes to it."""
        kind = definition["type"]
        file, mapped_type = self._resolve(name, kind.value, scope)
        if file is None:
            return None
        if file not in self._files:
            if not file.startswith(("http://", "https://")):  # Heat fetches those itself
                report_unknown(kind, "file", file, self._files)
            return None
        if file in scope.files:
            if not scope.conditional:
                cycle = [*scope.files[scope.files.index(file) :], file]
                kind.report(f"nests a template in itself: {spell_cycle(cycle)}", "StackCycle")
            return None
        if len(scope.files) >= MAX_NESTING:
            kind.report(f"nests templates more than {MAX_NESTING} deep")
            return None
        if file not in self._providers:
            matching = (entry for pattern, entry in scope.by_resource.items() if fnmatchcase(name, pattern))
            by_resource = {key: value for entry in matching for key, value in _as_dict(entry).items()}
            inner = _Scope(by_resource, (*scope.files, file), scope.used | {mapped_type}, scope.conditional)
            self._providers[file] = self._read_provider(file, inner)
        provider, properties = self._providers[file], definition["properties"]
        if provider and not function_of(properties.value):
            self._check_arguments(members(properties), properties, provider[0], file)
        return provider

    def _read_provider(self, file: str, scope: _Scope) -> _Provider | None:
        source = self._files[file]
        template = as_map(source, self._reader) if isinstance(source.value, str | dict) else None
        if template is None or any(template[key].present for key in _CLOUDFORMATION):
            return None
        return template, self._check(template, scope, {})

    def _resolve(self, name: str, kind: Any, scope: _Scope) -> tuple[str | None, str]:
        """The file that a type stands for, and the last type on the way to it."""
        own, mapped_type = _as_dict(scope.by_resource.get(name)), ""
        for _ in range(MAX_ALIASES):
            if not isinstance(kind, str) or kind in scope.used:
                break
            if kind.endswith(_TEMPLATE_ENDINGS):
                return kind, mapped_type
            mapped_type, kind = kind, own.get(kind) or self._registry.get(kind) or self._by_glob(kind)
        return None, ""

    def _by_glob(self, kind: str) -> str | None:
        for pattern in self._globs:
            target, prefix = self._registry[pattern], pattern[:-1]
            if isinstance(target, str) and kind.startswith(prefix) and kind != target:
                return target[:-1] + kind.removeprefix(prefix) if target.endswith("*") else target
        return None

    def _check_arguments(self, passed: Mapping[str, Field], place: Field, template: Field, title: str) -> None:
        """Only that each parameter is given something: the value may be that of a resource not yet created."""
        declared = _as_dict(template["parameters"].value)
        for name, field in passed.items():
            if name not in declared:
                field.report(f"is not a parameter of {title}{field.hint(name, declared)}", "StackReferenceNotFound")
        missing = [
            name
            for name, parameter in declared.items()
            if name not in passed and name not in self._defaults and _as_dict(parameter).get("default") is None
        ]
        if missing:
            place.report(f"lacks a value that {title} needs: {_some(missing)}", "StackParameterMissing")


def _check_attribute(attribute: Field, provider: Field) -> None:
    name, outputs = attribute.value, _as_dict(provider["outputs"].value)
    if name not in outputs and name != "show" and not name.startswith("resource."):
        message = f"names {name!r}, but {provider.path[-1]} has no such output{attribute.hint(name, outputs)}"
        attribute.report(message, "StackReferenceNotFound")


def _some(names: Collection[str]) -> str:
    return ", ".join(list(names)[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
