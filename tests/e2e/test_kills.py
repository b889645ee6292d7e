"""kill -9 of each part of a real stack, in the middle of one rollout."""

import os
import signal

import psutil
import pytest

from tests.conftest import ROOT
from tests.stack import Standalone
from tests.support import wait_until

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    options = "--simulate", "--scenario", EXAMPLES / "scenario.yaml", "--speed", 400
    with Standalone(tmp_path_factory.mktemp("kills") / "home", *options) as stack:
        stack.commit(EXAMPLES / "site")
        yield stack


def kill_task(stack):
    # The scheduler's workers fork a process for each task, and that of an earlier step may linger.
    scheduler = psutil.Process(stack.servers()["scheduler"])
    tasks = set(scheduler.children(recursive=True)) - set(scheduler.children())
    max(tasks, key=psutil.Process.create_time).kill()


def test_every_kill_is_survived_and_each_node_is_worked_on_once(stack):
    action_id = stack.start_action("deploy_site")

    def once(op, node):
        wait_until(lambda: node in stack.requested(op), f"{op} of {node}", timeout=180, interval=0.02)

    once("deploy", "ntp01")
    kill_task(stack)
    once("prepare", "ctl01")
    os.killpg(stack.servers()["api"], signal.SIGKILL)
    os.kill(stack.servers()["scheduler"], signal.SIGKILL)
    once("deploy", "ctl01")
    os.kill(stack.servers()["airflow-api"], signal.SIGKILL)
    once("prepare", "cmp11")
    stack.kill()
    action = stack.start().finish(action_id)

    nodes = stack.rollout(action_id)["nodes"]
    assert action["action_lifecycle"] == "Complete"
    assert [name for name, node in nodes.items() if node["stage"] != "DEPLOYED"] == ["cmp13"]
    assert stack.requested("prepare") == stack.requested("deploy") == dict.fromkeys(nodes, 1)
    assert stack.get(f"/actions/{action_id}/steps/deploy_nodes")["try_number"] >= 4


def test_a_stopped_redeploy_is_retried_without_a_second_wipe(stack):
    action_id = stack.start_action("redeploy_server", target_nodes="ctl01,cmp11")
    wait_until(
        lambda: "ctl01" in stack.requested("deploy") and stack.requested("deploy")["ctl01"] > 1, "the reinstall", 120
    )
    assert "deploy of" in stack.cli("stop", f"action/{action_id}")
    stack.cli("retry", f"action/{action_id}", "--wait")
    assert stack.requested("destroy") == {"ctl01": 1, "cmp11": 1}
    assert stack.requested("deploy")["ctl01"] == 2


def test_a_killed_supervisor_leaves_no_process_behind(stack):
    stack.process.kill()
    wait_until(lambda: not stack.processes(), "the servers to end")
