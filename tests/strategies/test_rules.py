"""The rollout rules, one at a time. Unless a test says otherwise, a node takes 600 + 1200 + 180 seconds."""

import pytest

from deployment_strategies.errors import Refused, Superseded, Unavailable
from deployment_strategies.groups import Criteria, Group, NodeIndex, Selector
from deployment_strategies.nodes import Node
from deployment_strategies.policy import GroupPolicy, Policy
from deployment_strategies.protocols.provisioner import Job, Operation
from deployment_strategies.survey import Retry
from tests.strategies.sites import Trial, group, scope_of

NODES = [
    Node("a", "r1", ("web",), {"role": "x"}),
    Node("b", "r1", ("db",), {"role": "y"}),
    Node("c", "r2", ("web",), {"role": "z"}),
]
DRYDOCK = {"max_tasks": 1, "max_nodes": 64}


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        ([], "abc"),
        ([Selector(node_names=("a",)), Selector()], "abc"),
        ([Selector(node_tags=("web",), rack_names=("r1",))], "a"),
        ([Selector(node_labels=(("role", "x"), ("role", "y")))], "ab"),
        ([Selector(node_names=("b",)), Selector(rack_names=("r2",))], "bc"),
        ([Selector(node_names=("nobody",))], ""),
    ],
)
def test_selectors(selectors, expected):
    assert NodeIndex(NODES).members(Group("g", selectors=tuple(selectors))) == tuple(expected)


def test_29_of_50_is_58_percent():
    assert Criteria(percent_successful_nodes=58).unmet(50, 29) == []
    assert Criteria(percent_successful_nodes=58).unmet(50, 28) == ["percent_successful_nodes is 58"]


def test_an_empty_group_meets_any_percentage_and_fails_a_minimum():
    empty = (Selector(node_tags=("none",)),)
    groups = (
        Group("percent", selectors=empty, criteria=Criteria(100)),
        Group("three", selectors=empty, criteria=Criteria(None, 3)),
    )
    trial = Trial(scope_of(*groups, nodes={"a": NODES[0]})).run()
    assert trial.stages("groups") == {"percent": "DEPLOYED", "three": "FAILED"}
    assert trial.requests() == []


def test_a_job_with_no_nodes_cannot_be_made():
    with pytest.raises(ValueError, match="never means all"):
        Job("key", Operation.DESTROY, (), 60)


def test_ready_groups_run_together_and_dependents_wait():
    groups = Trial(scope_of(group("x", "a"), group("y", "b"), group("z", "c", after=["x", "y"]))).run().report["groups"]
    assert [(each["start_s"], each["end_s"]) for each in groups.values()] == [(0, 1980), (0, 1980), (1980, 3960)]


def test_a_blocked_group_touches_nothing_but_its_shared_node_is_deployed_by_another():
    scope = scope_of(
        group("first", "a", maximum_failed_nodes=0), group("blocked", "b c", after=["first"]), group("free", "c")
    )
    trial = Trial(scope, nodes={"a": {"fail": "deploy"}}).run()
    assert trial.stages() == {"a": "FAILED", "b": "NOT_STARTED", "c": "DEPLOYED"}
    assert trial.report["groups"]["blocked"]["reason"] == "it depends on first, which failed"
    assert trial.failure is None


def test_nodes_deploy_once_the_criteria_are_certain_and_not_before():
    nodes = {"b": {"prepare": 900}, "c": {"prepare": 1500}}
    trial = Trial(scope_of(group("g", "a b c", minimum_successful_nodes=2)), nodes=nodes).run()
    assert [trial.started("deploy", name) for name in "abc"] == [900, 900, 1500]


def test_no_node_deploys_when_the_criteria_cannot_hold():
    trial = Trial(
        scope_of(group("g", "a b", critical=True, maximum_failed_nodes=0)), nodes={"a": {"fail": "prepare"}}
    ).run()
    assert trial.stages() == {"a": "FAILED", "b": "PREPARED"}
    assert trial.failure == "critical group g failed: 1 of 2 nodes failed, and maximum_failed_nodes is 0"
    assert trial.report["nodes"]["a"]["phase"] == "prepare"


def test_one_task_batches_the_nodes_of_all_ready_groups():
    trial = Trial(scope_of(group("x", "a b"), group("y", "c")), provisioner=DRYDOCK).run()
    assert [len(requests) for requests in trial.site.requests.of_job.values()] == [3, 3]


def test_time_in_the_provisioners_queue_counts_against_no_timeout():
    scope = scope_of(group("x", "a"), group("y", "b"), prepare_node_timeout=700)
    trial = Trial(scope, provisioner=DRYDOCK, nodes={"b": {"prepare": 5000}})
    trial.world.provisioner.start(Job("somebody else's", Operation.PREPARE, ("b",), 9000))
    trial.scope = scope_of(group("x", "a"), nodes=scope.nodes, prepare_node_timeout=700)
    assert trial.run().report["nodes"]["a"]["stage"] == "DEPLOYED"
    assert trial.started("prepare", "a") == 5000


def test_looks_are_one_call_for_each_interval():
    calls = []
    names = " ".join(f"n{number}" for number in range(200))
    scenario = {f"n{number}": {"prepare": 300 + 3 * number} for number in range(200)}
    trial = Trial(scope_of(group("g", names)), nodes=scenario).run(lambda name, when: calls.append((name, when)))
    for call in "look", "nodes":
        assert 0 < calls.count((call, "before")) <= trial.report["makespan_s"] / 30 + 1


