"""`shipyard/NodeImage/v1`: the image and the cloud-init data that a node is installed with."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from deployment_strategies.nodes import Node
from deployment_strategies.wording import listing
from shipyard_design import cloud_init
from shipyard_design.documents import HOST_PROFILE, Document
from shipyard_design.fields import Field
from shipyard_design.policy import POLICY
from shipyard_design.problems import DesignError, Problem
from shipyard_design.rendering import Rendered

SCHEMA = "shipyard/NodeImage/v1"
KEYS = ("url", "checksum", "host_profiles", "format", "root_device", "user_data", "jinja", "network_data")
TEXT_FORMS = {
    "url": (r"https?://[^/@\s]+/\S+|file:///\S+", "an http, https or file URL with no credentials in it"),
    "checksum": (r"[0-9a-fA-F]{64}|[0-9a-fA-F]{128}", "the image's SHA-256 or SHA-512, in hexadecimal"),
}


@dataclass(frozen=True)
class NodeImage:
    document: Document = field(repr=False)
    url: str
    checksum: str
    host_profiles: list[str] | None = None
    format: str | None = None
    root_device: Mapping[str, Any] | None = None
    user_data: Mapping[str, Any] | None = field(default=None, repr=False)
    jinja: bool = False
    network_data: Mapping[str, Any] | None = field(default=None, repr=False)

    def config_drive(self, node: Node, gates: cloud_init.GateValues) -> dict[str, Any]:
        """The parts of an OpenStack config drive. Raises MissingValue."""
        drive: dict[str, Any] = {"meta_data": {"name": node.name, "hostname": node.name}}
        if self.user_data:
            drive["user_data"] = cloud_init.cloud_config(cloud_init.fill(self.user_data, node, gates), jinja=self.jinja)
        if self.network_data:
            drive["network_data"] = cloud_init.fill(self.network_data, node, gates)
        return drive

    def uses(self) -> Iterator[cloud_init.Use]:
        return cloud_init.uses({"user_data": self.user_data, "network_data": self.network_data})


@dataclass(frozen=True)
class Images:
    by_profile: Mapping[str | None, NodeImage]  # None holds the default

    def for_node(self, node: Node) -> NodeImage | None:
        return next((self.by_profile[key] for key in (*node.profiles, None) if key in self.by_profile), None)


def load_images(rendered: Rendered) -> Images:
    """Raises DesignError."""
    images, _, problems = _read(rendered)
    if problems:
        raise DesignError(problems)
    return images


def check_images(rendered: Rendered, nodes: Iterable[Node]) -> list[Problem]:
    images, well_formed, problems = _read(rendered)
    if not well_formed:
        return problems
    users: dict[str, list[Node]] = {image.document.name: [] for image in well_formed}
    for node in nodes:
        if chosen := images.for_node(node):
            users[chosen.document.name].append(node)
    profiles = rendered.names(HOST_PROFILE)
    gates = {name for policy in rendered.of_schema(POLICY) for name in _waits(policy.data)}
    for image in well_formed:
        for index, profile in enumerate(image.host_profiles or ()):
            if profile not in profiles:
                message = f"there is no host profile {profile}"
                problems.append(image.document.problem("UnknownHostProfile", message, "data", "host_profiles", index))
        problems += _unfilled(image, users[image.document.name], gates)
    return problems


def _read(rendered: Rendered) -> tuple[Images, list[NodeImage], list[Problem]]:
    by_profile: dict[str | None, NodeImage] = {}
    well_formed: list[NodeImage] = []
    problems: list[Problem] = []
    for document in rendered.of_schema(SCHEMA):
        if faults := _misshapen(document):
            problems += faults
            continue
        image = NodeImage(document, **document.data)
        well_formed.append(image)
        problems += [_placeholder_problem(image, use, use.fault) for use in image.uses() if use.fault]
        for profile in image.host_profiles or (None,):
            if (first := by_profile.setdefault(profile, image)) is not image:
                role = "the default image" if profile is None else f"the image of host profile {profile}"
                problems.append(document.problem("DuplicateImage", f"{first.document.name} is already {role}", "data"))
    return Images(by_profile), well_formed, problems


def _misshapen(document: Document) -> list[Problem]:
    data = Field.data_of(document, "InvalidImage", [])
    data.mapping(KEYS, required=TEXT_FORMS)
    for key, (pattern, wanted) in TEXT_FORMS.items():
        if (text := data[key].text()) is not None and not re.fullmatch(pattern, text):
            data[key].report(f"must be {wanted}")
    data["host_profiles"].texts()
    if data["host_profiles"].value == []:
        data["host_profiles"].report("is empty; leave it out to make this the default image")
    data["format"].choice("raw", "qcow2")
    data["jinja"].flag()
    data["user_data"].mapping()
    for key in "root_device", "network_data":
        try:
            json.dumps(data[key].mapping(), allow_nan=False)
        except (TypeError, ValueError):
            data[key].report("holds a value that JSON has no form for, such as a date; put it in quotes")
    return data.problems


def _unfilled(image: NodeImage, nodes: list[Node], gates: set[str]) -> Iterator[Problem]:
    for use in {use.name: use for use in image.uses() if not use.fault}.values():
        if use.gate:
            if use.gate not in gates:
                yield _placeholder_problem(image, use, "names no wait condition of the rollout policy")
        elif lacking := [node.name for node in nodes if cloud_init.node_value(node, use.name) is None]:
            yield _placeholder_problem(image, use, f"has no value for {listing(lacking)}")


def _placeholder_problem(image: NodeImage, use: cloud_init.Use, fault: str) -> Problem:
    return image.document.problem("InvalidPlaceholder", f"<<{use.name}>> {fault}", "data", *use.path)


def _waits(policy: Any) -> Iterator[str]:
    """The names of the wait conditions. The policy has its own checks, and may be of any shape here."""
    if isinstance(policy, dict):
        if isinstance(wait := policy.get("wait_condition"), dict) and "name" in wait:
            yield str(wait["name"])
        policy = list(policy.values())
    if isinstance(policy, list):
        for part in policy:
            yield from _waits(part)
