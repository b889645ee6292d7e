"""Stacks and the kinds of problem that each has. The offline tests and a real Heat are both given all of them."""

import yaml

from shipyard_design.documents import CONTROL, LAYERING_POLICY, ORDINARY, Document
from shipyard_design.policy import STACK
from shipyard_design.rendering import render
from shipyard_design.stacks import read_stacks

NOT_FOUND, NO_FILE, CYCLE, INVALID = "StackReferenceNotFound", "StackFileNotFound", "StackCycle", "InvalidStack"
MISSING, TWICE = "StackParameterMissing", "VolumeAttachedTwice"


def read(data, name="smoke"):
    layers = Document(LAYERING_POLICY, {"schema": CONTROL, "name": "layers"}, {"layerOrder": ["site"]})
    metadata = {"schema": ORDINARY, "name": name, "layeringDefinition": {"layer": "site"}}
    stacks, problems = read_stacks(render([layers, Document(STACK, metadata, data)]))
    return stacks[name], problems


def hot(resources=None, parameters=(), outputs=None, **sections):
    return {
        "heat_template_version": "2018-08-31",
        "parameters": {name: {"type": "string"} for name in parameters},
        "resources": resources or {},
        "outputs": {name: {"value": value} for name, value in (outputs or {}).items()},
        **sections,
    }


def resource(kind, **properties):
    return {"type": kind, "properties": properties}


def value(content="x", **keys):
    return resource("OS::Heat::Value", value=content) | keys


def ref(name):
    return {"get_resource": name}


def param(name):
    return {"get_param": name}


def stack(template, files=None, registry=None, **keys):
    # The test cloud has neither Nova nor Cinder.
    mapped = dict.fromkeys(("OS::Nova::Server", "OS::Cinder::Volume", "OS::Cinder::VolumeAttachment"), "OS::Heat::None")
    environment = {"resource_registry": mapped | (registry or {})}
    return {"template": template, "files": files or {}, "environment": environment, **keys}


def one(definition, **keys):
    return stack(hot({"a": definition}), **keys)


INSTALLER = hot(
    {
        "config": resource("OS::Heat::SoftwareConfig", group="script", config={"get_file": "install.sh"}),
        "deployment": resource(
            "OS::Heat::SoftwareDeployment", config=ref("config"), server=param("server"), signal_transport="NO_SIGNAL"
        ),
    },
    parameters=["server"],
)
SERVER, VOLUME = resource("OS::Nova::Server"), resource("OS::Cinder::Volume", size=1)


def installation(script="install.sh", **properties):
    template = hot({"server": SERVER, "install": resource("Site::Installer", **properties)})
    files = {"installer.yaml": yaml.safe_dump(INSTALLER), script: "#!/bin/sh\ntrue\n"}
    return stack(template, files, {"Site::Installer": "installer.yaml"})


def booted(volume, key="block_device_mapping"):
    return resource("OS::Nova::Server", **{key: [{"device_name": "vdb", "volume_id": volume}]})


def attachment(server, volume):
    return resource("OS::Cinder::VolumeAttachment", instance_uuid=server, volume_id=volume)


def disks(server, plug, files=None):
    return stack(hot({"disk": VOLUME, "spare": VOLUME, "other": SERVER, "server": server, "plug": plug}), files)


INNER = {"inner.yaml": hot({"v": value()}, outputs={"answer": 42})}
PLUG = {"plug.yaml": hot({"plug": attachment(param("server"), param("volume"))}, ["server", "volume"])}
BOOT = {"boot.yaml": hot({"vm": booted(param("volume"))}, ["volume"], {"OS::stack_id": ref("vm"), "id": ref("vm")})}
ON = {"on": {"equals": [1, 1]}, "off": {"not": "on"}}


def attribute_of_inner(name):
    return stack(hot({"a": resource("inner.yaml"), "b": value({"get_attr": ["a", name]})}), INNER)


def group_of(kind):
    return one(resource("OS::Heat::ResourceGroup", count=1, resource_def={"type": kind}), files=INNER)


