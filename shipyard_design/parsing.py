"""Files and uploads to documents."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shipyard_design import limits
from shipyard_design.documents import Document
from shipyard_design.envelope import read_envelope
from shipyard_design.limits import LimitExceeded
from shipyard_design.problems import DesignError, Problem, in_reading_order
from shipyard_design.yaml_reader import Unreadable, YamlReader

# The length tells where a file ends, whatever it holds and whether or not its last line has a line break.
_FILE_HEADER = re.compile(rb'(?:\n?\.\.\.\n|\n?---\n|\n)?# shipyard-file: ("[ -~]{1,9999}") ([0-9]{1,10}) bytes\n')
_FIRST_CONTENT = re.compile(r"(?:^|(?<=\r))[ \t]*[^#\s].{0,3}", re.MULTILINE)
_TOO_LARGE = f"the documents are larger than the limit of {limits.MAX_BODY_BYTES // 2**20} MiB"

_Files = list[tuple[str, bytes]]


@dataclass(frozen=True)
class Parsed:
    """What could be read. Checks can go on with it, and `unread` tells them what may only seem to be missing."""

    documents: list[Document]
    problems: tuple[Problem, ...]
    unread: str

    def complete(self) -> list[Document]:
        if self.problems:
            raise DesignError(self.problems)
        return self.documents


def read_paths(paths: Sequence[Path], recurse: bool = True) -> list[Document]:
    """The documents of files, and of the .yaml and .yml files in folders. Raises DesignError."""
    return _parse(_read_files(paths, recurse)).complete()


def read_site_files(paths: Sequence[Path]) -> Parsed:
    """As much of a whole site as can be read. Raises DesignError when that is nothing."""
    parsed = _parse(_read_files(paths, recurse=True))
    if not parsed.documents:
        raise DesignError(
            parsed.problems or [Problem("NoDocuments", "holds no documents", str(path)) for path in paths]
        )
    return parsed


def parse_stream(body: bytes, name: str) -> list[Document]:
    """The documents of an upload. `name` stands for the file unless `join_for_upload` made the body."""
    if len(body) > limits.MAX_BODY_BYTES:
        raise DesignError([Problem("LimitExceeded", _TOO_LARGE, name)])
    return _parse(_split_upload(body) or [(name, body)]).complete()


def join_for_upload(paths: Sequence[Path], recurse: bool = True) -> bytes:
    """One YAML stream, in which a comment before each file lets `parse_stream` name its lines."""
    parts: list[bytes] = []
    problems: list[Problem] = []
    has_documents = False
    for name, body in _read_files(paths, recurse):
        text = _decode(name, body, problems)
        start = first.group() if (first := _FIRST_CONTENT.search(text)) else ""
        separator = b"\n" if parts and not parts[-1].endswith(b"\n") else b""
        if has_documents and start.startswith("%"):
            separator += b"...\n"
        elif has_documents and start and start.rstrip() != "---":
            separator += b"---\n"
        has_documents = has_documents or bool(start)
        content = text.encode()
        parts.append(separator + f"# shipyard-file: {json.dumps(name)} {len(content)} bytes\n".encode() + content)
    if problems:
        raise DesignError(problems)
    return b"".join(parts)


def _split_upload(body: bytes) -> _Files:
    """The files of a joined upload. Empty for any other stream, and for one that was edited since."""
    files, position = [], 0
    while header := _FILE_HEADER.match(body, position):
        position = header.end() + int(header[2])
        try:
            name = json.loads(header[1]).encode(errors="replace").decode()
        except ValueError:
            return []
        files.append((name, body[header.end() : position]))
    return files if position == len(body) else []


def _yaml_files(folder: Path, recurse: bool, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            if path.suffix.lower() in (".yaml", ".yml"):
                yield path
        elif recurse and path.resolve() not in visited:
            yield from _yaml_files(path, recurse, visited)


def _read_files(paths: Sequence[Path], recurse: bool) -> _Files:
    problems = []
    found: dict[str, Path] = {}
    for path in paths:
        try:
            listed = list(_yaml_files(path, recurse, set())) if path.is_dir() else [path]
        except OSError as error:
            problems.append(Problem("UnreadableFile", f"cannot be read: {error.strerror}", str(error.filename)))
            continue
        for file in listed:
            found.setdefault(os.path.realpath(file), file)
    if not found and not problems:
        message = "holds no .yaml or .yml file" + ("" if recurse else "; --recurse searches its folders too")
        problems = [Problem("NoDocuments", message, str(path)) for path in paths]
    files, room = [], limits.MAX_BODY_BYTES
    for path in found.values():
        try:
            with path.open("rb") as stream:
                body = stream.read(room + 1)
        except OSError as error:
            problems.append(Problem("UnreadableFile", f"cannot be read: {error.strerror}", str(path)))
            continue
        room -= len(body)
        if room < 0:
            raise DesignError([*problems, Problem("LimitExceeded", _TOO_LARGE, str(path))])
        files.append((str(path), body))
    if problems:
        raise DesignError(problems)
    return files


def _decode(name: str, body: bytes, problems: list[Problem]) -> str:
    try:
        # YAML and JSON share their encodings and the way to tell them apart.
        return body.decode(json.detect_encoding(body))
    except UnicodeDecodeError as error:
        line = body.count(b"\n", 0, error.start) + 1
        problems.append(Problem("InvalidEncoding", "the text is not valid UTF-8; save the file as UTF-8", name, line))
        return ""


def _parse(files: _Files) -> Parsed:
    reader = YamlReader()
    documents: list[Document] = []
    problems: list[Problem] = []
    unread = []
    count = 0
    for name, body in files:
        text = _decode(name, body, problems)
        if not text:
            unread.append(body.decode(errors="replace"))
        try:
            for entry in reader.read(text):
                count += 1
                if count > limits.MAX_DOCUMENTS:
                    raise LimitExceeded(f"there are more than {limits.MAX_DOCUMENTS:,} documents")
                if isinstance(entry, Unreadable):
                    problems.append(Problem("InvalidYaml", f"invalid YAML: {entry.message}", name, entry.line))
                    unread.append(entry.text)
                elif entry.value is None:
                    continue
                elif document := read_envelope(entry, name, problems):
                    documents.append(document)
                else:
                    unread.append(json.dumps(entry.value, ensure_ascii=False))
        except LimitExceeded as error:
            raise DesignError([*problems, Problem("LimitExceeded", str(error), name, reader.line)]) from None
    documents = _without_repeats(documents, problems)
    return Parsed(documents, in_reading_order(problems), "\n".join(unread))


def _without_repeats(documents: Sequence[Document], problems: list[Problem]) -> list[Document]:
    """The first document of each schema, layer and name. Every later one is a problem."""
    firsts: dict[tuple[str, str | None, str], Document] = {}
    for document in documents:
        identity = document.schema, document.layer, document.name
        if identity in firsts:
            message = f"has the same schema, layer and name as {firsts[identity].describe()}"
            problems.append(document.problem("DuplicateDocument", message, "metadata", "name"))
        else:
            firsts[identity] = document
    return list(firsts.values())
