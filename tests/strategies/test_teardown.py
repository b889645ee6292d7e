from dataclasses import replace

import pytest

from deployment_strategies.errors import Superseded, Unavailable
from deployment_strategies.nodes import Node
from deployment_strategies.policy import GroupPolicy, Policy, Share
from deployment_strategies.progress import Stage
from deployment_strategies.protocols.cluster import ClusterNode, Pod
from deployment_strategies.protocols.etcd import Member
from deployment_strategies.scope import Override
from deployment_strategies.survey import Retry
from deployment_strategies.teardown import checks, drain, quorum
from tests.strategies.sites import Trial, group, scope_of

LABELS = {f"cp{n}": {"kubernetes-etcd": "enabled"} for n in range(1, 6)} | {"w1": {"role": "worker"}}


def live(targets=None, control="cp1 cp2 cp3", policy=None, criteria=None, overrides=(), **scenario):
    scope = scope_of(
        group("control", control, critical=True, maximum_failed_nodes=0),
        group("workers", "w1 w2 w3 w4", after=["control"], **(criteria or {})),
        labels=LABELS,
        policy=policy and Policy(groups={"workers": policy}),
    )
    scope = replace(scope, overrides=frozenset(overrides))
    scope = scope.reinstalling_servers(targets.split()) if targets else scope.reinstalling_groups(None, ())
    return Trial(scope, deployed=True, **scenario)


def blockers(trial, protected=None):
    return checks.blockers(
        trial.scope, trial.world, trial.scope.targets, protected or {}, trial.journal.records["withdrawal"]
    )


def ops(trial, node):
    return [request["op"] for request in trial.site.requests.of(node)]


def cluster(states):
    """One letter for each member: Up, Down, Learner or Nameless. Lower case is leaving."""
    members = [
        Member(str(n), "" if s in "Nn" else f"m{n}", healthy=s in "Uu", learner=s in "Ll") for n, s in enumerate(states)
    ]
    return members, [member for member, state in zip(members, states, strict=True) if state.islower()]


@pytest.mark.parametrize(
    ("states", "danger"),
    [
        ("uUU", None),
        ("dUU", None),
        ("uDU", "1 healthy would be left, and quorum needs 2"),
        ("uDUUU", None),
        ("dU", "no quorum now"),
        ("u", "no member would be left"),
        ("uuU", "quorum needs 2"),
        ("udU", "quorum needs 2"),
        ("uuUUU", None),
        ("uuDUU", "quorum needs 3"),
        ("uUUL", "has not finished joining"),
        ("uUUN", "has not finished joining"),
        ("nUU", None),
    ],
)
def test_quorum(states, danger):
    found = quorum.removal_danger(*cluster(states))
    assert found is None if danger is None else danger in found


def test_a_member_that_is_still_away_counts_against_the_next():
    assert quorum.removal_danger(*cluster("uU")) is None
    assert "not back yet: cp1" in quorum.removal_danger(*cluster("uU"), away=["cp1"])


def test_an_address_matches_whole_or_not_at_all():
    members = [Member("1", "", ("10.0.0.1",)), Member("2", "", ("10.0.0.11",))]
    assert quorum.members_on(Node("cp1", addresses={"oam": "10.0.0.1"}), None, members) == members[:1]


@pytest.mark.parametrize(
    ("own", "cap", "unreachable", "sent"), [(30, 1800, False, 30), (3600, 60, False, 60), (30, 60, True, 1)]
)
def test_the_grace_period_caps_and_never_lengthens(own, cap, unreachable, sent):
    assert drain.grace_s(Pod("ns", "p", "1", grace_s=own), ClusterNode("n", "1", True, unreachable), cap) == sent


def test_the_steps_run_in_order_and_leadership_moves_first():
    trial = live("cp1", etcd={"kubernetes-etcd": ["cp1", "cp2", "cp3"], "plain": ["cp1", "cp2", "cp3"]}).run()
    assert ops(trial, "cp1") == [
        "cordon",
        "evict",
        "label",
        "remove_etcd",
        "destroy",
        "delete_node",
        "prepare",
        "deploy",
    ]
    assert ops(trial, "cp2") == ["lead_etcd", "lead_etcd"]
    assert trial.stages()["cp1"] == "DEPLOYED"
    assert "REJOINING_ETCD" in trial.report["nodes"]["cp1"]["entered_s"]
    assert not trial.journal.records["withdrawal"]