def test_max_parallel_groups_of_one_is_serial_in_the_strategys_order():
    trial = Trial(scope_of(group("y", "b"), group("x", "a"), policy=Policy(max_parallel_groups=1))).run()
    assert (trial.started("prepare", "b"), trial.started("prepare", "a")) == (0, 1980)


def test_canaries_join_before_the_rest_deploy():
    trial = Trial(scope_of(group("g", "a b c"), policy=Policy(groups={"g": GroupPolicy(canary=1)}))).run()
    assert [trial.started("deploy", name) for name in "abc"] == [600, 1980, 1980]


def test_a_failed_canary_fails_a_group_that_could_absorb_it():
    scope = scope_of(group("g", "a b c"), policy=Policy(groups={"g": GroupPolicy(canary=1)}))
    trial = Trial(scope, nodes={"a": {"fail": "join"}}).run()
    assert trial.stages() == {"a": "FAILED", "b": "PREPARED", "c": "PREPARED"}
    assert trial.report["groups"]["g"]["reason"] == "canary a failed"


def test_prepare_ahead_prepares_early_but_deploys_in_order():
    trial = Trial(scope_of(group("x", "a"), group("y", "b", after=["x"]), policy=Policy(prepare_ahead=True))).run()
    assert (trial.started("prepare", "b"), trial.started("deploy", "b")) == (0, 1980)


def test_a_site_with_no_kubernetes_is_done_once_installed():
    assert Trial(scope_of(group("g", "a"), policy=Policy(kubernetes=False))).run().report["makespan_s"] == 1800


def test_a_pause_starts_nothing_and_follows_what_is_under_way():
    trial = Trial(scope_of(group("g", "a")))
    trial.journal.pause_between = (100, 5000)
    assert trial.run().report["nodes"]["a"]["entered_s"]["PREPARED"] == 600
    assert trial.started("deploy", "a") == 5000


def test_the_next_action_adopts_what_a_stop_left_running():
    trial = Trial(scope_of(group("x", "a"), group("y", "b")), nodes={"b": {"prepare": 1500}})
    trial.journal.stop_at = 1000
    with pytest.raises(Superseded):
        trial.run()
    trial.next_action().run()
    assert trial.stages() == {"a": "DEPLOYED", "b": "DEPLOYED"}
    assert trial.counts("prepare") == trial.counts("deploy") == {"a": 1, "b": 1}
    assert not trial.journal.records["job"]


def test_a_second_deployment_does_only_what_failed():
    trial = Trial(scope_of(group("g", "a b")), nodes={"b": {"fail": "deploy"}}).run()
    trial.next_action(nodes={}).run(retry=Retry("action1", {"g"}))
    assert trial.stages() == {"a": "DEPLOYED", "b": "DEPLOYED"}
    assert (trial.counts("prepare"), trial.counts("deploy")) == ({"a": 1, "b": 1}, {"a": 1, "b": 2})


def test_a_live_node_that_the_provisioner_has_forgotten_is_not_power_cycled():
    trial = Trial(scope_of(group("g", "a")), deployed=True)
    trial.world.provisioner.machines = dict
    assert "would power-cycle a live server" in trial.run().report["nodes"]["a"]["reason"]
    assert trial.requests() == []


def outage(trial, call, begins, ends, error=Unavailable, when="before"):
    def hook(name, moment):
        if (name, moment) == (call, when) and begins <= trial.clock.now() < ends:
            raise error("the peer's own words")

    return hook


@pytest.mark.parametrize(("call", "begins"), [("machines", 0), ("start", 0), ("look", 500), ("nodes", 1900)])
@pytest.mark.parametrize("when", ["before", "after"])
def test_an_outage_or_a_lost_reply_fails_nothing_and_repeats_nothing(call, begins, when):
    trial = Trial(scope_of(group("g", "a")))
    assert trial.run(outage(trial, call, begins, begins + 400, when=when)).stages() == {"a": "DEPLOYED"}
    assert trial.counts("prepare") == trial.counts("deploy") == {"a": 1}


def test_one_lost_poll_at_the_deadline_fails_nothing():
    trial = Trial(scope_of(group("g", "a")), defaults={"prepare": 1790})
    assert trial.run(outage(trial, "look", 1800, 1801)).stages() == {"a": "DEPLOYED"}


@pytest.mark.parametrize(
    ("call", "begins", "parameter"),
    [("start", 0, "prepare_node_timeout"), ("look", 700, "deploy_timeout"), ("nodes", 1, "node_status_timeout")],
)
def test_an_outage_that_never_ends_fails_at_the_deadline(call, begins, parameter):
    trial = Trial(scope_of(group("g", "a")))
    reason = trial.run(outage(trial, call, begins, 1e9)).report["nodes"]["a"]["reason"]
    assert parameter in reason
    assert "the peer's own words" in reason


def test_a_refusal_fails_at_once():
    trial = Trial(scope_of(group("g", "a")))
    assert (
        trial.run(outage(trial, "start", 0, 1e9, Refused)).report["nodes"]["a"]["reason"] == "a: the peer's own words"
    )
    assert trial.clock.now() == 0
