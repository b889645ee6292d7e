"""Placeholders in cloud-init data. They are filled in the parsed tree and only once, so a value is never syntax."""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from deployment_strategies.errors import ShipyardError
from deployment_strategies.nodes import Node

Path = tuple[str | int, ...]
# By wait condition: {"url": text, "curl": text, "data": {signal id: text}}.
GateValues = Mapping[str, Mapping[str, Any]]

# The dot and the lack of spaces tell a placeholder from a here-document or a shift.
PLACEHOLDER = re.compile(r"<<([A-Za-z]+\.[^<>\s]*)>>")
NODE_VALUE = re.compile(r"node\.(?:(name|rack|boot_mac|tags|labels)|(labels|addresses)\.(.+))")
GATE_VALUE = re.compile(r"gate\.(?P<gate>.+?)\.(?:(?P<part>url|curl)|data(?:\.(?P<signal>.+))?)")
KNOWN = (
    "node.name, node.rack, node.boot_mac, node.tags, node.labels, node.labels.KEY, node.addresses.NETWORK, "
    "gate.NAME.url, gate.NAME.curl, gate.NAME.data and gate.NAME.data.ID"
)
# Where cloud-init stores text without reading it. None stands for an index.
DATA_PLACES = {
    ("user_data", "write_files", None, "content"),
    ("user_data", "ssh_authorized_keys", None),
    ("user_data", "users", None, "ssh_authorized_keys", None),
    ("user_data", "ca_certs", "trusted", None),
}
ARGUMENT_PLACES = {("user_data", "runcmd", None, None), ("user_data", "bootcmd", None, None)}
SHELLS = {"sh", "ash", "bash", "dash", "ksh", "zsh"}
EVALUATORS = {"eval", "ssh", "su"}  # they hand their arguments to a shell


class MissingValue(ShipyardError):
    """A placeholder has no value for this node."""


@dataclass(frozen=True)
class Use:
    """One placeholder at one place."""

    name: str
    path: Path
    gate: str | None
    fault: str | None


class _Signal(str):
    """Text that a node sent."""


def uses(tree: Any, path: Path = (), parent: Any = None) -> Iterator[Use]:
    if isinstance(tree, dict):
        for key, value in tree.items():
            for name in PLACEHOLDER.findall(str(key)):
                yield Use(name, (*path, key), None, "cannot be used in a key")
            yield from uses(value, (*path, key), tree)
    elif isinstance(tree, list):
        for index, value in enumerate(tree):
            yield from uses(value, (*path, index), tree)
    elif isinstance(tree, str):
        for name in PLACEHOLDER.findall(tree):
            gate, fault = GATE_VALUE.fullmatch(name), None
            if not gate and not NODE_VALUE.fullmatch(name):
                fault = f"is not a placeholder; there are {KNOWN}"
            elif gate and not gate["part"] and not (tree == f"<<{name}>>" and _holds_data(path, parent)):
                fault = (
                    "is sent by a node, so it must be the whole of a file's content, of an SSH key, of a trusted "
                    "certificate, or of an argument of a command written as a list; a script can read it from a file"
                )
            yield Use(name, path, gate["gate"] if gate else None, fault)


def _holds_data(path: Path, parent: Any) -> bool:
    place = tuple(None if isinstance(step, int) else step for step in path)
    if place not in ARGUMENT_PLACES:
        return place in DATA_PLACES
    before = [str(word) for word in parent[: path[-1]]]
    for index, word in enumerate(before):
        program = word.rpartition("/")[2]
        if program in EVALUATORS:
            return False
        if program in SHELLS:  # data comes after the script: `sh -c SCRIPT NAME ARGUMENT`
            return any(not later.startswith("-") for later in before[index + 1 :])
    return bool(before) and not re.fullmatch(r"-[a-z]*[ce]", before[-1])


def node_value(node: Node, name: str) -> str | None:
    match = NODE_VALUE.fullmatch(name)
    if not match:
        return None
    field, table, key = match.groups()
    if table:
        return (node.labels if table == "labels" else node.addresses).get(key)
    if field == "tags":
        return ",".join(node.tags)
    if field == "labels":
        return ",".join(f"{label}={value}" for label, value in sorted(node.labels.items()))
    return {"name": node.name, "rack": node.rack, "boot_mac": node.boot_mac}[field]


def fill(tree: Any, node: Node, gates: GateValues) -> Any:
    """A filled copy of a tree in which `uses` finds no fault."""
    if isinstance(tree, dict):
        return {key: fill(value, node, gates) for key, value in tree.items()}
    if isinstance(tree, list):
        items: list[Any] = []
        for item in tree:
            signals = _signals(item, gates)
            items += [fill(item, node, gates)] if signals is None else map(_Signal, signals)
        return items
    if (signals := _signals(tree, gates)) is not None:
        return _Signal("\n".join(signals))
    if isinstance(tree, str):
        return PLACEHOLDER.sub(lambda match: _text(match[1], node, gates), tree)
    return tree


def _text(name: str, node: Node, gates: GateValues) -> str:
    gate = GATE_VALUE.fullmatch(name)
    value = gates.get(gate["gate"], {}).get(gate["part"]) if gate else node_value(node, name)
    if value is None:
        raise MissingValue(f"<<{name}>> has no value for {node.name}")
    return str(value)


def _signals(item: Any, gates: GateValues) -> list[str] | None:
    """The signals' texts in the order of their ids, or None if the item does not ask for any."""
    whole = PLACEHOLDER.fullmatch(item) if isinstance(item, str) else None
    gate = GATE_VALUE.fullmatch(whole[1]) if whole else None
    if not gate or gate["part"]:
        return None
    sent = gates.get(gate["gate"], {}).get("data", {})
    wanted = [gate["signal"]] if gate["signal"] else sorted(sent)
    if not wanted or wanted[0] not in sent:
        raise MissingValue(f"{item} has no value: no such signal had arrived when this node was due to deploy")
    return [sent[signal] for signal in wanted]


class _Dumper(yaml.SafeDumper):
    def write_double_quoted(self, text: str, split: bool = True) -> None:
        if not isinstance(text, _Signal):
            return super().write_double_quoted(text, split)
        # cloud-init runs Jinja over the text before it parses the YAML, so a signal may show no brace.
        quoted = yaml.safe_dump(str(text), default_style='"', width=sys.maxsize).rstrip()
        return self.write_indicator(quoted.replace("{", r"\x7B"), True)


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # A literal block leaves the quotes inside the user's own Jinja as they are.
    style = '"' if isinstance(text, _Signal) else "|" if re.search(r"\n|\{[{%]", text) else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(_Signal, _represent_text)


def cloud_config(filled: Mapping[str, Any], *, jinja: bool) -> str:
    header = "## template: jinja\n" if jinja else ""
    return f"{header}#cloud-config\n" + yaml.dump(filled, Dumper=_Dumper, sort_keys=False, width=sys.maxsize)
