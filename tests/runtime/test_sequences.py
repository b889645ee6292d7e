"""One action after another that was stopped or failed, with time passing and people at work in between."""

import pytest

from deployment_strategies.errors import Unavailable
from deployment_strategies.protocols.provisioner import Job, Operation
from shipyard_backends.simulator.hardware import SimulatedProvisioner
from shipyard_runtime import actions
from shipyard_runtime.backends import Backends
from shipyard_runtime.errors import Invalid
from shipyard_runtime.runtime import STRICT
from shipyard_runtime.steps import runner
from tests.runtime.engine_room import example, failure, states
from tests.strategies.sites import Killed

RACK = ["cmp11", "cmp12", "cmp13", "cmp14"]
MONTH = 30 * 86400


@pytest.fixture
def room(room):
    room.script(deployed=True)
    room.commit(example())
    return room


def node(room, action, name):
    return room.rollout(action)["nodes"][name]


def stopped(room, name, watched, stage, **parameters):
    action = room.create(name, **parameters)

    def stop_there():
        if node(room, action, watched)["stage"] == stage:
            actions.control(room.runtime, action.id, "stop", "ops")

    room.clock.meanwhile = stop_there
    action = room.finish(action)
    del room.clock.meanwhile
    assert "stopped by ops" in failure(action)
    return action


def site(room):
    return Backends(room.runtime, room.runtime.site(1, STRICT), 1)


def by_hand(room, name, *operations):
    for operation in operations:
        site(room).provisioner.start(Job(f"by-hand-{operation}", Operation(operation), (name,), 3600))
        room.clock.time += 2000


def test_nodes_that_came_back_by_themselves_get_no_pass_on_max_unavailable(room):
    stopped(room, "redeploy_server", "cmp11", "JOINING", target_nodes=RACK)
    room.clock.time += MONTH
    action = room.run("redeploy_site", groups="compute-nodes-1")
    assert len({node(room, action, name)["entered_s"]["DESTROYING"] for name in RACK}) == 4


def test_a_retry_does_not_wipe_what_a_later_action_brought_back(room):
    action = stopped(room, "redeploy_server", "cmp11", "DEPLOYING", target_nodes="cmp11")
    assert room.run("update_site").lifecycle == room.retry(action).lifecycle == "Complete"

    room.script(deployed=True, nodes={"cmp22": {"fail": "destroy"}})
    action = room.run("redeploy_site", groups="compute-nodes-2")
    room.script(deployed=True)
    assert room.run("redeploy_server", target_nodes="cmp22").lifecycle == room.retry(action).lifecycle == "Complete"
    assert room.counts("deploy") == dict.fromkeys(["cmp11", "cmp21", "cmp22", "cmp23", "cmp24"], 1)


def test_a_retry_does_not_take_an_older_wipe_for_its_own(room):
    stopped(room, "redeploy_server", "cmp11", "JOINING", target_nodes="cmp11")
    room.clock.time += MONTH
    room.script(deployed=True, site={"fail": "verify"})
    action = room.run("redeploy_server", target_nodes="cmp11")
    room.script(deployed=True)
    assert (room.retry(action).lifecycle, room.counts("destroy")) == ("Complete", {"cmp11": 2})


def test_a_rolling_reinstall_is_retried_while_an_etcd_member_is_out(room):
    action = stopped(room, "redeploy_site", "ctl01", "PREPARING")
    assert room.retry(action).lifecycle == "Complete"
    assert set(room.counts("destroy").values()) == {1}


def test_an_installation_that_a_stopped_action_left_is_not_a_reinstall(room):
    room.script()
    stopped(room, "deploy_site", "mon01", "DEPLOYING")
    assert "still in the deploy job" in failure(action := room.run("redeploy_server", target_nodes="mon01"))
    room.clock.time += MONTH
    assert (room.retry(action).lifecycle, room.counts("destroy")) == ("Complete", {"mon01": 1})


def test_a_failure_that_nobody_saw_is_reported_unless_it_has_been_mended(room):
    room.script(nodes={name: {"fail": "deploy"} for name in ("ntp01", "mon01")})
    stopped(room, "deploy_site", "ntp01", "DEPLOYING")
    room.clock.time += 5000
    room.script()
    by_hand(room, "ntp01", "deploy")
    action = room.run("deploy_site")
    assert (node(room, action, "ntp01")["stage"], node(room, action, "mon01")["phase"]) == ("DEPLOYED", "deploy")
    assert room.counts("deploy")["mon01"] == 1


def test_an_old_wipe_is_no_licence_to_prepare_a_live_node(room, monkeypatch):
    stopped(room, "redeploy_server", "cmp11", "JOINING", target_nodes="cmp11")
    room.clock.time += MONTH
    before, known = room.requests(), site(room).provisioner.machines()
    monkeypatch.setattr(SimulatedProvisioner, "machines", lambda _: {n: m for n, m in known.items() if n != "cmp11"})
    assert "would power-cycle a live server" in node(room, room.run("update_site"), "cmp11")["reason"]
    assert room.requests() == before


