"""Small sites for Ironic, as plain documents."""

import yaml

from deployment_strategies.groups import ALL_NODES
from shipyard_design.parsing import parse_stream
from shipyard_design.rendering import render
from shipyard_design.site import load_site
from tests.design.building import document

IMAGE = {"url": "https://images.example/os.qcow2", "checksum": "a" * 64}


def node_document(name, profile="good", **data):
    addressing = [{"network": "oam", "address": "dhcp"}]
    return document("drydock/BaremetalNode/v1", name, {"host_profile": profile, "addressing": addressing, **data})


def image_document(name="image", **data):
    return document("shipyard/NodeImage/v1", name, {**IMAGE, **data})


def _parsed(documents):
    layering = {
        "schema": "deckhand/LayeringPolicy/v1",
        "metadata": {"schema": "metadata/Control/v1", "name": "layering"},
        "data": {"layerOrder": ["site"]},
    }
    return parse_stream(yaml.dump_all([layering, *documents], Dumper=yaml.CSafeDumper).encode(), "site.yaml")


def rendered_of(documents):
    return render(_parsed(documents))


def site_of(documents):
    settings = document(
        "shipyard/DeploymentConfiguration/v1", "deployment-configuration", {"armada": {"manifest": "m"}}
    )
    gates = {ALL_NODES.name: {"before": [{"wait_condition": {"name": "join"}}]}}
    policy = document("shipyard/RolloutPolicy/v1", "rollout-policy", {"software": False, "groups": gates})
    return load_site(_parsed([settings, policy, *documents]))
