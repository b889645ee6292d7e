"""Small sites for tests, written as YAML and read back so that they have files and lines."""

import pytest
import yaml

from shipyard_design import parsing, rendering
from shipyard_design.problems import DesignError, Level

WIDGET = "example/Widget/v1"
PASSPHRASE = "deckhand/Passphrase/v1"


def control(schema, name, data):
    return {"schema": schema, "metadata": {"schema": "metadata/Control/v1", "name": name}, "data": data}


LAYERS = control("deckhand/LayeringPolicy/v1", "layers", {"layerOrder": ["global", "type", "site"]})


def doc(name, data, schema=WIDGET, layer="site", parent=None, actions=(("merge", "."),), abstract=False, **metadata):
    layering = {"layer": layer, "abstract": abstract}
    if parent:
        layering["parentSelector"] = parent
        layering["actions"] = [{"method": method, "path": path} for method, path in actions]
    metadata = {"name": name, "storagePolicy": "cleartext", "layeringDefinition": layering, **metadata}
    return {"schema": schema, "metadata": {"schema": "metadata/Document/v1", **metadata}, "data": data}


def document(schema, name, data):
    return doc(name, data, schema)


def take(name, path, dest, schema=WIDGET, **src):
    dest = {"path": dest} if isinstance(dest, str) else dest
    return {"src": {"schema": schema, "name": name, "path": path, **src}, "dest": dest}


def data_schema(schema, name=WIDGET):
    return control("deckhand/DataSchema/v1", name, schema)


def node(name, schema="drydock/BaremetalNode/v1", profile=None, data=None, **metadata):
    return doc(name, {"metadata": metadata, **({"host_profile": profile} if profile else {}), **(data or {})}, schema)


def profile(name, **keys):
    return node(name, "drydock/HostProfile/v1", **keys)


def group(name, **keys):
    return {"name": name, "critical": True, "depends_on": [], "selectors": [], **keys}


def deployment(groups=None, policy=None, **sections):
    """The documents that make a site deployable."""
    configuration = {"armada": {"manifest": "full-site"}, **sections}
    documents = [doc("full-site", {"release_prefix": "test", "chart_groups": []}, "armada/Manifest/v1")]
    if groups is not None:
        configuration.setdefault("physical_provisioner", {})["deployment_strategy"] = "strategy"
        documents.append(doc("strategy", {"groups": groups}, "shipyard/DeploymentStrategy/v1"))
    if policy is not None:
        documents.append(doc("policy", policy, "shipyard/RolloutPolicy/v1"))
    return [*documents, doc("deployment-configuration", configuration, "shipyard/DeploymentConfiguration/v1")]


def text_of(*mappings):
    return yaml.dump_all(mappings, Dumper=yaml.CSafeDumper, explicit_start=True, sort_keys=False)


def parsed(*mappings):
    return parsing.parse_stream(text_of(LAYERS, *mappings).encode(), "site.yaml")


def rendered(*mappings):
    return rendering.render(parsed(*mappings))


def errors_of(function, *arguments):
    with pytest.raises(DesignError) as caught:
        function(*arguments)
    return [problem for problem in caught.value.problems if problem.level is Level.ERROR]


def only_error(function, *arguments):
    (problem,) = errors_of(function, *arguments)
    return problem


def line_at(problem, *mappings):
    """The text of the line that a problem of these documents points at."""
    return text_of(LAYERS, *mappings).splitlines()[problem.line - 1].strip()
