import base64

import pytest

from shipyard_design import documents, redaction
from shipyard_design.redaction import REDACTED
from shipyard_design.site import load_site
from tests.design.building import (
    PASSPHRASE,
    WIDGET,
    data_schema,
    deployment,
    doc,
    errors_of,
    node,
    only_error,
    parsed,
    rendered,
    take,
)

WORD = doc("word", "swordfish:9/z", PASSPHRASE)


def shown(*site):
    return {document.name: document.data for document in rendered(*site).redacted()}


def word_into(dest, **src):
    return take("word", ".", dest, PASSPHRASE, **src)


def test_a_secret_is_hidden_wherever_it_is_carried():
    entries = [
        word_into(".db.password"),
        word_into({"path": ".dsn", "pattern": "PW"}),
        word_into(".part", pattern="^[a-z]+"),
    ]
    views = shown(
        WORD,
        doc(
            "base", {"db": {"user": "u"}, "dsn": "u:PW@HOST"}, layer="global", labels={"a": "b"}, substitutions=entries
        ),
        doc(
            "child",
            {"part": "own"},
            parent={"a": "b"},
            substitutions=[take("base", ".db.user", {"path": ".dsn", "pattern": "HOST"})],
        ),
        doc(
            "reader",
            {"text": "MAP", "other": "x"},
            substitutions=[
                take("child", ".db", ".db"),
                take("child", ".db", {"path": ".text", "pattern": "MAP"}),
                word_into({"path": ".other", "pattern": "UNUSED"}),
            ],
        ),
    )
    db = {"user": "u", "password": REDACTED}
    assert views["word"] == REDACTED
    assert views["base"] == {"db": db, "dsn": REDACTED, "part": REDACTED}
    assert views["child"] == {"db": db, "dsn": REDACTED, "part": "own"}
    assert views["reader"] == {"db": db, "text": REDACTED, "other": "x"}


def test_an_encrypted_parent_hides_what_its_child_inherits():
    parent = doc(
        "base",
        {"pin": 1234, "keys": ["k"]},
        layer="global",
        labels={"a": "b"},
        abstract=True,
        storagePolicy="encrypted",
    )
    assert shown(parent, doc("child", {"own": 1}, parent={"a": "b"}))["child"] == {
        "pin": REDACTED,
        "keys": [REDACTED],
        "own": 1,
    }


def test_documents_as_uploaded_are_redacted_in_a_copy():
    site = parsed(
        WORD,
        doc("map", {"a": 1}, storagePolicy="encrypted"),
        node("n", data={"oob": {"account": "a", "credential": "c"}}),
    )
    assert [each.data for each in redaction.redact_unrendered(site)[1:]] == [
        REDACTED,
        {"a": REDACTED},
        {"metadata": {}, "oob": {"account": "a", "credential": REDACTED}},
    ]
    assert site[1].data == WORD["data"]


def test_a_redacted_download_is_not_taken_for_a_site():
    site = redaction.redact_unrendered(parsed(WORD, *deployment()))
    assert only_error(load_site, site).kind == "RedactedSecret"


def test_redacting_leaves_the_clear_view_clear():
    result = rendered(WORD, doc("w", {}, substitutions=[word_into(".p")]))
    assert "swordfish" not in documents.to_yaml(result.redacted()) + repr(result.documents)
    assert result.find(WIDGET, "w").data == {"p": WORD["data"]}


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("login swordfish:9/z failed", f"login {REDACTED} failed"),
        ("user swordfish", f"user {REDACTED}"),
        ("?p=swordfish%3A9%2Fz&", f"?p={REDACTED}&"),
        (base64.b64encode(b"swordfish:9/z").decode(), REDACTED),
        ("bad line 'BBBBBBBBBBBBBBBBBBBB'", f"bad line '{REDACTED}'"),
        ("an ox in a box", f"an {REDACTED} in a box"),
        ("nothing here", "nothing here"),
    ],
)
def test_scrubbing(text, scrubbed):
    key = doc("key", "A" * 20 + "\n" + "B" * 20 + "\n", "deckhand/PrivateKey/v1")
    user = doc("w", {}, substitutions=[word_into(".p", pattern="^[a-z]+")])
    assert (
        rendered(WORD, key, user, doc("short", "ox", PASSPHRASE), doc("empty", "", PASSPHRASE)).scrub(text) == scrubbed
    )


@pytest.mark.parametrize(
    "rule",
    [
        {"enum": ["a"]},
        {"pattern": "^a$"},
        {"type": "integer"},
        {"maxLength": 1},
        {"not": {}},
        {"oneOf": [{}, {}]},
        {"anyOf": [{"enum": [1]}]},
    ],
)
def test_a_schema_error_quotes_no_value(rule):
    schema = data_schema(
        {
            "properties": {
                "p": rule,
                "l": {"maxItems": 0, "uniqueItems": True, "items": [{}], "additionalItems": False},
            },
            "maxProperties": 0,
        }
    )
    user = doc("w", {}, substitutions=[word_into([{"path": path} for path in (".p", ".l[0]", ".l[1]")])])
    problems = errors_of(rendered, WORD, schema, user)
    assert len(problems) == 5
    assert "swordfish" not in str(problems)


def test_a_site_check_does_not_quote_a_name_that_came_from_a_secret():
    server = doc("n", {}, "drydock/BaremetalNode/v1", substitutions=[word_into(".host_profile")])
    assert f"names '{REDACTED}'" in only_error(load_site, parsed(WORD, server, *deployment())).message