def test_a_node_is_not_called_deployed_until_its_teardown_is_undone(room):
    stopped(room, "redeploy_server", "cmp11", "DRAINING", target_nodes="cmp11")
    assert "left cmp11 out of service" in node(room, room.run("update_site"), "cmp11")["reason"]
    site(room).cluster.set_cordon("cmp11", False)
    assert node(room, room.run("update_site"), "cmp11")["stage"] == "DEPLOYED"


def test_a_failed_wipe_can_be_mended_by_hand(room):
    room.script(deployed=True, nodes={"ctl01": {"fail": "destroy"}})
    room.run("redeploy_server", target_nodes="ctl01")
    room.script(deployed=True)
    assert "last wipe of ctl01" in failure(room.run("update_site"))
    by_hand(room, "ctl01", "destroy", "prepare", "deploy")
    assert room.run("update_site").lifecycle == "Complete"


def test_a_member_leaves_etcd_for_good_only_by_override(room):
    room.script(deployed=True, nodes={"ctl03": {"hang": "rejoin"}})
    assert "override etcd_rejoin" in failure(room.run("redeploy_server", target_nodes="ctl03"))
    with pytest.raises(Invalid, match="would shrink etcd"):
        room.create("redeploy_site", override="etcd_rejoin")
    assert room.run("redeploy_server", target_nodes="ctl03", override="etcd_rejoin").lifecycle == "Complete"
    assert room.run("update_site").lifecycle == "Complete"


def test_a_node_that_never_joins_keeps_no_other_target_from_its_installation(room):
    room.script(deployed=True, nodes={"cmp11": {"fail": "join"}, "cmp12": {"fail": "prepare"}})
    action = room.run("redeploy_server", target_nodes="cmp11,cmp12")
    room.script(deployed=True)
    retried = room.retry(action)
    assert (states(retried)["reinstall"], node(room, retried, "cmp12")["stage"]) == ("failed", "DEPLOYED")


def test_a_failed_wipe_calls_off_no_target_that_is_past_its_guards(room):
    room.script(deployed=True, nodes={"cmp11": {"fail": "destroy"}})
    room.commit(example({"max_parallel_nodes": 1}))
    assert node(room, room.run("redeploy_server", target_nodes="cmp11,ctl01"), "ctl01")["stage"] == "DEPLOYED"


@pytest.mark.parametrize("step", ["wait_for_volumes", "clear_labels", "leave_etcd", "destroy"])
def test_no_target_is_wiped_once_one_has_been_uncordoned(room, step):
    action = room.finish(room.create("redeploy_server", target_nodes="cmp11,cmp12"), until=step)
    site(room).cluster.set_cordon("cmp12", False)
    assert "uncordoned" in failure(room.finish(action))
    assert room.counts("destroy") == {}
    assert site(room).cluster.node("cmp11").in_service


def test_a_pause_holds_through_a_crash(room, monkeypatch):
    def die(seconds):
        raise Killed

    action = room.finish(room.create("update_site"), until="apply_software")
    actions.control(room.runtime, action.id, "pause", "ops")
    monkeypatch.setattr(runner.time, "sleep", die)
    for _ in range(2):
        with pytest.raises(Killed):
            room.step(action, "apply_software")
    assert "apply" not in {request["op"] for request in room.requests("site.jsonl")}


def test_a_retry_is_not_complete_while_its_node_has_not_joined(room):
    room.script(deployed=True, nodes={"cmp11": {"fail": "join"}, "cmp12": {"hang": "drain"}})
    action = room.run("redeploy_server", target_nodes="cmp11")
    room.run("redeploy_server", target_nodes="cmp11,cmp12")
    assert "did not join" in failure(room.retry(action))


def test_a_retry_does_not_carry_out_a_later_wipe_that_was_stopped(room):
    action = stopped(room, "redeploy_site", "cmp12", "PREPARING", groups="compute-nodes-1")
    stopped(room, "redeploy_server", "cmp11", "DRAINING", target_nodes="cmp11")
    assert "taken out of service since" in node(room, room.retry(action), "cmp11")["reason"]
    assert room.counts("destroy")["cmp11"] == 1


def test_a_site_with_no_kubernetes_retries_a_reinstall_that_ended_unseen(room):
    room.commit(example({"kubernetes": False}))
    action = stopped(room, "redeploy_server", "cmp11", "DEPLOYING", target_nodes="cmp11")
    room.clock.time += 5000
    assert (room.retry(action).lifecycle, room.counts("destroy")) == ("Complete", {"cmp11": 1})


def test_a_wipe_that_never_reached_the_provisioner_has_not_failed(room, monkeypatch):
    start = SimulatedProvisioner.start

    def outage(provisioner, job):
        if job.operation is Operation.DESTROY:
            raise Unavailable("no answer")
        start(provisioner, job)

    monkeypatch.setattr(SimulatedProvisioner, "start", outage)
    stopped(room, "redeploy_server", "cmp11", "DESTROYING", target_nodes="cmp11")
    assert "left cmp11 out of service" in node(room, room.run("update_site"), "cmp11")["reason"]
    assert [request["op"] for request in room.requests()] == ["cordon", "evict", "label"]