CASES = {
    "provider-takes-a-server-that-does-not-exist-yet": (installation(server=ref("server")), []),
    "provider-is-given-no-such-server": (installation(server=ref("sever")), [NOT_FOUND]),
    "provider-is-given-no-server": (installation(), [MISSING]),
    "provider-is-given-an-unknown-property": (installation(server=ref("server"), colour="red"), [NOT_FOUND]),
    "provider-lacks-its-script": (installation("other.sh", server=ref("server")), [NO_FILE]),
    "provider-file-is-missing": (one(resource("Site::Thing"), registry={"Site::Thing": "lost.yaml"}), [NO_FILE]),
    "provider-by-alias-and-wildcard": (
        one(resource("Old::Thing", x=1), files=INNER, registry={"Old::*": "New::*", "New::Thing": "inner.yaml"}),
        [NOT_FOUND],
    ),
    "provider-for-one-resource": (
        one(
            resource("S::T"), files=INNER, registry={"resources": {"a": {"S::T": "inner.yaml"}}, "S::U": "unused.yaml"}
        ),
        [],
    ),
    "provider-wraps-the-type-that-it-stands-for": (
        one(
            resource("OS::Heat::None"),
            files={"w.yaml": hot({"w": resource("OS::Heat::None")})},
            registry={"OS::Heat::None": "w.yaml"},
        ),
        [],
    ),
    "provider-includes-itself": (one(resource("a.yaml"), files={"a.yaml": hot({"b": resource("a.yaml")})}), [CYCLE]),
    "provider-parameter-from-defaults": (
        one(
            resource("p.yaml"), files={"p.yaml": hot(parameters=["p"])}, environment={"parameter_defaults": {"p": "x"}}
        ),
        [],
    ),
    "provider-output": (attribute_of_inner("answer"), []),
    "provider-lacks-the-output": (attribute_of_inner("question"), [NOT_FOUND]),
    "group-of-providers": (group_of("inner.yaml"), []),
    "group-of-a-missing-provider": (group_of("lost.yaml"), [NO_FILE]),
    "attribute-of-nothing": (one(value({"get_attr": ["b", "value"]})), [NOT_FOUND]),
    "output-of-nothing": (stack(hot(outputs={"o": ref("b")})), [NOT_FOUND]),
    "depends-on-nothing": (one(value(depends_on=["b"])), [NOT_FOUND]),
    "condition-of-nothing": (one(value(condition="never")), [NOT_FOUND]),
    "parameter-of-nothing": (one(value(param("p"))), [NOT_FOUND]),
    "pseudo-parameter": (one(value(param("OS::stack_name"))), []),
    "parameter-given": (stack(hot({"a": value(param("p"))}, ["p"]), parameters={"p": "x"}), []),
    "parameter-not-given": (stack(hot({"a": value(param("p"))}, ["p"])), [MISSING]),
    "parameter-not-declared": (stack(hot(), parameters={"p": "x"}), [NOT_FOUND]),
    "cycle": (stack(hot({"a": value(ref("b")), "b": value(depends_on="a")})), [CYCLE]),
    "cycle-only-in-branches-that-exclude-each-other": (
        stack(hot({"a": value({"if": ["on", ref("b"), 1]}), "b": value({"if": ["off", ref("a"), 1]})}, conditions=ON)),
        [],
    ),
    "template-as-text": (stack("heat_template_version: 2018-08-31\nresources:\n"), []),
    "unknown-version": (stack({"heat_template_version": "2018-01-01"}), [INVALID]),
    "unknown-section": (stack(hot(resorces={})), [INVALID]),
    "resource-without-a-type": (one({"properties": {}}), [INVALID]),
    "unknown-environment-section": (stack(hot(), environment={"registry": {}}), [INVALID]),
    "volume-twice": (disks(booted(ref("disk")), attachment(ref("server"), ref("disk"))), [TWICE]),
    "volume-twice-v2": (disks(booted("id", "block_device_mapping_v2"), attachment(ref("server"), "id")), [TWICE]),
    "volume-twice-through-a-provider": (
        disks(booted(ref("disk")), resource("plug.yaml", server=ref("server"), volume=ref("disk")), PLUG),
        [TWICE],
    ),
    "volume-twice-on-a-providers-server": (
        disks(resource("boot.yaml", volume=ref("disk")), attachment({"get_attr": ["server", "id"]}, ref("disk")), BOOT),
        [TWICE],
    ),
    "volume-twice-between-two-providers": (
        disks(
            resource("boot.yaml", volume=ref("disk")),
            resource("plug.yaml", server=ref("server"), volume=ref("disk")),
            BOOT | PLUG,
        ),
        [TWICE],
    ),
    "volume-twice-by-parameter": (
        stack(hot({"s": booted(param("v")), "p": attachment(ref("s"), "id")}, ["v"]), parameters={"v": "id"}),
        [TWICE],
    ),
    "two-volumes-on-one-server": (disks(booted(ref("disk")), attachment(ref("server"), ref("spare"))), []),
    "one-volume-on-two-servers": (disks(booted(ref("disk")), attachment(ref("other"), ref("disk"))), []),
}
