import json

import pytest
import yaml

from deployment_strategies.errors import Superseded, Unavailable
from shipyard_backends.simulator.hardware import FAULTS, SimulatedProvisioner
from shipyard_runtime import actions, reconciler, rollouts
from shipyard_runtime.errors import Conflict, Invalid
from shipyard_runtime.steps import runner
from shipyard_runtime.steps.context import StepFailed
from shipyard_runtime.steps.runner import run_step
from shipyard_store import actions as store
from shipyard_store import revisions, tables
from tests.runtime.engine_room import EngineRoom, example, failure, states

NODES = 14


@pytest.fixture
def room(room):
    room.commit(example())
    return room


def tagged(room, tag):
    with revisions.reading(room.runtime.database) as view:
        return view.tagged(tag)


def published(room):
    statuses = (request for request in room.requests("site.jsonl") if request["op"] == "publish_status")
    return [yaml.safe_load(request["release"])["deployment"]["results"] for request in statuses]


def at(room, seconds, deed):
    """Do this once, while the engine sleeps, that long after the start."""
    waiting = [deed]
    room.clock.meanwhile = lambda: waiting and room.clock.now() >= 1000 + seconds and waiting.pop()()


def test_a_tolerated_failure_leaves_it_complete_and_is_stated(room):
    room.script(nodes={"cmp13": {"fail": "deploy"}})
    action = room.run("deploy_site")
    assert action.lifecycle == "Complete"
    assert any(note.startswith("Node Failure:cmp13: deploy: simulated failure") for note in room.notes(action))
    assert (tagged(room, revisions.Tag.SUCCESS), published(room)) == ([1], ["pending", "successful"])


def test_a_failed_critical_group_fails_the_action_before_any_software(room):
    room.script(nodes={"ctl01": {"fail": "join"}})
    action = room.run("deploy_site")
    assert (action.lifecycle, room.rollout(action)["result"]) == ("Failed", "failed")
    assert (states(action)["deploy_nodes"], states(action)["apply_software"]) == ("failed", "upstream_failed")
    assert "critical group control-nodes failed" in failure(action)
    assert (tagged(room, revisions.Tag.FAILURE), published(room)) == ([1], ["pending", "failed"])
    with pytest.raises(StepFailed):
        room.step(action, "record_result")


def test_later_actions_leave_deployed_nodes_untouched(room):
    room.run("deploy_site")
    before = room.requests()
    assert [room.run(name).lifecycle for name in ("deploy_site", "update_site", "update_software", "test_site")] == [
        "Complete"
    ] * 4
    assert room.requests() == before


def test_retry_runs_only_what_failed_or_never_started_and_only_once(room):
    room.script(nodes={"ctl01": {"fail": "deploy"}})
    first = room.run("deploy_site")
    room.script()
    assert room.retry(first).lifecycle == "Complete"
    assert set(room.counts("prepare").values()) == {1}
    assert [name for name, count in room.counts("deploy").items() if count > 1] == ["ctl01"]
    with pytest.raises(Conflict, match="retried already"):
        room.retry(first)


def test_a_retry_never_applies_a_revision_that_has_been_replaced(room):
    first = room.run("update_software")
    room.commit(example())
    with pytest.raises(Conflict, match="Revision 2 has been committed since"):
        room.retry(first)


def test_stop_says_what_still_runs_and_the_next_action_adopts_it(room):
    action = room.create("deploy_site")
    at(room, 900, lambda: actions.control(room.runtime, action.id, "stop", "ops"))
    action = room.finish(action)
    assert (action.lifecycle, action.step("deploy_nodes").failure) == ("Failed", "stopped by ops")
    assert any("deploy of" in note and "ntp01" in note for note in room.notes(action))
    assert room.run("deploy_site").lifecycle == "Complete"
    assert list(room.counts("deploy").values()) == [1] * NODES


def test_a_paused_action_starts_nothing_until_it_is_unpaused(room):
    action = room.create("deploy_site")

    def pause():
        actions.control(room.runtime, action.id, "pause", "ops")
        at(room, 5000, unpause)

    def unpause():
        assert (room.reread(action).lifecycle, room.counts("deploy")) == ("Paused", {})
        assert room.rollout(action)["nodes"]["ntp01"]["stage"] == "PREPARED"
        actions.control(room.runtime, action.id, "unpause", "ops")

    at(room, 100, pause)
    assert room.finish(action).lifecycle == "Complete"
    assert [entry.command for entry in room.runtime.history.audit_of(action.id)] == ["invoke", "pause", "unpause"]


@pytest.mark.parametrize("call", range(6))
def test_a_newer_copy_of_the_operator_fences_the_older_one(room, monkeypatch, call):
    """The newer copy runs to its end in the worst place: between the older one's fence check and its request."""
    action = room.finish(room.create("deploy_site"), until="deploy_nodes")
    start, calls = SimulatedProvisioner.start, iter(range(1000))

    def overtaken(provisioner, job):
        if next(calls) == call:
            room.step(action, "deploy_nodes")
        start(provisioner, job)

    monkeypatch.setattr(SimulatedProvisioner, "start", overtaken)
    with pytest.raises(Superseded):
        room.step(action, "deploy_nodes")
    assert room.finish(action).lifecycle == "Complete"
    assert list(room.counts("prepare").values()) == list(room.counts("deploy").values()) == [1] * NODES


