import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from shipyard_design import documents, parsing, paths, rendering
from shipyard_design.patterns import Matcher
from tests.design.building import (
    LAYERS,
    PASSPHRASE,
    WIDGET,
    control,
    data_schema,
    doc,
    errors_of,
    line_at,
    only_error,
    parsed,
    rendered,
    take,
    text_of,
)

BASE = {"role": "base"}
FACTS = {"text": "v", "port": 80, "map": {"k": 1}, "list": [{"n": "a"}, {"n": "b"}], "x.y": "dotted", "null": None}


def base(data, layer="global", name="base", **keys):
    return doc(name, data, layer=layer, labels=BASE, **keys)


def layered(parent, child, *actions):
    return rendered(base(parent), doc("leaf", child, parent=BASE, actions=actions)).find(WIDGET, "leaf").data


def substituted(data, *entries):
    return rendered(doc("facts", FACTS), doc("leaf", data, substitutions=list(entries))).find(WIDGET, "leaf").data


@pytest.mark.parametrize(
    ("parent", "child", "action", "result"),
    [
        ({"l": [1]}, {"l": [0, 0, 3]}, ("merge", ".l[2]"), {"l": [1, {}, 3]}),
        ({"a": {"x": 1}}, {"b": 2}, ("replace", "."), {"b": 2}),
        ({"a": 1}, {}, ("delete", "."), {}),
        ({"l": [1, 2, 1]}, {}, ("delete", ".l[2]"), {"l": [1, 2]}),
        ({"l": [1, 2]}, {}, ("delete", ".l[*]"), {"l": []}),
        ({"a": True}, {"a": False}, ("merge", ".a"), {"a": False}),
        ("old", "new", ("merge", "."), "new"),
        ({"base": 1}, {"database": 2, "base": 3}, ("merge", ".database"), {"base": 1, "database": 2}),
        ({"data": {"a": 1}}, {"data": {"a": 2}, "a": 3}, ("merge", ".data.a"), {"data": {"a": 2}}),
        ({"a": 1}, {"a": 2}, ("merge", ".data.a"), {"a": 2}),
    ],
)
def test_actions(parent, child, action, result):
    assert layered(parent, child, action) == result


@pytest.mark.parametrize(
    "action", [("merge", ".null"), ("replace", ".gone"), ("delete", ".null"), ("merge", ".a.b"), ("merge", ".a[")]
)
def test_an_action_that_cannot_be_done_is_named(action):
    problem = only_error(layered, {"a": 1, "null": None}, {"a": {"b": 1}, "null": None}, action)
    assert problem.message.startswith(f"cannot {action[0]} {action[1]}: ")


def replacement(layer, name="base", parent=BASE, **keys):
    return doc(name, {layer: 1}, layer=layer, parent=parent, replacement=True, **keys)


@pytest.mark.parametrize(
    ("site", "words"),
    [
        ([base({}, schema="example/Other/v1"), doc("leaf", {}, parent=BASE)], "of the same schema"),
        ([base({}, layer="site"), doc("leaf", {}, parent=BASE)], "is not more general"),
        ([base({}), base({}, name="twin"), base({}, "type", "near"), doc("leaf", {}, parent=BASE)], "both in layer"),
        ([replacement("site")], "needs a parent"),
        ([replacement("site", parent=None)], "needs a parent"),
        ([base({}), replacement("site", name="other")], "must have the name of its parent"),
        ([base({}), replacement("type", labels=BASE), replacement("site")], "itself a replacement"),
        ([base({}), replacement("type"), replacement("site")], "already replaces"),
        ([base({}, abstract=True), doc("base", {})], "has the schema and name of"),
        ([doc("me", {"a": 1}, substitutions=[take("me", ".a", ".b")])], "form a cycle"),
        ([base({}, substitutions=[take("leaf", ".", ".b")]), doc("leaf", {}, parent=BASE)], "form a cycle"),
        ([base({}, abstract=True, substitutions=[take("gone", ".", ".b")])], "does not exist"),
        ([control(LAYERS["schema"], "second", LAYERS["data"])], "one layering policy"),
        ([doc("word", 1234, PASSPHRASE)], 'not of type "string"'),
        ([doc("word", 1234, PASSPHRASE), data_schema({}, PASSPHRASE)], 'not of type "string"'),
    ],
)
def test_a_site_that_breaks_one_rule_gets_one_error(site, words):
    assert words in only_error(rendered, *site).message