def test_each_barrier_does_its_own_step_and_no_more():
    trial = live("w1")
    done = {Stage.DRAINING: "evict", Stage.UNLABELLING: "label", Stage.DELETING: "delete_node", None: "deploy"}
    for barrier, last in done.items():
        for _ in range(2):
            assert ops(trial.run(through=barrier), "w1")[-1] == last
    assert len(ops(trial, "w1")) == len(set(ops(trial, "w1")))


def test_two_members_of_five_leave_one_at_a_time():
    trial = live("cp1 cp2", control="cp1 cp2 cp3 cp4 cp5", etcd={"plain": [f"cp{n}" for n in range(1, 6)]})
    assert trial.run().stages()["cp2"] == "DEPLOYED"
    assert trial.counts("remove_etcd") == {"cp1": 1, "cp2": 1}


@pytest.mark.parametrize(
    ("targets", "scenario", "expected"),
    [
        ("cp1 cp2", {}, "cp1, cp2: cannot leave etcd cluster kubernetes-etcd"),
        ("cp1", {"nodes": {"cp2": {"dead": True}}}, "(down: cp2)"),
        ("cp1", {"etcd": {}}, "no etcd endpoint is configured"),
        ("cp1", {"etcd": {"other": ["x"]}}, "an etcd cluster that is not configured"),
        ("w1", {"nodes": {"w1": {"pods": [{"name": "p", "owner": "none"}]}}}, "has no controller"),
        ("w1", {"nodes": {"w1": {"pods": [{"name": "p", "budgets": ["db"]}]}}}, "budget db allows no eviction"),
        (
            "w1",
            {"nodes": {"w1": {"pods": [{"name": "p", "budgets": ["a", "b"]}]}}, "budgets": {"a": 1, "b": 1}},
            "several",
        ),
    ],
)
def test_the_check_names_what_blocks_and_touches_nothing(targets, scenario, expected):
    trial = live(targets, **scenario)
    assert expected in "\n".join(blockers(trial))
    assert trial.requests() == []


def test_no_override_lifts_quorum_but_each_lifts_its_own_guard():
    pods = [{"name": "p", "owner": "none"}, {"name": "q", "budgets": ["db"]}]
    found = blockers(live("w1 cp1 cp2", overrides=Override, nodes={"w1": {"pods": pods}}))
    assert len(found) == 1
    assert "quorum" in found[0]


def test_a_dead_member_with_pods_that_never_vanish_is_replaced():
    trial = live("cp2", nodes={"cp2": {"dead": True}})
    assert blockers(trial) == []
    assert trial.run().stages()["cp2"] == "DEPLOYED"
    assert [request["grace"] for request in trial.requests("evict")] == [1]


@pytest.mark.parametrize(
    ("hang", "phase", "named"),
    [
        ("drain", "drain", "pod simulated/workload-w1"),
        ("volumes", "volumes", "pv-stuck-w1"),
        ("labels", "labels", "label role"),
    ],
)
def test_a_failed_guard_wipes_nothing_and_restores_every_target(hang, phase, named):
    trial = live("w1 w2", nodes={"w1": {"hang": hang}})
    for barrier in Stage.DRAINING, Stage.DETACHING, Stage.UNLABELLING:
        trial.run(through=barrier)
    node = trial.report["nodes"]["w1"]
    assert (node["stage"], node["phase"], trial.stages()["w2"]) == ("FAILED", phase, "NOT_STARTED")
    assert named in node["reason"]
    assert trial.counts("destroy") == {}
    assert [(n.cordoned, dict(n.labels)) for n in map(trial.world.cluster.node, ["w1", "w2"])] == [
        (False, LABELS["w1"]),
        (False, {}),
    ]


def test_a_cordon_that_was_not_ours_stays():
    trial = live("w1", nodes={"w1": {"hang": "drain"}})
    trial.world.cluster.set_cordon("w1", True)
    assert trial.run().world.cluster.node("w1").cordoned


