import re
import uuid

import pytest

from deployment_strategies.progress import GateProgress, NodeProgress, RolloutProgress, StackOutputs, Stage
from shipyard_store import actions as store
from shipyard_store.records import Note, Validation
from tests.api.sites import GATES, broken_site, site

NO_ID = "0" * 26


@pytest.fixture
def action(api):
    api.admin.commit(site(policy=GATES))
    return api.admin.start()


def create(api, name="deploy_site", parameters=None, **options):
    return api.admin.post("/actions", json={"name": name, "parameters": parameters or {}}, **options)


def test_a_new_action_is_processing_at_once_and_reads_never_call_airflow(api, airflow):
    api.admin.commit(site())
    marker = str(uuid.uuid4())
    body = {"name": "deploy_site", "parameters": {"a": "b"}, "ticket": 7, "user": "mallory"}
    reply = api.admin.post("/actions", json=body, headers={"X-Context-Marker": marker})
    created = reply.json()
    assert (reply.status_code, reply.headers["Location"]) == (201, f"/api/v1.0/actions/{created['id']}")
    expected = {"user": "alice", "ticket": 7, "context_marker": marker, "dag_status": "SCHEDULED", "simulated": True}
    assert created.items() >= (expected | {"committed_rev_id": 1, "allow_intermediate_commits": None}).items()
    assert not created.keys() & {"action_lifecycle", "datetime", "steps", "notes"}
    assert airflow.runs == {created["id"]: "queued"}

    airflow.calls.clear()
    (listed,) = api.viewer.get("/actions").json()
    assert (listed["action_lifecycle"], listed["dag_status"], listed["parameters"]) == (
        "Processing",
        "running",
        {"a": "b"},
    )
    assert listed["notes"][0]["note_val"] == "Configdoc revision 1"
    assert listed["steps"][0]["url"] == f"/actions/{created['id']}/steps/preflight"
    detail = api.viewer.get(reply.headers["Location"]).json()
    assert detail.items() >= listed.items()
    assert [(each["command"], each["user"]) for each in detail["command_audit"]] == [("invoke", "alice")]
    for path in "/steps/preflight", "/steps/preflight/logs", "/rollout":
        assert api.viewer.get(reply.headers["Location"] + path).ok
    assert airflow.calls == []


def test_a_refused_action_is_not_stored(api, airflow):
    def refusal(*arguments, **options):
        reply = create(api, *arguments, **options)
        return reply.status_code, reply.json()["message"]

    assert refusal() == (400, "No committed configdocs")
    api.admin.upload("site", broken_site())
    api.admin.post("/commitconfigdocs?force=true")
    assert refusal() == (400, "Document validation failed")
    api.admin.commit(site())
    assert refusal("deploy_sight") == (400, "Unable to start action")
    assert refusal("redeploy_server") == (400, "Invalid target_nodes parameter")
    assert refusal("relabel_nodes", {"target_nodes": ["n9"]}) == (400, "Invalid target_nodes parameter")
    assert refusal(params={"allow-intermediate-commits": "False"}) == (409, "Intermediate commit detected")
    airflow.down = True
    assert refusal(params={"allow-intermediate-commits": "True"})[0] == 503
    assert api.viewer.get("/actions").json() == []
    airflow.down = False
    assert create(api, params={"allow-intermediate-commits": "True"}).json()["allow_intermediate_commits"] is True


def test_a_conflicting_action_is_refused_by_name_and_a_key_repeats_one(api):
    api.admin.commit(site())
    key = {"Idempotency-Key": "once"}
    first = create(api, headers=key).json()
    assert create(api, headers=key).json() == first
    assert create(api, "test_site", headers=key).status_code == 409
    assert create(api, headers={"Idempotency-Key": "k" * 256}).status_code == 400
    conflict = create(api, "update_site")
    assert conflict.status_code == 409 and first["id"] in conflict.json()["reason"]
    assert create(api, "test_site").status_code == 201


def test_pause_stop_and_retry(api, action):
    def control(verb):
        reply = api.admin.post(f"/actions/{action}/control/{verb}")
        return reply.status_code, api.viewer.get(f"/actions/{action}").json()["action_lifecycle"]

    assert api.admin.post(f"/actions/{action}/retry").status_code == 409
    assert [control(verb) for verb in ("unpause", "pause", "unpause", "explode", "stop", "stop")] == [
        (409, "Processing"),
        (202, "Paused"),
        (202, "Processing"),
        (404, "Processing"),
        (202, "Failed"),
        (409, "Failed"),
    ]
    stopped = api.viewer.get(f"/actions/{action}").json()
    assert (stopped["failure"], stopped["steps"][0]["state"]) == ("stopped by alice", "failed")
    assert [each["command"] for each in stopped["command_audit"]] == ["invoke", "pause", "unpause", "stop"]
    assert "stopped by alice" in api.viewer.get(f"/actions/{action}/steps/preflight/logs").text
    assert api.admin.post(f"/actions/{action}/retry").json()["retry_of"] == action