def test_a_site_needs_a_layering_policy():
    site = parsing.parse_stream(text_of(base({}), doc("leaf", {}, parent=BASE)).encode(), "site.yaml")
    assert only_error(rendering.render, site).kind == "LayeringPolicyNotFound"


def test_a_selector_that_matches_nothing_is_a_warning():
    leaf = doc("leaf", {"own": 1}, parent=BASE)
    result = rendered(leaf)
    assert result.find(WIDGET, "leaf").data == {"own": 1}
    assert [line_at(each, leaf) for each in result.warnings] == ["parentSelector:"]


@pytest.mark.parametrize(
    ("data", "source", "dest", "result"),
    [
        ({}, "$.list[-1].n", "$.a", {"a": "b"}),
        ({}, ".list[*].n", ".a[0]", {"a": ["a"]}),
        ({}, ".'x.y'", "a.b", {"a": {"b": "dotted"}}),
        ({"p.q": 0}, '$["x.y"]', ".'p.q'", {"p.q": "dotted"}),
        ({"l": [{"v": 0}, {"v": 1}, {}]}, ".text", ".l[*].v", {"l": [{"v": "v"}, {"v": "v"}, {}]}),
        ({"m": {"a": {}, "b": {}}}, ".port", ".m.*.p", {"m": {"a": {"p": 80}, "b": {"p": 80}}}),
        ({"l": [1, 2]}, ".text", ".l[-1]", {"l": [1, "v"]}),
        ({"k": 0, "kept": 1}, ".map", ".", {"k": 1, "kept": 1}),
        ("", ".text", ".", "v"),
        ({"a": None}, ".map", ".a", {"a": {"k": 1}}),
        ("a X", ".map", {"path": ".", "pattern": "X"}, "a {'k': 1}"),
        (
            {"T1": ["T1", ["T2"]]},
            ".text",
            {"path": ".", "pattern": "T[0-9]", "recurse": {"depth": -1}},
            {"T1": ["v", ["v"]]},
        ),
        ({"a": "T"}, ".text", {"path": ".", "pattern": "T", "recurse": {"depth": 0}}, {"a": "T"}),
        ({"a": "T"}, ".text", {"path": ".a", "pattern": "T", "recurse": {"depth": 0}}, {"a": "v"}),
    ],
)
def test_substitutions(data, source, dest, result):
    assert substituted(data, take("facts", source, dest)) == result


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (take("facts", ".text", ".null.a"), "data.null is not a map"),
        (take("facts", ".text", ".number[0]"), "data.number is not a list"),
        (take("facts", ".text", ".'a.b'"), "contains a dot"),
        (take("facts", ".text", ".new[0][0]"), "list inside a list"),
        (take("facts", ".text", ".list[-2]"), "has no element -2"),
        (take("facts", ".text", ".list[*]"), "matches nothing"),
        (take("facts", ".text", {"path": ".gone", "pattern": "X"}), "nothing at that path"),
        (take("facts", ".text", {"path": ".number", "pattern": "X"}), "needs text"),
        (take("facts", ".text", {"path": ".text", "pattern": "("}), "not a valid regular expression"),
        (take("facts", ".port", ".a", pattern="8"), "needs the value to be text"),
        (take("facts", ".text", ".a", pattern="v", match_group=1), "has no group 1"),
        (take("facts", ".gone", ".a"), "has no value there"),
        (take("fact", ".text", ".a"), "does not exist; did you mean 'facts'?"),
    ],
)
def test_a_substitution_that_cannot_be_done_is_named(entry, words):
    assert words in only_error(substituted, {"null": None, "number": 1, "list": [], "text": "X"}, entry).message


def test_independent_problems_come_together_and_dependents_stay_quiet():
    site = [
        base({}, substitutions=[take("gone", ".", ".a"), take("layers", ".nothing", ".b", LAYERS["schema"])]),
        doc("child", {}, parent=BASE, actions=[("delete", ".a")]),
        doc("reader", {}, substitutions=[take("child", ".a", ".a")]),
        doc("stray", {}, layer="rack"),
        doc("wrong", {"port": "80"}),
        data_schema({"required": ["port"], "properties": {"port": {"type": "integer"}}}),
    ]
    assert [(each.name, line_at(each, *site)) for each in errors_of(rendered, *site)] == [
        ("base", "name: gone"),
        ("base", "- src:"),
        ("stray", "layer: rack"),
        ("wrong", "port: '80'"),
    ]


