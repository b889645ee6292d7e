import dataclasses

import pytest
import requests

from deployment_strategies.errors import Refused, Unavailable
from deployment_strategies.policy import Stack
from deployment_strategies.protocols.orchestrator import StackState
from shipyard_backends.heat import SERVICE_TYPE, Heat
from shipyard_backends.http import Service
from shipyard_backends.settings import ServiceSettings
from tests.design.stack_cases import CASES, TWICE, hot, param, read, resource, stack, value
from tests.peers.heat import heat as real_heat
from tests.support import wait_until


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with real_heat(tmp_path_factory.mktemp("heat")) as address:
        yield address


def connect(url):
    return Heat(Service("Heat", ServiceSettings(url=url, timeout_s=120), SERVICE_TYPE, None))


@pytest.fixture
def heat(url):
    return connect(url)


def settled(heat, name):
    def look():
        report = heat.look(name)
        return report.state is not StackState.WORKING and report

    return wait_until(look, f"stack {name}", timeout=120, interval=0.3)


def launch(heat, wanted, key="first"):
    heat.apply(wanted, key)
    return settled(heat, wanted.name)


def slow(seconds):
    return hot({"nap": resource("OS::Heat::TestResource", wait_secs=seconds)})


def test_a_stack_is_created_updated_once_for_each_key_and_deleted(heat, url):
    template = hot({"v": value(param("word"))}, ["word"], {"said": {"get_attr": ["v", "value"]}})
    first, long_key = Stack("life", template, parameters={"word": "one"}), "action/01, gate é " * 10
    assert heat.look("life").state is StackState.ABSENT
    report = launch(heat, first)
    assert (report.state, report.key, report.outputs) == (StackState.COMPLETE, "first", {"said": "one"})
    assert "1 stacks" in heat.check()

    second = dataclasses.replace(first, parameters={"word": "two"})
    assert launch(connect(url), second, "first").outputs == {"said": "one"}
    report = launch(heat, second, long_key)
    assert (report.key, report.outputs) == (long_key, {"said": "two"})

    for _ in range(2):
        heat.delete("life")
    assert settled(heat, "life").state is StackState.ABSENT
    heat.delete("life")
    assert launch(heat, first).state is StackState.COMPLETE


def test_a_failure_in_a_nested_stack_is_named_and_an_update_mends_it(heat):
    def nested(fail):
        inner = hot({"culprit": resource("OS::Heat::TestResource", fail=fail)})
        return read(stack(hot({"outer": resource("inner.yaml")}), {"inner.yaml": inner}), "nested")[0]

    report = launch(heat, nested(fail=True))
    assert (report.state, report.key) == (StackState.FAILED, "first")
    assert "resources.outer.resources.culprit: Test Resource failed" in report.reason
    assert launch(heat, nested(fail=False), "second").state is StackState.COMPLETE


def test_a_failure_that_names_no_resource_lists_the_unfinished_ones(heat, url):
    heat.apply(Stack("cancelled", slow(60)), "first")
    stack_url = requests.get(f"{url}/stacks/cancelled", timeout=60).url
    wait_until(lambda: "IN_PROGRESS" in requests.get(f"{stack_url}/resources", timeout=60).text, "the resource")
    requests.post(f"{stack_url}/actions", json={"cancel_without_rollback": None}, timeout=60).raise_for_status()
    report = settled(heat, "cancelled")
    assert report.state is StackState.FAILED
    assert "nap" in report.reason


def test_a_stack_that_is_being_deleted_must_be_waited_for(heat):
    lingering = Stack("going", hot({"a": resource("OS::Heat::TestResource", action_wait_secs={"delete": 5})}))
    launch(heat, lingering)
    heat.delete("going")
    assert heat.look("going").state is StackState.WORKING
    for key in "first", "second":
        with pytest.raises(Unavailable, match="still deleting"):
            heat.apply(lingering, key)


def test_someone_elses_stack_is_left_alone(heat, url):
    requests.post(f"{url}/stacks", json={"stack_name": "theirs", "template": hot()}, timeout=60).raise_for_status()
    for call in lambda: heat.apply(Stack("theirs", hot()), "first"), lambda: heat.delete("theirs"):
        with pytest.raises(Refused, match="did not create"):
            call()
    report = settled(heat, "theirs")
    assert (report.state, report.key) == (StackState.COMPLETE, None)


def test_a_refusal_has_heats_words_and_no_hidden_value(heat):
    secret = {"type": "string", "hidden": True, "constraints": [{"allowed_pattern": "[0-9]+"}]}
    with pytest.raises(Refused, match="does not match pattern") as raised:
        heat.apply(Stack("refused", hot() | {"parameters": {"pin": secret}}, parameters={"pin": "hush"}), "first")
    assert "hush" not in str(raised.value)


def test_an_output_that_cannot_be_worked_out_is_a_failure(heat):
    broken = {"list_join": [",", {"get_attr": ["v", "value"]}]}
    report = launch(heat, Stack("output", hot({"v": value(7)}, outputs={"joined": broken})))
    assert report.state is StackState.FAILED
    assert "output joined" in report.reason


def test_a_wrong_address_does_not_read_as_no_stack(url):
    with pytest.raises(Refused, match="404"):
        connect(url.replace("/v1/", "/v1/wrong/")).look("life")


@pytest.mark.parametrize("case", CASES)
def test_heat_agrees_with_the_offline_check(heat, case):
    data, kinds = CASES[case]
    try:
        report = launch(heat, read(data, case)[0])
        worked, reason = report.state is StackState.COMPLETE, report.reason
    except Refused as error:
        worked, reason = False, error
    # Heat lets a double attachment through, which is why it is looked for.
    assert worked == (kinds in ([], [TWICE])), reason
