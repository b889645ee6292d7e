import pytest

from shipyard_runtime import actions
from shipyard_runtime.errors import Conflict, Invalid
from tests.design.building import document
from tests.runtime.engine_room import example, failure, states


@pytest.fixture
def room(room):
    room.script(deployed=True)
    room.commit(example())
    return room


@pytest.mark.parametrize("targets", ["cmp11, ctl01", ["cmp11", "ctl01"]])
def test_redeploy_server_runs_every_step_and_each_is_safe_to_run_twice(room, targets):
    action = room.create("redeploy_server", target_nodes=targets)
    for step in action.steps:
        room.step(action, step.name)
        room.step(action, step.name)
    assert room.reread(action).lifecycle == "Complete"
    assert room.counts("destroy") == room.counts("deploy") == {"cmp11": 1, "ctl01": 1}


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("redeploy_server", {}, "must name at least one"),
        ("redeploy_server", {"target_nodes": " , "}, "must name at least one"),
        ("redeploy_server", {"target_nodes": []}, "must name at least one"),
        ("redeploy_server", {"target_nodes": "cmp11,cmp19"}, "no node cmp19. Did you mean"),
        ("redeploy_server", {"target_nodes": "cmp11", "dryrun": "true"}, "Did you mean dry_run"),
        ("redeploy_server", {"target_nodes": "cmp11", "dry_run": "yes"}, "true or false"),
        ("redeploy_server", {"target_nodes": "cmp11", "override": "quorum"}, "no override quorum"),
        ("redeploy_site", {"groups": ""}, "must name at least one"),
        ("redeploy_site", {"target_nodes": "cmp11"}, "no parameter target_nodes"),
        ("deploy_site", {"dry_run": "true"}, "has no dry run"),
    ],
)
def test_a_doubtful_request_is_refused_and_not_stored(room, name, parameters, message):
    with pytest.raises(Invalid, match=message):
        room.create(name, **parameters)
    assert room.runtime.history.actions() == []


def test_a_dry_run_lists_every_blocker_and_touches_nothing(new_room):
    room = new_room(engine_nodes=["mon01"])
    room.script(deployed=True, nodes={"cmp11": {"pods": [{"name": "p", "owner": "none"}]}})
    room.commit(example(extra=[document("promenade/Genesis/v1", "genesis", {"hostname": "ntp01"})]))
    found = failure(room.run("redeploy_server", target_nodes="ntp01,mon01,cmp11,ctl01,ctl02", dry_run="true"))
    assert all(
        cause in found for cause in ("4 blockers", "genesis host", "runs this engine", "no controller", "quorum")
    )
    clean = room.run("redeploy_site", groups="compute-nodes-2", dry_run=True)
    assert (clean.lifecycle, states(clean)["reinstall_groups"], room.requests()) == ("Complete", "skipped", [])


def test_an_override_needs_its_own_rule_and_is_audited(room):
    room.script(deployed=True, nodes={"cmp11": {"pods": [{"name": "p", "owner": "none"}]}})
    parameters = {"target_nodes": "cmp11", "override": "unmanaged_pods"}
    assert "override_unmanaged_pods" in actions.rules_needed("redeploy_server", parameters)
    action = room.run("redeploy_server", **parameters)
    assert action.lifecycle == "Complete"
    assert "override:unmanaged_pods" in [entry.command for entry in room.runtime.history.audit_of(action.id)]


def test_after_a_failed_guard_no_later_step_runs(room):
    room.script(deployed=True, nodes={"cmp11": {"hang": "drain"}})
    action = room.run("redeploy_server", target_nodes="cmp11,cmp12")
    assert [states(action)[name] for name in ("drain", "destroy", "reinstall")] == ["failed", *["upstream_failed"] * 2]
    assert room.counts("uncordon") == {"cmp11": 1, "cmp12": 1}


def test_after_a_failed_wipe_the_others_are_reinstalled_and_a_retry_wipes_only_that_one(room):
    room.script(deployed=True, nodes={"cmp11": {"fail": "destroy"}})
    action = room.run("redeploy_server", target_nodes="cmp11,cmp12")
    assert (action.lifecycle, states(action)["destroy"], room.counts("deploy")) == ("Failed", "failed", {"cmp12": 1})
    room.script(deployed=True)
    assert room.retry(action).lifecycle == "Complete"
    assert (room.counts("destroy"), room.counts("deploy")) == ({"cmp11": 2, "cmp12": 1}, {"cmp11": 1, "cmp12": 1})


def test_redeploy_site_takes_only_the_chosen_groups_in_their_order(room):
    action = room.run("redeploy_site", groups="compute-nodes-1,ntp-node", exclude_nodes="cmp14")
    assert action.lifecycle == "Complete"
    assert list(room.counts("destroy")) == ["ntp01", "cmp11", "cmp12", "cmp13"]


def relabelled(profile, labels):
    return lambda documents: documents[profile]["metadata"].update(owner_data=labels)


def test_relabelling_does_not_take_etcd_below_quorum(room):
    room.script()
    room.commit(example(edit=relabelled("control", {"kubernetes-etcd": "enabled"})))
    room.run("deploy_site")
    room.script(etcd={"kubernetes-etcd": ["ctl01", "ctl02", "ctl03"]})
    room.commit(example())
    assert "quorum needs 2" in failure(room.run("relabel_nodes", target_nodes="ctl01,ctl02"))
    assert room.counts("relabel") == {}
    assert room.run("relabel_nodes", target_nodes="ctl01").lifecycle == "Complete"


def test_rollback_applies_the_last_successful_revision_and_reinstalls_nothing(room):
    def policy(version):
        return {
            "groups": {
                "ntp-node": {"after": [{"sleep": {"update_rollback_duration": 777, "triggers": {"v": version}}}]}
            }
        }

    with pytest.raises(Conflict, match="No site action has succeeded"):
        room.create("rollback_site")
    room.script()
    room.commit(example(policy(1)))
    room.run("deploy_site")
    room.commit(example(policy(2), edit=relabelled("ntp", {"new": "label"})))
    room.run("relabel_nodes", target_nodes="ntp01")
    room.script(site={"fail": "apply"})
    assert room.run("update_site").lifecycle == "Failed"
    room.script()
    action = room.run("rollback_site")
    assert (action.lifecycle, action.revision_id, room.rollout(action)["makespan_s"]) == ("Complete", 2, 777)
    assert "ntp01" in "\n".join(line.text for line in room.runtime.history.log(action.id, "show_difference", 1))
    assert room.requests()[-1]["labels"] == {"example.org/managed": "true", "role": "ntp"}
    assert (set(room.counts("deploy").values()), room.counts("relabel")) == ({1}, {"ntp01": 2})


@pytest.mark.parametrize(("host", "lifecycle"), [("mon01.example.org", "Failed"), ("not-of-this-site", "Complete")])
def test_the_engines_own_host_is_never_wiped(new_room, host, lifecycle):
    room = new_room(host_name=host)
    room.script(deployed=True)
    room.commit(example())
    assert room.run("redeploy_server", target_nodes="mon01").lifecycle == lifecycle


def test_a_misspelt_engine_node_blocks_every_redeploy(new_room):
    room = new_room(engine_nodes=["mno01"])
    room.script(deployed=True)
    room.commit(example())
    assert "engine_nodes names mno01" in failure(room.run("redeploy_server", target_nodes="mon01"))
    assert room.requests() == []