def test_the_input_is_left_as_it_was():
    site = parsed(
        base({"m": {"a": 1}}),
        doc("leaf", {"m": {"b": {}}}, parent=BASE, substitutions=[take("base", ".m", ".m.b.c")]),
        doc("reader", {"r": {}}, substitutions=[take("leaf", ".m", ".r.m"), take("base", ".m.a", ".r.m.b.d")]),
    )
    before = documents.dump_documents(site)
    rendering.render(site).redacted()
    assert documents.dump_documents(site) == before


def test_a_long_chain_of_sources_needs_no_recursion():
    chain = [doc(f"d{index}", {}, substitutions=[take(f"d{index + 1}", ".v", ".v")]) for index in range(1500)]
    assert rendered(*chain, doc("d1500", {"v": 7})).find(WIDGET, "d0").data == {"v": 7}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"$schema": "https://json-schema.org/draft/2020-12/schema", "maximum": 3, "exclusiveMaximum": True}, 2, 3),
        ({"enum": [{"pattern": "a"}]}, {"pattern": "a"}, {"pattern": ""}),
        ({"properties": {"enum": {"pattern": "a"}}}, {"enum": "a"}, {"enum": "b"}),
        ({"required": [], "enum": [1, 1]}, 1, True),
        ({"type": "integer"}, 10**30, 1.5),
        ({"type": "string"}, "nan", float("nan")),
        ({"pattern": r"^(?P<a>x)(?P=a)\Z"}, "xx", "xxy"),
        ({"definitions": {"n": {"type": "integer"}}, "items": {"$ref": "#/definitions/n"}}, [1], ["1"]),
        ({"type": "array", "items": {"$ref": "#"}}, [[[]]], [[1]]),
        ({"properties": {"a": {"$ref": "#/definitions/gone"}}}, {"b": 1}, {"a": 1}),
    ],
)
def test_data_schemas_are_draft_4(schema, good, bad):
    assert only_error(rendered, data_schema(schema), doc("good", good), doc("bad", bad)).name == "bad"


def test_an_unexpected_key_gets_its_line_and_a_suggestion():
    site = [data_schema({"properties": {"port": {}}, "additionalProperties": False}), doc("w", {"port": 1, "prot": 1})]
    problem = only_error(rendered, *site)
    assert line_at(problem, *site) == "prot: 1"
    assert problem.message.endswith("did you mean 'port'?")


@pytest.mark.parametrize(
    "schema", [{"type": "text"}, {"required": "a"}, {"pattern": "("}, {"pattern": 1}, "{}", {"$ref": "#"}]
)
def test_a_malformed_data_schema_is_one_error(schema):
    assert only_error(rendered, data_schema(schema), doc("w", "text")).kind == "InvalidDataSchema"


@given(st.lists(st.text(st.sampled_from("ab-. *[$é"), min_size=1) | st.integers(-9, 9), max_size=5))
def test_a_spelt_path_parses_to_its_steps(steps):
    assert paths.parse(paths.spell(steps)) == tuple(steps)


@given(st.text(st.sampled_from("a1.[]'\"*$:-\\ ")))
def test_any_path_is_parsed_or_refused(text):
    try:
        assert all(isinstance(step, paths.Step) for step in paths.parse(text))
    except paths.RenderError as error:
        assert "not a path" in str(error)


PIECES = [
    "a",
    "s",
    "{",
    "}",
    "{s}",
    "{e<2}",
    "{2}",
    "{,2}",
    "{1,}",
    "{,}",
    r"\$",
    r"\{",
    "[",
    "]",
    "[:alpha:]",
    "^",
    "|",
]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@example([r"\$", "{s}"], "u:${s}@db")
@example(["[", "[:alpha:]", "]"], "x a]")
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6), st.text("as{}$[]:2,", max_size=8))
def test_a_pattern_means_what_it_does_in_pythons_re(pieces, text):
    try:
        expected = re.search("".join(pieces), text)
    except re.error:
        return
    found = Matcher().search("".join(pieces), text)
    assert (found and found.span()) == (expected and expected.span())
