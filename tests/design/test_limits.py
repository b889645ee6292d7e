import http.server
import threading
import time

import pytest

from shipyard_design import limits, parsing
from shipyard_design.site import load_site
from tests.design.building import (
    data_schema,
    deployment,
    doc,
    errors_of,
    group,
    node,
    only_error,
    parsed,
    profile,
    rendered,
    take,
)

HEAD = "schema: example/Widget/v1\nmetadata: {schema: metadata/Control/v1, name: w}\ndata:\n"


@pytest.fixture(autouse=True)
def within_seconds():
    started = time.process_time()
    yield
    assert time.process_time() - started < 10


def alias_bomb(leaf):
    return f"  a0: &a0 {leaf}\n" + "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("  " + "[" * 100_000, "nest"),
        ("  " + "{a: " * 100_000, "nested more than"),
        ("- " * 100_000 + "x", "nested more than"),
        ("  " + "? " * 100_000 + "x", "nested more than"),
        ("  a0: &a0 []\n" + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), "nested more than"),
        (alias_bomb("x"), "aliases expand"),
        (alias_bomb("x" * 100_000), "aliases expand"),
        ("  &loop [*loop]", "one that contains it"),
        ("  " + "1:" * 100_000 + "1", "number is longer"),
        ("  1\n" + "---\n" * limits.MAX_DOCUMENTS, "documents"),
    ],
    ids=lambda value: value[:20],
)
def test_text_past_a_limit_is_refused_with_its_file(text, words):
    problem = only_error(parsing.parse_stream, (HEAD + text).encode(), "big.yaml")
    assert problem.file == "big.yaml"
    assert words in problem.message


def test_size_and_number_of_values_are_limited(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_VALUES", 50)
    assert "values" in only_error(parsed, doc("w", [0] * 50)).message
    monkeypatch.setattr(limits, "MAX_BODY_BYTES", 100)
    assert "larger than" in only_error(parsing.parse_stream, b"#" * 101, "upload").message
    for name in "ab":
        (tmp_path / f"{name}.yaml").write_text("#" * 60)
    assert only_error(parsing.read_paths, [tmp_path]).file.endswith("b.yaml")


def chain(first, data, dest, length=60):
    return [
        doc("d0", first),
        *(doc(f"d{n + 1}", data, substitutions=[take(f"d{n}", ".", dest)]) for n in range(length)),
    ]


@pytest.mark.parametrize(
    ("site", "words"),
    [
        (chain([0] * 1000, {}, [{"path": ".a"}, {"path": ".b"}]), "expand to more"),
        (chain("xx", "P" * 10, {"path": ".", "pattern": "P"}), "expand to more"),
        (chain("x", {}, ".a.b.c"), "nested more than"),
        (chain("x", {}, ".l[999999999]", 1), "expand to more"),
        (chain("x", "a" * 60 + "!", {"path": ".", "pattern": "^(a|aa)+$"}, 1), "ran past the limit"),
        (chain("x", "a", {"path": ".", "pattern": "((a{999}){999}){999}"}, 1), "repeats written out"),
        ([data_schema({"not": {"pattern": "^(a|aa)+$"}}), doc("w", "a" * 60 + "!")], "ran past the limit"),
    ],
)
def test_rendering_past_a_limit_is_refused(site, words):
    problem = only_error(rendered, *site)
    assert problem.file == "site.yaml"
    assert words in problem.message


def test_a_runaway_pattern_for_keys_ends():
    schema = data_schema({"patternProperties": {r"^(a|aa)+\1$": {}}, "additionalProperties": False})
    assert only_error(rendered, schema, doc("w", {"a" * 60 + "!": 1})).name == "w"


def test_references_that_multiply_are_refused():
    twice = {f"d{n}": {"allOf": [{"$ref": f"#/definitions/d{n + 1}"} for _ in "ab"]} for n in range(50)}
    flat = {"definitions": {**twice, "d50": {}}, "allOf": [{"$ref": "#/definitions/d0"}]}
    assert "subschemas" in only_error(rendered, data_schema(flat), doc("w", 1)).message
    nested = []
    for _ in range(50):
        nested = [nested]
    recursive = {"allOf": [{"items": {"$ref": "#"}} for _ in "ab"]}
    assert "subschemas" in only_error(rendered, data_schema(recursive), doc("w", nested)).message


def test_a_reference_reaches_neither_a_server_nor_a_file(tmp_path):
    requests = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    file = tmp_path / "schema.json"
    file.write_text("{}")
    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/schema.json"
        try:
            for schema in ({"$ref": url}, {"$ref": file.as_uri()}, {"id": url, "items": {"$ref": "other.json"}}):
                assert only_error(rendered, data_schema(schema), doc("w", [1])).kind == "InvalidDataSchema"
            assert rendered(data_schema({"$schema": url}), doc("w", 1)).documents
        finally:
            server.shutdown()
    assert requests == []


@pytest.mark.parametrize("limit", ["MAX_INHERITED_VALUES", "MAX_SELECTED_NODES"])
def test_inheritance_and_selection_are_limited(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 5)
    nodes = [node(name, profile="p") for name in "abc"]
    site = parsed(profile("p", tags=["x", "y"]), *nodes, *deployment([group("g"), group("h", selectors=[{}])]))
    assert only_error(load_site, site).kind == "LimitExceeded"


@pytest.mark.parametrize(
    ("items", "count", "most", "words"),
    [
        ({"type": "string"}, 5000, 101, "too many to list"),
        ({"allOf": [{"type": "string"} for _ in range(3000)]}, 3000, 1, "too many to list"),
        ({"enum": list(range(2, 20_000))}, 20_000, 1, "too many steps"),
    ],
)
def test_schema_checks_and_their_errors_are_bounded(items, count, most, words):
    errors = errors_of(rendered, data_schema({"items": items}), doc("w", [1] * count))
    assert len(errors) == most
    assert any(words in error.message and error.file for error in errors)