def test_airflows_ui_can_bypass_nothing(room):
    with pytest.raises(StepFailed, match="not a Shipyard action"):
        run_step(room.runtime, "deploy_site", "manual__2027", "deploy_nodes", print)
    action = room.create("deploy_site")
    with pytest.raises(StepFailed, match="not a Shipyard action"):
        run_step(room.runtime, "redeploy_site", action.id, "preflight", print)
    with pytest.raises(StepFailed, match="an earlier step has not passed"):
        room.step(action, "deploy_nodes")
    with pytest.raises(StepFailed):
        room.step(action, "record_result")
    assert room.finish(action).lifecycle == "Failed"
    assert room.requests() == []


def test_a_step_that_keeps_crashing_fails_without_showing_the_exception(room, monkeypatch):
    monkeypatch.setitem(runner.WORK, "preflight", lambda context: {}["a secret"])
    action = room.create("deploy_site")
    for _ in range(runner.MAX_CRASHES):
        with pytest.raises(KeyError):
            room.step(action, "preflight")
    assert failure(room.finish(action)) == "an unexpected KeyError; see the task's log in Airflow"


def sweep(room, action):
    store.update_row(room.runtime.database, tables.actions, action.id, attend_at=tables.now())
    reconciler.sweep(room.runtime)
    return room.reread(action)


def test_an_action_that_airflow_never_got_is_handed_over_later(room):
    room.runtime.airflow.outage = Unavailable("down")
    action = room.create("deploy_site")
    assert sweep(room, action).lifecycle == "Processing"
    room.runtime.airflow.outage = None
    assert sweep(room, action).handed_over
    assert action.id in room.runtime.airflow.runs


def test_an_action_whose_run_died_is_failed_and_frees_the_site(room):
    action = room.create("deploy_site")
    with pytest.raises(Conflict, match=action.id):
        room.create("update_site")
    room.runtime.airflow.runs.clear()
    assert sweep(room, action).lifecycle == "Failed"
    assert sweep(room, action).attend_at is None
    assert published(room) == ["failed"]
    assert room.run("update_site").lifecycle == "Complete"


def test_with_no_back_end_configured_nothing_starts(tmp_path):
    room = EngineRoom(tmp_path)
    room.commit(example())
    with pytest.raises(Invalid, match="set `provisioner`"):
        room.create("deploy_site")
    assert room.runtime.history.actions() == []


def test_a_site_may_declare_that_it_has_no_software(room):
    room.commit(example(policy={"software": False, "kubernetes": False}))
    action = room.run("deploy_site")
    assert (action.lifecycle, states(action)["apply_software"], published(room)) == ("Complete", "skipped", [])


def test_a_back_ends_words_are_scrubbed_of_the_sites_secrets(room, monkeypatch):
    monkeypatch.setitem(FAULTS, "deploy", "login example-bmc-password refused")
    room.script(nodes={"ntp01": {"fail": "deploy"}})
    action = room.run("deploy_site")
    log = [line.text for line in room.runtime.history.log(action.id, "deploy_nodes", 1)]
    for text in json.dumps(room.rollout(action)), failure(action), str(room.notes(action)), str(log):
        assert "refused" in text
        assert "example-bmc-password" not in text


def test_a_failed_release_test_fails_test_site(room):
    room.run("update_software")
    room.script(site={"fail": "test"})
    assert "platform/demo-dashboard" in failure(room.run("test_site", release="demo-dashboard"))
    assert "there is no release nope" in failure(room.run("test_site", release="nope"))


def test_durations_are_learnt_from_earlier_runs(room):
    room.script(defaults={"prepare": 300}, nodes={"ntp01": {"deploy": 2010}})
    room.run("deploy_site")
    room.run("update_site")
    learnt = rollouts.learnt_durations(room.runtime)
    assert learnt["defaults"] == {"prepare": 300, "deploy": 1200, "join": 180}
    assert learnt["nodes"]["ntp01"]["deploy"] == 2010


def test_a_secret_in_a_label_reaches_the_node_but_not_the_report_or_the_store(room):
    documents = example()
    (profile,) = (each for each in documents if each["metadata"]["name"] == "ntp")
    source = {"schema": "deckhand/Passphrase/v1", "name": "database-password", "path": "."}
    profile["metadata"]["substitutions"] = [{"src": source, "dest": {"path": ".metadata.owner_data.token"}}]
    room.commit(documents)
    labels = room.rollout(room.run("deploy_site"))["nodes"]["ntp01"]["labels"]
    assert (labels["token"], labels["role"]) == ("<redacted>", "ntp")
    assert "example-database-password" in str(room.requests())
    assert all(b"example-database-password" not in file.read_bytes() for file in room.folder.glob("store.db*"))


def test_a_broken_strategy_stops_only_the_actions_that_follow_it(room):
    room.commit(example(physical_provisioner={"deployment_strategy": "lost"}))
    assert room.run("update_software").lifecycle == "Complete"
    for parameters in {}, {"continue-on-fail": "true"}:
        with pytest.raises(Invalid, match="InvalidConfigurationDocuments"):
            room.create("update_site", **parameters)
