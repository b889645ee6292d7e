"""max_unavailable against the cluster as it is, and not as it was when the action began."""

import contextlib
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from deployment_strategies.errors import Superseded, Unavailable
from deployment_strategies.policy import Approval, GroupPolicy, Policy, Share
from deployment_strategies.survey import Retry
from deployment_strategies.teardown import checks
from tests.strategies.sites import Trial, group, scope_of
from tests.strategies.test_properties import sites

WORKERS = "w1 w2 w3 w4"


def rolling(*others, limit=1, chosen=None, excluded=(), **scenario):
    policy = Policy(groups={"workers": GroupPolicy(max_unavailable=Share(limit))})
    scope = scope_of(group("workers", WORKERS), *others, policy=policy)
    return Trial(scope.reinstalling_groups(chosen, excluded), deployed=True, **scenario)


def out_of_service(trial, names, start, end):
    real = trial.world.cluster.in_service
    trial.world.cluster.in_service = lambda: real() - set(names.split() if start <= trial.clock.now() < end else ())
    return trial


def wipes(trial):
    return sorted((request["start"], request["node"]) for request in trial.requests("destroy"))


def test_a_rack_that_is_out_of_reach_is_not_wiped_at_once():
    trial = out_of_service(rolling(), WORKERS, 0, 100).run()
    assert len({start for start, _ in wipes(trial)}) == 4


def test_a_node_that_goes_down_meanwhile_is_next():
    trial = out_of_service(rolling(), "w4", 100, 2500).run()
    assert [name for _, name in wipes(trial)] == ["w1", "w4", "w2", "w3"]


def test_a_finished_node_that_goes_down_again_is_waited_for():
    trial = out_of_service(rolling(), "w1", 2200, 3000).run()
    assert 3000 <= trial.started("cordon", "w2") <= 3030
    assert any("w1 to be in service (max_unavailable of workers)" in line for line in trial.journal.story)
    assert set(trial.stages().values()) == {"DEPLOYED"}


def test_an_excluded_node_that_is_down_counts():
    trial = rolling(excluded=["w4"], nodes={"w4": {"dead": True}})
    (blocker,) = checks.blockers(trial.scope, trial.world, trial.scope.targets, {}, {})
    assert blocker.startswith("w4: out of service")
    trial.run()
    assert "node_status_timeout (1800 s), waiting for w4" in trial.report["groups"]["workers"]["reason"]
    assert (trial.requests(), trial.report["nodes"]["w1"]["waiting_for"]) == ([], [])
    trial = rolling(limit=2, excluded=["w4"], nodes={"w4": {"dead": True}}).run()
    assert len({start for start, _ in wipes(trial)}) == 3


def test_a_group_that_was_not_chosen_keeps_its_limit():
    trial = rolling(group("storage", "w1 w2 w3"), limit=4, chosen=["workers"]).run()
    assert len({start for start, name in wipes(trial) if name != "w4"}) == 3


def test_no_node_goes_down_while_the_cluster_cannot_be_seen():
    def outage(name, when):
        if name == "in_service" and trial.clock.now() < 500:
            raise Unavailable("Kubernetes did not answer")

    trial = rolling()
    assert trial.run(outage).started("cordon", "w1") >= 500


def test_a_wiped_node_of_a_later_group_is_brought_back_and_blocks_nothing():
    scope = scope_of(group("a", "cp1"), group("b", "cp2 cp3", after=["a"]))
    etcd = {"etcd": ["cp1", "cp2", "cp3"]}
    trial = Trial(scope.reinstalling_servers(["cp2"]), deployed=True, etcd=etcd, nodes={"cp2": {"fail": "prepare"}})
    trial.run().next_action(scope.reinstalling_groups(None, ()), etcd=etcd).run()
    assert set(trial.stages().values()) == {"DEPLOYED"}
    assert trial.counts("destroy") == {"cp1": 1, "cp2": 1, "cp3": 1}


def test_an_outage_ends_the_wait_however_its_words_change():
    def outage(name, when):
        if name == "in_service":
            raise Unavailable(f"no answer at {trial.clock.now()}")

    trial = rolling()
    assert trial.run(outage).report["groups"]["workers"]["end_s"] == 1800


def test_a_member_that_is_out_comes_back_before_another_leaves():
    scope = scope_of(group("a", "cp1"), group("b", "cp2"), group("c", "cp3 cp4 cp5"))
    etcd = {"etcd": [f"cp{number}" for number in range(1, 6)]}
    trial = Trial(scope.reinstalling_servers(["cp2"]), deployed=True, etcd=etcd, nodes={"cp2": {"fail": "destroy"}})
    nodes = trial.run().next_action(scope.reinstalling_groups(["a", "b"], ()), etcd=etcd).run().report["nodes"]
    assert nodes["cp2"]["entered_s"]["DEPLOYED"] <= nodes["cp1"]["entered_s"]["DRAINING"]


def test_a_pause_leaves_no_wiped_node_behind_though_its_group_has_ended():
    scope = scope_of(group("g", "a b"), policy=Policy(groups={"g": GroupPolicy(before=(Approval("go", 100),))}))
    trial = Trial(scope.reinstalling_servers(["a"]), deployed=True, nodes={"a": {"fail": "prepare"}}).run()
    trial.next_action(scope.reinstalling_groups(None, ()), nodes={})
    trial.world.inbox.decision = lambda gate: None
    trial.journal.pause_between = trial.clock.now() + 1, trial.clock.now() + 3000
    assert trial.run().stages() == {"a": "DEPLOYED", "b": "NOT_STARTED"}


def test_a_retry_keeps_the_order_through_a_group_that_is_finished():
    scope = scope_of(group("a", "a1"), group("b", "b1", after=["a"]), group("c", "c1", after=["b"]))
    failing = {name: {"fail": "deploy"} for name in ("a1", "c1")}
    trial = Trial(scope, nodes=failing).run().next_action(nodes={}).run(retry=Retry("action1", {"a", "b", "c"}))
    assert 0 < trial.report["groups"]["a"]["end_s"] <= trial.report["groups"]["c"]["start_s"]


@settings(max_examples=100)
@given(sites(faults=("prepare", "deploy", "join")), st.lists(st.tuples(*[st.integers(1, 4000)] * 2), max_size=4))
def test_however_often_a_reinstall_is_stopped_no_node_is_wiped_twice_or_left_half_way(site, stops):
    scope, scenario = site
    scope = replace(scope, policy=replace(scope.policy, prepare_ahead=False)).reinstalling_groups(None, ())
    trial, retry = Trial(scope, **scenario, deployed=True), None
    for running_s, idle_s in stops:
        trial.journal.stop_at = trial.clock.now() + running_s
        with contextlib.suppress(Superseded):
            trial.run(retry=retry)
        trial.clock.time += idle_s
        trial.next_action()
        retry = Retry("action1")
    stages = trial.run(retry=retry).stages()
    assert set(stages.values()) <= {"NOT_STARTED", "DEPLOYED", "FAILED"}
    assert set(trial.counts("destroy").values()) <= {1}
