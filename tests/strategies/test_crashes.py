"""The engine is killed before and after every call that it makes, and a new one carries on."""

import contextlib
import itertools

import pytest

from deployment_strategies.policy import GroupPolicy, Policy, Sleep, Stack, WaitCondition
from tests.strategies.sites import Killed, Trial, group, scope_of

# A read changes nothing, so a kill around one is a kill around the write or side effect next to it.
READS = {"load", "paused", "look", "nodes", "node", "members", "machines", "pods_on", "attached_volumes"}
ETCD = {"kubernetes-etcd": "enabled"}


def deployment():
    gates = GroupPolicy(
        before=(Sleep(create_duration=90),), after=(WaitCondition("up"), Stack("s", delete_afterwards=True))
    )
    scope = scope_of(
        group("x", "a b", minimum_successful_nodes=1),
        group("y", "c d", after=["x"], critical=True, maximum_failed_nodes=0),
        group("z", "d e"),
        policy=Policy(groups={"x": gates}),
    )
    nodes = {"b": {"fail": "deploy"}, "c": {"hang": "prepare"}, "e": {"prepare": 800}}
    return Trial(scope, nodes=nodes, provisioner={"max_tasks": 2})


def reinstall():
    scope = scope_of(
        group("control", "a b c"),
        group("workers", "d e", after=["control"]),
        labels=dict.fromkeys("abc", ETCD),
        drain_timeout=20,
    )
    scenario = {
        "deployed": True,
        "nodes": {"e": {"hang": "drain"}},
        "etcd": {"kubernetes-etcd": ["a", "b", "c"], "other": ["a", "b", "c"]},
    }
    return Trial(
        scope.reinstalling_groups(None, ()),
        **scenario,
        defaults={"prepare": 30, "deploy": 30, "drain": 5, "destroy": 30},
    )


def outcome(trial):
    ops = "prepare", "deploy", "destroy", "remove_etcd", "delete_node", "cordon"
    cordoned = [node.name for node in trial.world.cluster.nodes().values() if node.cordoned]
    stacks = [request["op"] for request in trial.site.site_requests.of("stack/s")]
    return trial.stages(), trial.stages("groups"), trial.failure, {op: trial.counts(op) for op in ops}, cordoned, stacks


@pytest.mark.parametrize("downtime", [0, 10_000])
@pytest.mark.parametrize("make", [deployment, reinstall])
def test_a_kill_at_any_point_changes_no_outcome_and_repeats_no_work(make, downtime):
    expected = outcome(make().run())
    for point in itertools.count():
        trial, calls = make(), itertools.count()

        def kill(name, when, point=point, calls=calls):
            if name not in READS and next(calls) == point:
                raise Killed

        with contextlib.suppress(Killed):
            trial.run(kill)
            break
        trial.clock.time += downtime
        assert outcome(trial.run()) == expected, f"killed at point {point}"
    assert point > 50


def test_a_restart_neither_resets_nor_skips_a_deadline():
    trial = Trial(scope_of(group("g", "a")), nodes={"a": {"hang": "prepare"}})

    def kill(name, when):
        if trial.clock.now() >= 1000:
            raise Killed

    with pytest.raises(Killed):
        trial.run(kill)
    assert trial.run().report["nodes"]["a"]["entered_s"]["FAILED"] == 1800
