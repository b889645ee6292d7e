"""What is shown of a rollout, from made-up moments."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from shipyard_cli import estimate, live_display
from shipyard_cli.displays import Moment, PlainDisplay
from shipyard_cli.summary import summary
from shipyard_cli.text import harmless, one_line

LEARNT = {"defaults": {"prepare": 100, "deploy": 200, "join": 10, "drain": 5, "destroy": 85}, "nodes": {}}
NOTHING = {"defaults": {}, "nodes": {}}
ACTION = {
    "id": "01ARZ3NDEKTSV4RRFFQ69G5FAV",
    "name": "deploy_site",
    "parameters": {},
    "simulated": False,
    "action_lifecycle": "Processing",
    "steps": [{"id": "deploy_nodes", "index": 1, "state": "running", "notes": []}],
}


def node(stage="NOT_STARTED", since=0, **more):
    unremarkable = {"waiting_for": [], "deadline_s": None, "phase": None, "reason": None, "rack": "r1"}
    return {"stage": stage, "entered_s": {stage: since}, **unremarkable, **more}


def group(names, after="", stage="NOT_STARTED", **more):
    unremarkable = {"canaries": [], "critical": False, "start_s": None, "end_s": None, "reason": None}
    return {"nodes": list(names), "depends_on": after.split(), "stage": stage, **unremarkable, **more}


def gate(kind, **more):
    place = {"key": "k", "name": "go", "group": "g", "position": "before"}
    return {"kind": kind, "state": "WAITING", "detail": "it has 1 of 3 signals", "deadline_s": None, **place, **more}


def rollout(groups, nodes=(), **more):
    nodes = {name: node() for each in groups.values() for name in each["nodes"]} | dict(nodes)
    facts = {"result": "running", "purpose": "deploy", "kubernetes": True, "paused": False, "gates": []}
    return {"groups": groups, "nodes": nodes, "elapsed_s": 0, "makespan_s": 0, **facts, **more}


ESTIMATES = {
    "groups side by side": (rollout({"g": group("ab"), "h": group("c")}), 310),
    "a chain, listed backwards": (rollout({"h": group("c", after="g"), "g": group("ab")}), 620),
    "a dependency that has ended": (rollout({"g": group("", stage="DEPLOYED"), "h": group("c", after="g")}), 310),
    "a node in two groups is deployed once": (rollout({"g": group("a"), "h": group("a", after="g")}), 310),
    "half way through a phase": (rollout({"g": group("a")}, {"a": node("DEPLOYING", 100)}, elapsed_s=200), 110),
    "overdue": (rollout({"g": group("a")}, {"a": node("DEPLOYING")}, elapsed_s=900), 10),
    "no Kubernetes": (rollout({"g": group("a")}, kubernetes=False), 300),
    "one at a time, as seen": (rollout({"g": group("abc")}, {"a": node("PREPARING")}), 930),
    "a canary goes first": (rollout({"g": group("abc", canaries=["a"])}, {"a": node("PREPARING")}), 620),
    "a reinstall": (rollout({"g": group("ab")}, purpose="reinstall"), 800),
    "a sleep": (rollout({"g": group("a")}, gates=[gate("sleep", deadline_s=60)], elapsed_s=20), 350),
    "a failed group": (rollout({"g": group("a", stage="FAILED")}), 0),
}


@pytest.mark.parametrize("case", ESTIMATES)
def test_time_left(case):
    report, seconds = ESTIMATES[case]
    assert estimate.seconds_left(report, LEARNT) == seconds


def test_time_left_prefers_a_nodes_own_history_and_says_when_it_is_assumed():
    report = rollout({"g": group("ab")})
    assert estimate.seconds_left(report, LEARNT | {"nodes": {"b": {"deploy": 1000}}}) == 1110
    assert Moment(ACTION, report, NOTHING).time_left == "about 33m00s left (durations are assumed)"
    assert "assumed" not in Moment(ACTION, report, LEARNT).time_left
    assert "plus gates" in Moment(ACTION, report | {"gates": [gate("approval")]}, LEARNT).time_left


def drawn(report, height=24):
    console = Console(file=io.StringIO(), width=100, height=height)
    console.print(live_display.screen(Moment(ACTION, report, LEARNT), console))
    return console.file.getvalue()


def told(*reports):
    """The lines that each moment adds."""
    lines, added = [], []
    display = PlainDisplay(lambda text: lines.extend(text.splitlines()))
    for report in reports:
        display.show(Moment(ACTION, report, LEARNT))
        added.append(lines.copy())
        lines.clear()
    return added


def test_plain_lines_tell_each_change_once():
    running = rollout({"g": group("ab", stage="RUNNING")}, {"a": node("PREPARING"), "b": node("PREPARING")})
    failed = running | {"nodes": running["nodes"] | {"a": node("FAILED", phase="prepare", reason="no disk")}}
    first, later, paused, unpaused, last = told(
        running, running | {"elapsed_s": 50}, running | {"paused": True}, running, failed
    )
    assert first == [
        "[0s] Step deploy_nodes: running",
        "[0s] Group g running: 0 of 2 nodes deployed, 2 preparing",
        "[0s] Progress: 0 of 2 nodes deployed; about 5m10s left (by this site's measured durations)",
    ]
    assert later == []
    assert [line.split()[1] for line in paused + unpaused] == ["Paused:", "Unpaused"]
    assert "[50s] Node a failed in prepare: no disk" in last


def test_both_displays_say_what_holds_it_up_and_for_how_long():
    draining = node("DRAINING", waiting_for=["pod db/a (budget db)"], deadline_s=3600)
    gates = [gate("wait_condition", deadline_s=190)]
    report = rollout({"g": group("a", stage="RUNNING")}, {"a": draining}, gates=gates, elapsed_s=100)
    for shown in drawn(report), "\n".join(*told(report)):
        assert "Gate wait_condition go before g is waiting: it has 1 of 3 signals (1m30s left)" in shown
        assert "Node a is draining, held up by: pod db/a (budget db) (58m20s left)" in shown


def test_hostile_names_stay_text():
    name = "[red]\x1b]0;x\x07\n[/b]"
    report = rollout({name: group([name], stage="RUNNING")}, {name: node("FAILED", phase="join", reason=name)})
    for shown in drawn(report), "\n".join(*told(report)), summary(ACTION, report):
        assert "Node [red]\\x1b]0;x\\x07 [/b] failed" in shown
        assert "\x1b" not in shown


@given(st.text(st.characters()))
def test_harmless_text_holds_no_control_character(text):
    assert not any(character < " " or "\x7f" <= character <= "\x9f" for character in one_line(text))
    assert harmless(harmless(text)) == harmless(text)
    assert len(one_line(text).splitlines()) <= 1


def large(group_count):
    groups = {f"g{g}": group([f"n{g}-{n}" for n in range(40)], after=f"g{g - 1}" * bool(g)) for g in range(group_count)}
    groups["g20"]["stage"] = "RUNNING"
    return rollout(groups, {f"n20-{n}": node("FAILED", phase="deploy", reason="no disk") for n in range(30)})


def test_a_large_site_fits_the_screen_and_its_summary_names_every_failure():
    report = large(250)
    shown = drawn(report)
    assert len(shown.splitlines()) <= 24
    assert all(part in shown for part in ("g20 ", "More groups: ", "and 26 more failed"))
    closing = summary(ACTION, report)
    assert closing.count("failed in deploy: no disk") == 30
    assert "Nodes: 9970 not started, 30 failed" in closing
    assert "n21-0" not in closing
