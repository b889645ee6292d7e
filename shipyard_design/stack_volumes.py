"""Finds a volume that one server gets both at boot and by hot-plug, even from different templates."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from shipyard_design.fields import Field
from shipyard_design.paths import spell
from shipyard_design.stack_templates import function_of, members

# What a value stands for: ("text", the text), ("parameter", its name) or ("resource", the names that lead to it).
Identity = tuple[str, ...]
Pairs = dict[tuple[Identity, Identity], Field]  # by server and volume, the place that joins them

OWN_ID_OUTPUT = "OS::stack_id"
MAX_HANDOVERS = 20  # how far a value is followed from one nested stack to the next


@dataclass
class Volumes:
    """What a template does with volumes, as far as its parent can tell."""

    at_boot: Pairs = field(default_factory=dict)
    plugged: Pairs = field(default_factory=dict)
    outputs: dict[str, Identity] = field(default_factory=dict)


class VolumeChecker:
    """`providers` holds, for each resource that is a nested template, that template and what it does with volumes.

    `values` holds those of the template's own parameters that are known.
    """

    def __init__(
        self, template: Field, providers: Mapping[str, tuple[Field, Volumes]], values: Mapping[str, Any]
    ) -> None:
        self._template = template
        self._providers = providers
        self._values = values

    def check(self) -> Volumes:
        found = Volumes()
        for name, resource in members(self._template["resources"]).items():
            properties = resource["properties"]
            if resource["type"].value == "OS::Nova::Server":
                for mapping in _block_devices(properties):
                    self._add(found.at_boot, {"get_resource": name}, mapping["volume_id"].value, mapping)
            elif resource["type"].value == "OS::Cinder::VolumeAttachment":
                self._add(found.plugged, properties["instance_uuid"].value, properties["volume_id"].value, resource)
            elif name in self._providers:
                inner = self._providers[name][1]
                for ours, theirs in (found.at_boot, inner.at_boot), (found.plugged, inner.plugged):
                    for (inner_server, inner_volume), place in theirs.items():
                        server, volume = self._from_inside(name, inner_server), self._from_inside(name, inner_volume)
                        if server and volume:
                            ours[server, volume] = place
        for pair in [pair for pair in found.plugged if pair in found.at_boot]:
            _report(found.plugged.pop(pair), found.at_boot[pair])
        for name, output in members(self._template["outputs"]).items():
            if identity := self._identify(output["value"].value):
                found.outputs[name] = identity
        return _visible_outside(found)

    def _add(self, pairs: Pairs, server: Any, volume: Any, place: Field) -> None:
        if (server := self._identify(server)) and (volume := self._identify(volume)):
            pairs[server, volume] = place

    def _identify(self, value: Any, seen: tuple[str, ...] = ()) -> Identity | None:
        """None for a value that only Heat can work out."""
        if isinstance(value, str):
            return ("text", value) if value else None
        match function_of(value):
            case "get_param", [str(name)]:
                known = self._values.get(name)
                return self._identify(known) if isinstance(known, str) else ("parameter", name)
            case "get_resource", [str(name)]:
                return self._output_of(name, OWN_ID_OUTPUT, seen) or ("resource", name)
            case "get_attr", [str(name), str(output)]:
                return self._output_of(name, output, seen)
        return None

    def _output_of(self, name: str, output: str, seen: tuple[str, ...]) -> Identity | None:
        # An output may hand a parameter back, and so lead on to another resource, or round a cycle.
        if name not in self._providers or name in seen or len(seen) > MAX_HANDOVERS:
            return None
        identity = self._providers[name][1].outputs.get(output)
        return identity and self._from_inside(name, identity, (*seen, name))

    def _from_inside(self, name: str, identity: Identity, seen: tuple[str, ...] = ()) -> Identity | None:
        kind, *rest = identity
        if kind == "resource":
            return kind, name, *rest
        if kind == "parameter":
            passed = self._template["resources"][name]["properties"][rest[0]]
            default = self._providers[name][0]["parameters"][rest[0]]["default"]
            return self._identify((passed if passed.present else default).value, seen)
        return identity


def _block_devices(properties: Field) -> Iterator[Field]:
    for key in "block_device_mapping", "block_device_mapping_v2":
        if isinstance(properties[key].value, list):
            yield from properties[key].items()


def _visible_outside(found: Volumes) -> Volumes:
    """Keeps the work linear: a parent cannot name a resource that no output gives it."""
    given_out = set(found.outputs.values())

    def visible(pairs: Pairs) -> Pairs:
        return {
            pair: place
            for pair, place in pairs.items()
            if all(identity[0] != "resource" or identity in given_out for identity in pair)
        }

    return Volumes(visible(found.at_boot), visible(found.plugged), found.outputs)


def _report(attachment: Field, mapping: Field) -> None:
    attachment.report(
        f"attaches a volume that its server already gets from {spell(mapping.path)}, so the volume is attached twice "
        "and deleting the stack is very slow. block_device_mapping attaches a volume at boot; "
        "OS::Cinder::VolumeAttachment hot-plugs it afterwards. Keep block_device_mapping if the server boots from the "
        "volume or needs it at first boot; otherwise keep the VolumeAttachment",
        "VolumeAttachedTwice",
    )
