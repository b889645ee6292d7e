import json

from shipyard_design.changes import compare, format_changes
from shipyard_design.redaction import REDACTED
from tests.design.building import PASSPHRASE, WIDGET, doc, node, profile, rendered, take

CHART = "armada/Chart/v1"


def site(password="old-secret", rack="r1", tag="1"):
    secret = take("word", ".", ".values.password", PASSPHRASE)
    return rendered(
        doc("word", password, PASSPHRASE),
        profile("root", rack=rack),
        profile("mid", profile="root"),
        node("a", profile="mid"),
        node("b"),
        doc("library", {"source": {"reference": tag}}, CHART),
        doc("app", {"dependencies": ["library"]}, CHART),
        doc("db", {}, CHART, substitutions=[secret]),
    )


def test_equal_sites_have_no_changes():
    changes = compare(site(), site())
    assert not changes
    assert format_changes(changes.as_json()) == "No changes."


def test_everything_is_added_to_an_empty_site():
    changes = compare(None, site())
    assert (len(changes.added), changes.nodes, changes.charts) == (9, ("a", "b"), ("app", "db", "library"))


def test_a_change_reaches_nodes_through_profiles_and_charts_through_subcharts():
    changes = compare(site(), site(rack="r2", tag="2"))
    assert (changes.nodes, changes.charts) == (("a",), ("app", "library"))
    assert '    .metadata.rack: "r1" -> "r2"' in format_changes(json.loads(json.dumps(changes.as_json())))


def test_a_changed_secret_shows_without_its_value():
    changes = compare(site(), site(password="new-secret"))
    assert changes.changed[CHART, "db"] == [{"path": ".values.password", "old": REDACTED, "new": REDACTED}]
    assert "-secret" not in json.dumps(changes.as_json())
    assert ".values.password: secret changed" in format_changes(changes.as_json())


def test_changes_are_listed_by_path():
    old = rendered(doc("w", {"gone": None, "flag": 1, "list": [1], "script": "a\nb\n"}), doc("old", 1))
    new = rendered(doc("w", {"flag": True, "list": [1, {"x": 2}], "script": "a\nc\n"}))
    assert format_changes(compare(old, new).as_json()).splitlines() == [
        f"- {WIDGET} old",
        f"~ {WIDGET} w",
        "    .gone: removed null",
        "    .flag: 1 -> true",
        '    .list[1]: added {"x": 2}',
        "    .script: text changed",
        "        @@ -2 +2 @@",
        "        -b",
        "        +c",
        "",
        "Documents: 0 added, 1 removed, 1 changed",
        "Nodes affected: none",
        "Charts affected: none",
    ]
