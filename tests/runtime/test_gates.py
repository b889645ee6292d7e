import http.server
import json
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deployment_strategies.protocols.inbox import Answer
from shipyard_runtime import gates, webhooks
from shipyard_runtime.errors import Conflict, Denied, Invalid, NotFound, Rejection, TooLarge
from shipyard_runtime.steps.inbox import ActionInbox
from shipyard_store.inbox import StoredInbox
from tests.runtime.engine_room import example, failure

WAITING = {"groups": {"ntp-node": {"after": [{"wait_condition": {"name": "up", "count": 2, "timeout": 100}}]}}}
APPROVING = {"groups": {"control-nodes": {"before": [{"approval": {"name": "go"}}]}}}


@pytest.fixture(autouse=True)
def silent_nodes(monkeypatch):
    monkeypatch.setattr(ActionInbox, "_let_nodes_signal", lambda *_: None)


def send(room, action, gate="up", signed_for=None, **signal):
    signature = gates.signal_url(room.runtime, *(signed_for or (action.id, gate))).rpartition("/")[2]
    return gates.receive_signal(
        room.runtime, action.id, gate, signature, json.dumps({"status": "SUCCESS"} | signal).encode()
    )


def test_early_signals_are_kept_and_a_repeated_id_counts_once(room):
    room.commit(example(WAITING))
    action = room.create("deploy_site")
    assert [send(room, action, id="a", data="join-token"), send(room, action, id="a")] == [True, False]
    assert "1 of 2 signals" in failure(room.finish(action))
    with pytest.raises(Conflict, match="late"):
        send(room, action, id="b")
    again = room.create("deploy_site")
    send(room, again, id="b", data={"nested": 1})
    assert room.finish(again).lifecycle == "Complete"
    assert StoredInbox(room.runtime.database, again.id).data("up") == {"a": "join-token", "b": '{"nested": 1}'}
    assert all(b"join-token" not in file.read_bytes() for file in room.folder.glob("store.db*"))


def test_a_reinstall_waits_for_new_signals(room):
    room.commit(example(WAITING))
    action = room.create("deploy_site")
    send(room, action, id="ntp01"), send(room, action, id="script")
    room.finish(action)
    assert room.run("update_site").lifecycle == "Complete"
    assert "0 of 2 signals" in failure(room.run("redeploy_site", groups="ntp-node"))
    assert "0 of 2 signals" in failure(room.run("update_site"))


def test_a_wipe_voids_that_nodes_signal_and_its_data_and_no_other(room):
    room.commit(example(WAITING))
    action = room.create("deploy_site")
    send(room, action, id="ntp01", data="old token"), send(room, action, id="script", data="kept")
    room.finish(action)
    room.run("redeploy_server", target_nodes="ntp01")
    assert StoredInbox(room.runtime.database, action.id).data("up") == {"script": "kept"}


def test_one_failure_fails_the_gate_with_its_reason_even_after_that_ids_success(room):
    room.commit(example(WAITING))
    action = room.create("deploy_site")
    (
        send(room, action, id="a"),
        send(room, action, id="b"),
        send(room, action, id="b", status="FAILURE", reason="no\ndisk"),
    )
    assert "b reported FAILURE: no disk" in failure(room.finish(action))


def test_a_url_is_good_for_one_gate_of_one_action(room):
    room.commit(example(WAITING))
    earlier, action = room.run("update_software"), room.create("deploy_site")
    for signed_for in (earlier.id, "up"), (action.id, "other"):
        with pytest.raises(Denied):
            send(room, action, signed_for=signed_for)


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        (b"", Invalid),
        (b'{"status": "OK"}', Invalid),
        (b'{"status": "SUCCESS", "Data": 1}', Invalid),
        (b'{"status": "SUCCESS", "id": "a\\u0000"}', Invalid),
        (b'{"status": "SUCCESS", "data": "\\ud800"}', Invalid),
        (b"[" * 60_000, Invalid),
        (b'{"status": "SUCCESS", "data": "%s"}' % (b"x" * 17_000), TooLarge),
        (b" " * 70_000, TooLarge),
    ],
    ids=range(8),
)
def test_a_bad_signal_is_refused(body, refusal):
    with pytest.raises(refusal):
        gates.read_signal(body)


VALUES = st.recursive(
    st.none() | st.floats() | st.text(st.characters(codec=None)),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=4,
)


@given(
    st.binary()
    | st.fixed_dictionaries(
        {"status": st.just("FAILURE") | VALUES}, optional=dict.fromkeys(["id", "data", "reason"], VALUES)
    ).map(lambda signal: json.dumps(signal).encode())
)
def test_any_body_is_read_as_printable_text_or_refused(body):
    try:
        answer, data = gates.read_signal(body)
    except Rejection:
        return
    assert (answer.sender + answer.reason).isprintable()
    assert len(data.encode()) <= gates.MAX_DATA_BYTES


@pytest.fixture
def receiver():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.append((json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.headers))
            self.send_response(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_an_approval_is_announced_audited_and_given_only_at_its_gate(new_room, receiver):
    room = new_room(webhooks=[{"url": f"http://127.0.0.1:{receiver.server_port}/hook", "secret": "s"}])
    room.commit(example(APPROVING))
    action = room.create("deploy_site")
    with pytest.raises(Conflict, match="not reached"):
        gates.decide(room.runtime, action, "go", Answer("ops", True))
    with pytest.raises(NotFound, match="It has: go"):
        gates.decide(room.runtime, action, "went", Answer("ops", True))

    def approve_when_told():
        webhooks.deliver(room.runtime)
        if receiver.calls:
            room.clock.meanwhile = lambda: None
            assert "ctl01" not in room.counts("prepare")
            gates.decide(room.runtime, action, "go", Answer("boss", True, "window is open"))

    room.clock.meanwhile = approve_when_told
    assert room.finish(action).lifecycle == "Complete"
    webhooks.deliver(room.runtime), webhooks.deliver(room.runtime)
    assert [(body["event"], body["gate"]) for body, _ in receiver.calls] == [
        ("approval_needed", "go"),
        ("action_ended", None),
    ]
    assert receiver.calls[0][1]["X-Shipyard-Signature"].startswith("sha256=")
    entry = room.runtime.history.audit_of(action.id)[-1]
    assert (entry.command, entry.user_name, entry.detail) == ("approve:go", "boss", "window is open")


def test_a_failed_gate_after_software_fails_the_action(room):
    room.commit(example({"after_software": [{"wait_condition": {"name": "smoke", "timeout": 10}}]}))
    action = room.run("update_software")
    assert (action.lifecycle, room.rollout(action)["gates"][0]["state"]) == ("Failed", "FAILED")
