"""Sites made afresh from a seed."""

import random
from pathlib import Path
from typing import Any

import yaml

Document = dict[str, Any]
NODES_IN_GROUP = 40


def _document(schema: str, name: str, data: Any, layering: Document | None = None, **metadata: Any) -> Document:
    common = {"schema": "metadata/Document/v1", "name": name, "storagePolicy": "cleartext"}
    return {
        "schema": schema,
        "metadata": common | metadata | {"layeringDefinition": layering or {"layer": "site"}},
        "data": data,
    }


def _nodes(dice: random.Random, count: int) -> list[Document]:
    """A rack to a group, each after up to two earlier ones."""
    racks = [f"rack{number:03}" for number in range(max(1, count // NODES_IN_GROUP))]
    groups = [
        {
            "name": rack,
            "critical": index == 0,
            "depends_on": dice.sample(racks[:index], min(index, dice.randint(1, 2))),
            "selectors": [{"rack_names": [rack]}],
            "success_criteria": {"percent_successful_nodes": 75},
        }
        for index, rack in enumerate(racks)
    ]
    configuration = {"physical_provisioner": {"deployment_strategy": "strategy"}, "armada": {"manifest": "site"}}
    return [
        {
            "schema": "deckhand/LayeringPolicy/v1",
            "metadata": {"schema": "metadata/Control/v1", "name": "layers"},
            "data": {"layerOrder": ["global", "type", "site"]},
        },
        _document("shipyard/DeploymentConfiguration/v1", "deployment-configuration", configuration),
        _document("shipyard/DeploymentStrategy/v1", "strategy", {"groups": groups}),
        _document("armada/Manifest/v1", "site", {"release_prefix": "site", "chart_groups": []}),
        _document("drydock/HostProfile/v1", "server", {"metadata": {"owner_data": {"role": "worker"}}}),
        *(
            _document(
                "drydock/BaremetalNode/v1",
                f"node{number:05}",
                {
                    "host_profile": "server",
                    "metadata": {"rack": racks[number % len(racks)], "tags": [dice.choice("abc")]},
                },
            )
            for number in range(count)
        ),
    ]


def _layered(dice: random.Random, count: int) -> list[Document]:
    """Documents three layers deep, each with ten substitutions, half of them by pattern and one of a secret."""
    facts = {f"key{number}": {"host": f"host{dice.random()}", "ports": [80, 443]} for number in range(200)}
    documents = [
        _document("bench/Facts/v1", "facts", facts),
        _document("deckhand/Passphrase/v1", "secret", str(dice.random())),
    ]
    merge = [{"method": "merge", "path": "."}]
    for family in range(count // 20):
        settings = {
            f"part{number}": {"url": "https://HOST/api", "options": dict.fromkeys("abcdef", 1)} for number in range(20)
        }
        top, middle = {"family": f"top{family}"}, {"family": f"middle{family}"}
        documents += [
            _document("bench/App/v1", f"top{family}", settings, {"layer": "global", "abstract": True}, labels=top),
            _document(
                "bench/App/v1",
                f"middle{family}",
                {"part0": {"options": {"a": 2}}},
                {"layer": "type", "abstract": True, "parentSelector": top, "actions": merge},
                labels=middle,
            ),
        ]
        for child in range(20):
            sources = [
                {"schema": "bench/Facts/v1", "name": "facts", "path": f".key{dice.randrange(200)}.host"}
                for _ in range(9)
            ]
            sources.append({"schema": "deckhand/Passphrase/v1", "name": "secret", "path": "."})
            substitutions = [
                {
                    "src": source,
                    "dest": {"path": f".part{n}.url", "pattern": "HOST"} if n % 2 else {"path": f".part{n}.peer"},
                }
                for n, source in enumerate(sources)
            ]
            layering = {"layer": "site", "parentSelector": dict(middle), "actions": [dict(merge[0])]}
            documents.append(
                _document("bench/App/v1", f"app{family}-{child}", {"id": child}, layering, substitutions=substitutions)
            )
    return documents


def write_sites(folder: Path, seed: int, sizes: list[int]) -> dict[str, Path]:
    dice = random.Random(seed)
    sites = {f"{size} nodes": _nodes(dice, size) for size in sizes} | {
        "layered": _nodes(dice, 10) + _layered(dice, 1000)
    }
    paths = {name: folder / f"{name.replace(' ', '-')}.yaml" for name in sites}
    for name, documents in sites.items():
        paths[name].write_text(yaml.dump_all(documents, Dumper=yaml.CSafeDumper, explicit_start=True))
    return paths