def test_logs_by_try_and_from_a_position(api, action):
    path = f"/actions/{action}/steps/deploy_nodes/logs"
    assert api.viewer.get(path).text == ""
    api.journal(action, "deploy_nodes").tell("first try")
    journal = api.journal(action, "deploy_nodes", try_number=2)
    journal.tell("naïve")
    latest = api.viewer.get(path)
    assert re.fullmatch(r"\S+T\S+Z naïve\n", latest.text)
    assert (latest.headers["X-Shipyard-Try"], latest.headers["X-Shipyard-Step-State"]) == ("2", "running")
    assert latest.headers["Content-Type"] == "application/json"
    assert api.viewer.get(path, headers={"Accept": "text/plain"}).headers["Content-Type"].startswith("text/plain")
    journal.tell("later")
    rest = api.viewer.get(path, params={"after": latest.headers["X-Shipyard-Log-Position"]})
    assert rest.text.split()[1:] == ["later"]
    assert api.viewer.get(f"{path}?try=1").text.endswith(" first try\n")
    for query, status in ("try=3", 404), ("try=0", 400), ("try=x", 400), (f"after={2**63}", 400):
        assert api.viewer.get(f"{path}?{query}").status_code == status
    assert api.viewer.get("/actions/short/steps/preflight/logs").status_code == 400
    step = api.viewer.get(path.removesuffix("/logs")).json()
    assert (step["task_id"], step["try_number"], step["operator"]) == ("deploy_nodes", 2, "StrategyOperator")


def test_notes_by_verbosity_and_validations(api, action):
    plain = Note(action, "preflight", "Kind", "subject", "plain")
    deep = Note(action, "preflight", "Kind", "subject", "deep", 5, "the details")
    validation = Validation(action, "design", "all is well")
    with store.changing(api.runtime.database, action) as held:
        store.attach(held.connection, plain, deep, validation)

    def texts(holder):
        return [each["note_val"] for each in holder["notes"]]

    assert texts(api.viewer.get("/actions?verbosity=5").json()[0]["steps"][0]) == []
    assert texts(api.viewer.get(f"/actions/{action}?verbosity=5").json()["steps"][0]) == ["plain"]
    assert texts(api.viewer.get(f"/actions/{action}?verbosity=0").json()) == []
    assert texts(api.viewer.get(f"/actions/{action}/steps/preflight").json()) == ["plain"]
    notes = api.viewer.get(f"/actions/{action}/steps/preflight?verbosity=5").json()["notes"]
    assert [each["resolved_url_value"] for each in notes] == [None, f"Details at notedetails/{deep.id}"]
    assert notes[0]["assoc_id"] == f"step/{action}/preflight"
    assert api.viewer.get(f"/notedetails/{deep.id}").text == "the details"
    assert [api.viewer.get(f"/notedetails/{each}").status_code for each in (plain.id, NO_ID, "x")] == [404, 404, 400]
    found = api.viewer.get(f"/actions/{action}/validations/{validation.id}").json()
    assert found["details"] == "all is well"
    assert api.viewer.get(f"/actions/{action}").json()["validations"] == [found]
    for path in f"/actions/{NO_ID}", f"/actions/{action}/steps/none", f"/actions/{action}/validations/{NO_ID}":
        assert api.viewer.get(path).status_code == 404


def test_lists_are_paged_newest_first(api):
    ids = [api.admin.start("test_site") for _ in range(5)][::-1]
    for path, field in ("/actions", "id"), ("/workflows", "dag_run_id"), ("/audit", "action_id"):
        pages, link = [], {"url": f"{path}?limit=2&verbosity=0"}
        while link:
            reply = api.admin.get(link["url"])
            pages.append([each[field] for each in reply.json()])
            link = reply.links.get("next")
        assert pages == [ids[:2], ids[2:4], ids[4:]]
        assert len(api.admin.get(path).json()) == 5
        assert api.admin.get(f"{path}?limit=0").status_code == api.admin.get(f"{path}?marker=%00").status_code == 400


