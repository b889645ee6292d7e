import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from shipyard_design import documents, parsing
from shipyard_design.problems import DesignError
from tests.design.building import LAYERS, doc, errors_of, only_error, parsed, take, text_of

HEAD = "schema: example/Widget/v1\nmetadata: {schema: metadata/Control/v1, name: %s}\n"
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
TRICKY = st.text(st.sampled_from("a1 \n\r\t\x85\u2028#:-<"))
VALUES = st.recursive(SCALARS | TRICKY, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8)


def parse(text):
    return parsing.parse_stream(text.encode(), "site.yaml")


def data_of(text):
    return parse(HEAD % "w" + "data: " + text)[0].data


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (
            "[0644, yes, On, y, n, 1_000, 1:30, 1.5, ~, '1', !!str 2]",
            [420, True, True, "y", "n", 1000, 90, 1.5, None, "1", "2"],
        ),
        ("{1: a, true: b, ~: c, 1.5: d}", {"1": "a", "true": "b", "null": "c", "1.5": "d"}),
        ("{2020-01-02: 2020-01-02T03:04:05Z}", {"2020-01-02": "2020-01-02T03:04:05Z"}),
        ("{a: 1, a: 2}", {"a": 2}),
        (
            "[&a {x: 1, y: 1}, &b {x: 2, z: 2}, {y: 3, <<: [*a, *b]}]",
            [{"x": 1, "y": 1}, {"x": 2, "z": 2}, {"x": 1, "y": 3, "z": 2}],
        ),
        ("{'<<': <<, =: !!binary aGk=}", {"<<": "<<", "=": "hi"}),
    ],
)
def test_data_is_yaml_1_1_stored_as_json(text, value):
    assert documents.canonical(data_of(text)) == documents.canonical(value)


def test_an_alias_is_a_copy():
    first, second = data_of("[&a {x: [1]}, *a]")
    assert first == second
    assert first["x"] is not second["x"]


@given(VALUES)
def test_any_value_survives_printing_parsing_and_storing(value):
    original = documents.Document("example/Widget/v1", LAYERS["metadata"], value)
    text = documents.to_yaml([original])
    (stored,) = documents.load_documents(documents.dump_documents(parse(text)))
    assert json.dumps(stored.data) == json.dumps(value) == json.dumps(yaml.safe_load(text)["data"])


@settings(max_examples=400)
@given(
    st.lists(
        st.sampled_from([*"[]{}:,-?'\"|>#\n ", "&a ", "*a ", "<<: ", "!!int ", "!x ", "\n---\n", "0x_", "\x00", "a"])
    )
)
def test_any_text_is_parsed_or_refused_with_a_place(pieces):
    try:
        data_of("".join(pieces))
    except DesignError as error:
        assert all(problem.file == "site.yaml" and problem.line for problem in error.problems)


def test_empty_documents_are_skipped():
    assert [each.name for each in parse("---\n---\n# nothing\n---\n" + HEAD % "w" + "data: 1\n---\n")] == ["w"]


def test_a_key_keeps_its_line_through_the_store():
    text = "# comment\n---\n" + HEAD % "w" + "data:\n  a:\n    - 1\n    - b: 2\n      c: 3\n"
    (document,) = documents.load_documents(documents.dump_documents(parse(text)))
    assert (document.file, document.line) == ("site.yaml", 3)
    assert document.problem("Kind", "message", "data", "a", 1, "c").line == 9
    assert document.problem("Kind", "message", "data", "a", "inherited").line == 6


def test_every_broken_document_of_a_stream_is_reported():
    bodies = ["data: [1\n", "data: 1\n", "data: a: b\n", "data: 'open\n", "dta: 1\n"]
    problems = errors_of(
        parse, "".join(f"---\n{HEAD % name}{body}" for name, body in zip("abcde", bodies, strict=True))
    )
    assert [(each.kind, each.line) for each in problems] == [
        ("InvalidYaml", 5),
        ("InvalidYaml", 12),
        ("InvalidYaml", 17),
        ("InvalidDocumentFormat", 20),
    ]


@pytest.mark.parametrize(
    "text", ["'hunter2", "!hunter2", "*hunter2", "!!int hunter2", "hunter2: : x", "hunter2\x01", "{{hunter2}}"]
)
def test_a_syntax_error_does_not_quote_the_line(text):
    problem = only_error(data_of, text + "\n")
    assert problem.kind == "InvalidYaml"
    assert problem.line in (3, 4)
    assert "hunter2" not in str(problem)


