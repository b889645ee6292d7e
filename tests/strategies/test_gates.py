from dataclasses import replace

import pytest

from deployment_strategies.policy import Approval, GroupPolicy, Policy, Sleep, Stack, WaitCondition
from deployment_strategies.protocols.inbox import Answer
from deployment_strategies.scope import Purpose
from tests.strategies.sites import Killed, Trial, group, scope_of

SLEEP = Sleep(
    create_duration=11, delete_duration=22, update_duration=33, update_rollback_duration=44, triggers={"v": 2}
)


def gated(before=(), after=(), **options):
    policy = Policy(groups={"x": GroupPolicy(before=before, after=after)}, **options)
    return scope_of(group("x", "a b"), group("next", "c", after=["x"]), group("unrelated", "d"), policy=policy)


def waited(trial):
    return [gate["end_s"] - gate["start_s"] for gate in trial.report["gates"]]


@pytest.mark.parametrize(
    ("purpose", "deployed", "earlier_trigger", "seconds"),
    [
        (Purpose.DEPLOY, False, None, 11),
        (Purpose.DEPLOY, True, 1, 33),
        (Purpose.DEPLOY, True, 2, 0),
        (Purpose.ROLLBACK, True, 3, 44),
        (Purpose.ROLLBACK, True, 2, 0),
        (Purpose.REINSTALL, True, 2, 22),
    ],
)
def test_which_duration_a_sleep_takes(purpose, deployed, earlier_trigger, seconds):
    earlier = gated(after=(Approval("since-removed"), replace(SLEEP, triggers={"v": earlier_trigger}))).policy
    scope = replace(gated(after=(SLEEP,)), earlier_policies=(earlier,) if earlier_trigger else ())
    scopes = {Purpose.ROLLBACK: scope.rolling_back(), Purpose.REINSTALL: scope.reinstalling_groups(None, ())}
    trial = Trial(scopes.get(purpose, scope), deployed=deployed).run()
    assert waited(trial) == [seconds]
    if purpose is Purpose.REINSTALL:
        assert trial.started("cordon", "a") == 22
    elif deployed:
        assert trial.requests() == []


def test_a_gate_holds_up_its_dependents_and_no_unrelated_group():
    trial = Trial(gated(before=(Sleep(create_duration=1000),), max_parallel_groups=1)).run()
    assert trial.started("prepare", "d") == 0
    assert trial.started("prepare", "c") > trial.started("prepare", "a") >= 1000


def test_a_gate_keeps_prepare_ahead_from_touching_its_nodes():
    policy = Policy(prepare_ahead=True, groups={"y": GroupPolicy(before=(Approval("go"),))})
    trial = Trial(scope_of(group("x", "a"), group("y", "b", after=["x"]), policy=policy)).run()
    assert trial.started("prepare", "b") == 1980


def test_a_sleep_resumes_with_its_time_left():
    trial = Trial(gated(before=(Sleep(create_duration=1000),)))

    def kill(name, when):
        if trial.clock.now() >= 400:
            raise Killed

    with pytest.raises(Killed):
        trial.run(kill)
    trial.clock.time += 100
    assert trial.run().started("prepare", "a") == 1000


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ({"fail": "signal"}, "gate wait_condition up: b reported FAILURE: simulated failure"),
        ({"hang": "signal"}, "gate wait_condition up: its timeout (300 s) passed while it has 1 of 2 signals"),
    ],
)
def test_a_failed_wait_condition_fails_its_group(script, reason):
    trial = Trial(gated(after=(WaitCondition("up", count=2, timeout=300),)), nodes={"b": script}).run()
    assert trial.report["groups"]["x"]["reason"].startswith(reason)
    assert trial.stages("groups") == {"x": "FAILED", "next": "FAILED", "unrelated": "DEPLOYED"}


@pytest.mark.parametrize(
    ("answer", "reason"), [(Answer("ops", False, "not today"), "rejected by ops: not today"), (None, "timeout (60 s)")]
)
def test_without_approval_no_node_is_touched(answer, reason):
    trial = Trial(gated(before=(Approval("go", timeout=60),)))
    trial.world.inbox.decision = lambda gate: answer
    assert reason in trial.run().report["groups"]["x"]["reason"]
    assert trial.counts("prepare") == {"d": 1}


@pytest.mark.parametrize(
    ("site", "state", "left"),
    [({}, "PASSED", "absent"), ({"fail": "stack"}, "FAILED", "failed"), ({"hang": "stack"}, "FAILED", "working")],
)
def test_a_stack_is_deleted_only_after_it_has_completed(site, state, left):
    trial = Trial(gated(after=(Stack("smoke", delete_afterwards=True, timeout=200),)), site=site).run()
    assert trial.report["gates"][0]["state"] == state
    assert trial.world.orchestrator.look("smoke").state == left
