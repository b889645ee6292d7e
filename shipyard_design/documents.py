"""One site document, and the forms in which a set of them is stored, compared and printed."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import yaml

from shipyard_design.problems import Level, Problem

CONTROL = "metadata/Control/v1"
ORDINARY = "metadata/Document/v1"
LAYERING_POLICY = "deckhand/LayeringPolicy/v1"
DATA_SCHEMA = "deckhand/DataSchema/v1"
NODE = "drydock/BaremetalNode/v1"
HOST_PROFILE = "drydock/HostProfile/v1"
SECRET_SCHEMAS = frozenset(
    f"deckhand/{kind}/v1"
    for kind in (
        "Passphrase",
        "Certificate",
        "CertificateKey",
        "CertificateAuthority",
        "CertificateAuthorityKey",
        "PublicKey",
        "PrivateKey",
    )
)

Identity = tuple[str, str]  # schema and name


@dataclass(slots=True)
class Document:
    schema: str
    metadata: dict[str, Any]
    data: Any = field(repr=False)
    file: str | None = None
    line: int | None = None
    # Where each key was written, as JSON that is decoded only when a problem needs it.
    # A scalar's entry is its line; that of a map or list is [line, the entries of its members].
    outline: str | None = field(default=None, repr=False, compare=False)

    @property
    def name(self) -> str:
        return str(self.metadata["name"])

    @property
    def identity(self) -> Identity:
        return self.schema, self.name

    @property
    def is_control(self) -> bool:
        return self.metadata.get("schema") == CONTROL

    @property
    def layering(self) -> Mapping[str, Any]:
        """The layeringDefinition. A control document has none that counts."""
        return {} if self.is_control else self.metadata.get("layeringDefinition", {})

    @property
    def layer(self) -> str | None:
        return self.layering.get("layer")

    @property
    def substitutions(self) -> list[dict[str, Any]]:
        return [] if self.is_control else self.metadata.get("substitutions", [])

    @property
    def is_secret(self) -> bool:
        return self.schema in SECRET_SCHEMAS or self.metadata.get("storagePolicy") == "encrypted"

    def with_data(self, data: Any) -> "Document":
        return Document(self.schema, self.metadata, data, self.file, self.line, self.outline)

    def as_mapping(self) -> dict[str, Any]:
        return {"schema": self.schema, "metadata": self.metadata, "data": self.data}

    def line_of(self, *path: str | int) -> int | None:
        """The line of the last step of `path` that is written in this document."""
        if self.outline is None:
            return self.line
        line, members = _decode_outline(self.outline)
        for step in path:
            try:
                entry = members[step]
            except (LookupError, TypeError):
                break
            line, members = entry if isinstance(entry, list) else (entry, None)
        return int(line)

    def problem(self, kind: str, message: str, *path: str | int, level: Level = Level.ERROR) -> Problem:
        """A problem in this document. `path` leads from its root, as in ("data", "groups", 2), to the line."""
        name = self.metadata.get("name")
        return Problem(kind, message, self.file, self.line_of(*path), self.schema or None, name, level)

    def describe(self) -> str:
        """How another document's problem points at this one."""
        return f"{self.schema} {self.name}" + (f" ({self.file}:{self.line})" if self.file else "")


_decode_outline = lru_cache(maxsize=4)(json.loads)


def dump_documents(documents: Iterable[Document]) -> bytes:
    rows = [(each.schema, each.metadata, each.data, each.file, each.line, each.outline) for each in documents]
    return json.dumps(rows, separators=(",", ":")).encode()


def load_documents(dumped: bytes) -> list[Document]:
    return [Document(*row) for row in json.loads(dumped)]


def canonical(value: Any) -> str:
    """Equal for equal values whatever their key order, and unlike `==` it tells 1 from true."""
    return json.dumps(value, sort_keys=True)


def content_digest(documents: Iterable[Document]) -> str:
    """The same for the same documents, whatever their order, files, lines and comments."""
    contents = sorted(canonical(document.as_mapping()) for document in documents)
    return hashlib.sha256("\n".join(contents).encode()).hexdigest()


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # The emitter falls back to quotes for text that a literal block cannot hold.
        return yaml.ScalarNode("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(documents: Iterable[Document], extra: Callable[[Document], Mapping[str, Any]] | None = None) -> str:
    """A YAML stream without anchors. `extra` gives further top-level keys for each document."""
    mappings = ({**document.as_mapping(), **(extra(document) if extra else {})} for document in documents)
    return yaml.dump_all(mappings, Dumper=_Dumper, explicit_start=True, sort_keys=False, allow_unicode=True, width=-1)