def test_quorum_is_checked_again_before_the_labels_go():
    trial = live("cp1").run(through=Stage.DETACHING)
    trial.site.scenario = live(nodes={"cp2": {"dead": True}}).site.scenario
    assert "down: cp2" in trial.run().report["nodes"]["cp1"]["reason"]
    assert ops(trial, "cp1") == ["cordon", "evict", "uncordon"]


def test_an_unreachable_api_server_is_not_an_empty_node():
    trial = live("w1")

    def unreachable(name, when):
        if name == "pods_on":
            raise Unavailable("Kubernetes did not answer")

    assert "Kubernetes did not answer" in trial.run(unreachable).report["nodes"]["w1"]["reason"]
    assert trial.counts("destroy") == {}


def test_a_failed_wipe_is_never_deployed_over_but_its_neighbour_comes_back():
    trial = live("w1 w2", nodes={"w1": {"fail": "destroy"}}).run()
    assert (trial.stages()["w1"], trial.stages()["w2"]) == ("FAILED", "DEPLOYED")
    trial.next_action(scope_of(group("all", "w1 w2"), nodes=trial.scope.nodes)).run()
    assert "last wipe of w1 did not succeed" in trial.report["nodes"]["w1"]["reason"]
    assert trial.counts("deploy") == trial.counts("delete_node") == {"w2": 1}


def test_the_node_from_before_the_wipe_does_not_count_as_joined():
    trial = live("w1")
    stale = trial.world.cluster.node("w1")
    trial.run(through=Stage.DELETING)
    trial.world.cluster.nodes = lambda: {"w1": stale}
    assert "only the Node from before the wipe" in trial.run().report["nodes"]["w1"]["reason"]


def test_etcd_members_go_strictly_one_at_a_time_whatever_max_unavailable_says():
    trial = live()
    everything = GroupPolicy(max_unavailable=Share(100, percent=True))
    trial.scope = replace(trial.scope, policy=Policy(groups={"control": everything, "workers": everything}))
    times = {name: node["entered_s"] for name, node in trial.run().report["nodes"].items()}
    assert times["cp1"]["DEPLOYED"] <= times["cp2"]["DRAINING"] < times["cp2"]["DEPLOYED"] <= times["cp3"]["DRAINING"]
    assert len({times[f"w{n}"]["DRAINING"] for n in range(1, 5)}) == 1


def test_a_failed_node_stays_unavailable():
    trial = live(nodes={"w1": {"fail": "deploy"}}).run()
    assert [trial.stages()[f"w{n}"] for n in range(1, 5)] == ["FAILED", *["NOT_STARTED"] * 3]
    assert "max_unavailable is used up" in trial.report["groups"]["workers"]["reason"]


def test_no_more_nodes_go_down_once_the_criteria_cannot_hold():
    policy = GroupPolicy(max_unavailable=Share(3), canary=0)
    trial = live(policy=policy, criteria={"maximum_failed_nodes": 0}, nodes={"w1": {"fail": "destroy"}}).run()
    assert [trial.stages()[f"w{n}"] for n in range(1, 5)] == ["FAILED", "DEPLOYED", "DEPLOYED", "NOT_STARTED"]


def test_canaries_come_back_before_the_rest_go_down():
    trial = live(policy=GroupPolicy(max_unavailable=Share(4), canary=1)).run()
    assert trial.report["nodes"]["w1"]["entered_s"]["DEPLOYED"] <= trial.started("cordon", "w2")


def test_a_node_that_is_down_already_goes_first_and_counts():
    trial = live(nodes={"w3": {"dead": True}}).run()
    assert trial.report["nodes"]["w3"]["entered_s"]["DEPLOYED"] <= trial.started("cordon", "w1")


@pytest.mark.parametrize("stop_at", [20, 200, 700, 1500, 2200, 3000, 7500])
def test_a_stopped_reinstall_is_retried_without_wiping_any_node_twice(stop_at):
    trial = live()
    trial.journal.stop_at = stop_at
    with pytest.raises(Superseded):
        trial.run()
    trial.clock.time += 100
    trial.next_action().run(retry=Retry("action1"))
    assert set(trial.stages().values()) == {"DEPLOYED"}
    assert trial.counts("destroy") == trial.counts("deploy") == dict.fromkeys(trial.scope.nodes, 1)