@pytest.mark.parametrize(
    ("mapping", "words"),
    [
        (["a list"], "must be a map of schema, metadata and data, not a list"),
        ({"apiVersion": "v1"}, "not a map without them"),
        (doc("w", 1, schema="example/Wid9et/v1"), "schema must have the form"),
        (doc("w" * 65, 1), "metadata.name is longer than 64"),
        (doc(7, 1), "metadata.name must be text, not a number; put it in quotes"),
        (doc("w", 1, storagePolicy="plain"), "must be cleartext or encrypted"),
        (doc("w", 1, lables={}), "did you mean 'labels'"),
        (doc("w", 1, layeringDefinition={}), "layeringDefinition.layer is required"),
        (doc("w", 1, layeringDefinition={"layer": "site", "parentSelector": {"a": "b"}}), "needs actions"),
        (doc("w", 1, parent={"a": "b"}, actions=()), "actions must not be empty"),
        (doc("w", 1, parent={"a": "b"}, actions=[("append", ".")]), "must be merge or replace or delete"),
        (doc("w", 1, substitutions=[take("a", ".", {"path": ".", "recurse": {"depth": -2}})]), "at least -1"),
        (doc("w", 1, substitutions=[{"dest": {"path": "."}}]), "substitutions[0].src is required"),
        (LAYERS, "same schema, layer and name as"),
    ],
)
def test_the_envelope_is_checked(mapping, words):
    assert words in only_error(parsed, mapping).message


def test_a_download_can_be_uploaded_again():
    originals = parsed(doc("w", {"script": "one\ntwo\n"}))
    text = documents.to_yaml(originals, extra=lambda document: {"id": 1, "status": {"bucket": document.name}})
    assert [each["status"] for each in yaml.safe_load_all(text)] == [{"bucket": "layers"}, {"bucket": "w"}]
    assert documents.content_digest(parse(text)) == documents.content_digest(originals)


def test_the_digest_follows_content_alone():
    first, second = doc("a", {"x": 1, "y": 2}), doc("b", 1)
    digest = documents.content_digest(parsed(first, second))
    assert digest == documents.content_digest(parsed(second, doc("a", {"y": 2, "x": 1})))
    assert digest != documents.content_digest(parsed(first, doc("b", True)))


@pytest.fixture
def folder(tmp_path):
    files = {
        "a.yaml": (HEAD % "no-start-no-newline" + "data: |\n  text").encode(),
        "b.yml": ("\ufeff# note\n---\n" + HEAD % "bom-crlf" + "data: é\n").replace("\n", "\r\n").encode(),
        "c.yaml": b"# only a comment",
        "d.yaml": b"",
        "e.yaml": ("%YAML 1.1\n---\n" + HEAD % "directive" + "data: 1\n...\n").encode(),
        "f/ü\n.yaml": (HEAD % "utf-16" + 'data: 日本\n# shipyard-file: "x" 1 bytes\n').encode("utf-16"),
        "notes.txt": b"{",
        ".git/x.yaml": b"{",
    }
    for name, body in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(body)
    (tmp_path / "f" / "loop").symlink_to(tmp_path)
    return tmp_path


def test_a_folder_is_read_in_order_and_each_file_once(folder):
    found = parsing.read_paths([folder, folder / "f" / ".." / "a.yaml"])
    assert [(each.name, each.line, each.data) for each in found] == [
        ("no-start-no-newline", 1, "text"),
        ("bom-crlf", 3, "é"),
        ("directive", 3, 1),
        ("utf-16", 1, "日本"),
    ]
    assert len(parsing.read_paths([folder], recurse=False)) == 3


def test_an_upload_keeps_files_and_lines_and_is_plain_yaml(folder):
    body, local = parsing.join_for_upload([folder]), parsing.read_paths([folder])
    assert documents.dump_documents(parsing.parse_stream(body, "upload")) == documents.dump_documents(local)
    assert [each["metadata"]["name"] for each in yaml.safe_load_all(body)] == [each.name for each in local]


def test_an_edited_upload_is_read_as_one_stream(folder):
    body = parsing.join_for_upload([folder]) + text_of(LAYERS).encode()
    assert [each.file for each in parsing.parse_stream(body, "upload")] == ["upload"] * 5


@pytest.mark.parametrize("read", [parsing.read_paths, parsing.join_for_upload])
def test_files_that_cannot_be_read_are_named(tmp_path, read):
    assert only_error(read, [tmp_path]).kind == "NoDocuments"
    assert "No such file" in only_error(read, [tmp_path / "gone.yaml"]).message
    (tmp_path / "latin.yaml").write_bytes("a: 1\nb: é".encode("latin-1"))
    assert str(only_error(read, [tmp_path])).startswith(f"{tmp_path}/latin.yaml:2: the text is not valid UTF-8")