def test_a_listed_workflow_can_be_described(api, action):
    api.finish(action)
    (listed,) = api.viewer.get("/workflows").json()
    assert re.fullmatch(r"deploy_site__\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}", listed["workflow_id"])
    detail = api.viewer.get(f"/workflows/{listed['workflow_id']}").json()
    assert (detail["state"], detail["conf"]["action"]["id"], detail["sub_dags"]) == ("success", action, [])
    assert detail["steps"][0]["task_id"] == "preflight"
    for since, count in ("2999-01-01T00:00:00+01:00", 0), ("2001-01-01", 1), ("soon", 1), ("0001-01-01T00:00+01", 1):
        assert len(api.viewer.get(f"/workflows?since={since}").json()) == count
    assert api.viewer.get("/workflows/deploy_site").status_code == 400
    assert api.viewer.get("/workflows/deploy_site__2001-01-01T00:00:00.000000").status_code == 404


def test_the_rollout_is_sent_again_only_when_it_has_changed(api, action):
    path = f"/actions/{action}/rollout"
    first = api.viewer.get(path)
    assert (first.json()["result"], first.json()["nodes"]["n1"]["stage"]) == ("running", "NOT_STARTED")
    known = {"If-None-Match": first.headers["ETag"]}
    assert api.viewer.get(path, headers=known).status_code == 304
    entered = {Stage.PREPARING: 10, Stage.PREPARED: 70}
    records = [RolloutProgress("rollout", 0), NodeProgress("n1", Stage.PREPARED, entered)]
    api.journal(action, "deploy_nodes").save(records, (), ())
    assert api.viewer.get(path, headers=known).json()["nodes"]["n1"]["stage"] == "PREPARED"
    assert api.viewer.get("/durations").json() == {"defaults": {"prepare": 60}, "nodes": {"n1": {"prepare": 60}}}
    metrics = api.viewer.get("/metrics").text.splitlines()
    assert 'shipyard_rollout_nodes{stage="PREPARED"} 1.0' in metrics
    assert 'shipyard_actions{lifecycle="Processing"} 1.0' in metrics
    api.finish(action, "it broke")
    assert api.viewer.get(path).json()["result"] == "failed"
    metrics = api.viewer.get("/metrics").text.splitlines()
    assert {'shipyard_rollout_nodes{stage="PREPARED"} 0.0', 'shipyard_actions{lifecycle="Failed"} 1.0'} <= {*metrics}


def test_a_signal_needs_only_its_url(api, action):
    url = api.admin.get(f"/actions/{action}/signal-urls").json()["ready"]["url"]
    path, node = url.removeprefix("http://127.0.0.1:9000"), api.caller()
    signal = {"status": "SUCCESS", "id": "n1", "data": "key\0", "reason": "fine\0"}
    assert [node.post(path, json=signal).json() for _ in range(2)] == [{"counted": True}, {"counted": False}]
    assert node.post(path + "0", json=signal).status_code == 403
    assert node.post(path.replace("/ready/", "/go/"), json=signal).status_code == 403
    assert node.post(path, json={"status": "MAYBE"}).status_code == 400
    assert node.post(path, json=signal | {"data": "x" * 70_000}).status_code == 413
    api.finish(action)
    assert node.post(path, json=signal | {"id": "n2"}).status_code == 409


def test_an_approval_is_taken_once_and_audited(api, action):
    def decide(gate="go", **body):
        return api.admin.post(f"/actions/{action}/approvals/{gate}", json=body)

    assert decide(approved=True).status_code == 409
    (key,) = (gate["key"] for gate in api.runtime.gate_outline(action) if gate["name"] == "go")
    api.journal(action, "deploy_nodes").save([GateProgress(key, 0)], (), ())
    assert decide("other", approved=True).status_code == 404
    assert decide(approved="false").status_code == 400
    assert decide(approved=False, reason="not\ntoday").json() == {"name": "go", "approved": False}
    assert decide(approved=True).status_code == 409
    entry = api.admin.get("/audit").json()[0]
    assert (entry["command"], entry["user"], entry["detail"]) == ("reject:go", "alice", "not today")


def test_stack_outputs_are_audited(api, action):
    api.journal(action, "after_software").save([StackOutputs("smoke", {"password": "p"})], (), ())
    assert api.admin.get(f"/actions/{action}/outputs").json() == {"smoke": {"password": "p"}}
    assert api.admin.get("/audit").json()[0]["command"] == "get_action_outputs"


def test_site_statuses(api_with):
    api = api_with()
    api.admin.commit(site())
    both = api.viewer.get("/site_statuses").json()
    assert [[each["hostname"] for each in rows] for rows in both.values()] == [["n1", "n2"]] * 2
    power = api.viewer.get("/site_statuses?filters=machines-power-state").json()
    assert power == {"machines_powerstate": both["machines_powerstate"]}
    assert api.viewer.get("/site_statuses?filters=nodes-power-state").status_code == 400
    unconfigured = api_with(simulator=None).viewer.get("/site_statuses")
    assert unconfigured.status_code == 500 and "provisioner" in unconfigured.json()["reason"]
