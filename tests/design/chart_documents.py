"""Builds Armada documents, and the chart folders that they point at."""

import yaml

from shipyard_design.parsing import parse_stream
from shipyard_design.rendering import render
from tests.design.building import document

LAYERING_POLICY = {
    "schema": "deckhand/LayeringPolicy/v1",
    "metadata": {"schema": "metadata/Control/v1", "name": "layering-policy"},
    "data": {"layerOrder": ["site"]},
}


def chart(name, location="charts", version="v2", **data):
    defaults = {"release": name, "namespace": "apps", "source": {"type": "local", "location": str(location)}}
    return document(f"armada/Chart/{version}", name, defaults | data)


def group(name, *charts, **data):
    return document("armada/ChartGroup/v1", name, {"chart_group": list(charts), **data})


def site(*documents, groups=None):
    """Rendered, with a manifest `main` of the groups given. With no group, one holds the first chart."""
    documents = list(documents)
    if groups is None:
        if not any("ChartGroup" in each["schema"] for each in documents):
            documents.append(group("all", documents[0]["metadata"]["name"]))
        groups = [each["metadata"]["name"] for each in documents if "ChartGroup" in each["schema"]]
    manifest = document("armada/Manifest/v1", "main", {"release_prefix": "t", "chart_groups": groups})
    return render(parse_stream(yaml.safe_dump_all([LAYERING_POLICY, manifest, *documents]).encode(), "site.yaml"))


def write_chart(folder, name=None, **templates):
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    (folder / "Chart.yaml").write_text(f"{{apiVersion: v2, name: {name or folder.name}, version: 0.1.0}}")
    for file_name, text in templates.items():
        (folder / "templates" / f"{file_name}.yaml").write_text(text)
    return folder
