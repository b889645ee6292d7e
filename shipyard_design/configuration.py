"""Reads `shipyard/DeploymentConfiguration/v1`. The keys are the fields of the classes that it fills."""

from dataclasses import fields
from typing import Any

from deployment_strategies.configuration import Configuration
from shipyard_design.draft import Draft
from shipyard_design.fields import Field, given
from shipyard_design.problems import Problem

CONFIGURATION = "shipyard/DeploymentConfiguration/v1"
CONFIGURATION_NAME = "deployment-configuration"
MANIFESTS = ("armada/Manifest/v1", "armada/Manifest/v2")
_MAY_BE_ZERO = ("join_wait",)


def find_configuration(draft: Draft) -> Field | None:
    document = draft.rendered.find(CONFIGURATION, CONFIGURATION_NAME)
    if document:
        return Field.data_of(document, "InvalidDeploymentConfiguration", draft.problems)
    if not draft.has_lost(CONFIGURATION, CONFIGURATION_NAME):
        kind = "DeploymentConfigurationNotFound"
        message = f"the site needs a {CONFIGURATION} document named {CONFIGURATION_NAME}"
        misnamed = draft.rendered.of_schema(CONFIGURATION)
        draft.problems.append(
            misnamed[0].problem(kind, message, "metadata", "name") if misnamed else Problem(kind, message)
        )
    return None


def read_configuration(data: Field) -> Configuration:
    sections: dict[str, Any] = {section.name: type(section.default) for section in fields(Configuration)}
    data.mapping(sections)
    return Configuration(**{name: _read_section(data[name].nullable(), kind) for name, kind in sections.items()})


def _read_section(section: Field, kind: Any) -> Any:
    is_number = {key.name: key.type is int for key in fields(kind)}
    section.mapping(is_number)
    values = {
        key: section[key].number(0 if key in _MAY_BE_ZERO else 1) if number else section[key].nullable().name()
        for key, number in is_number.items()
    }
    return kind(**given(**values))


def read_manifests(data: Field, draft: Draft, required: bool) -> list[str]:
    """The names of the manifests that the configuration uses and the site has."""
    armada = data["armada"]
    keys = armada.value if isinstance(armada.value, dict) else {}
    is_misspelt = armada.hint("manifest", keys.keys() - {"manifest", "update_manifest"})
    if required and not armada["manifest"].nullable().present and not is_misspelt:
        armada["manifest"].report("is required, unless the rollout policy says `software: false`")
    names = []
    for field in (armada["manifest"], armada["update_manifest"]):
        if required and field.value and isinstance(field.value, str):
            held = (each for each in MANIFESTS if draft.rendered.find(each, field.value))
            if draft.named_by(field, next(held, MANIFESTS[0]), "ManifestNotFound"):
                names.append(field.value)
    return list(dict.fromkeys(names))
