import contextlib
import re
import signal
import subprocess
import sys

import pytest

from shipyard_design.parsing import join_for_upload
from shipyard_runtime.stack import supervisor
from tests.cli.conftest import shipyard
from tests.cli.site import EXAMPLE, GATES
from tests.cli.terminal import COMMAND, terminal
from tests.support import wait_until


def buffered(site):
    return [each["collection_name"] for each in site.client.collections() if each["new_status"] != "unmodified"]


def test_deploy_names_each_node_and_says_why_one_failed(site):
    site.scenario(nodes={"cmp13": {"fail": "deploy"}})
    printed = shipyard("deploy", EXAMPLE).stdout
    assert len(re.findall(r"^\w+\d +DEPLOYED +rack0\d", printed, re.MULTILINE)) == 13
    assert re.search(r"^compute-nodes-1 +DEPLOYED +3 of 4 +1 ", printed, re.MULTILINE)
    assert "\nNode cmp13 failed in deploy: simulated failure" in printed
    assert "(simulated) is Complete: 13 of 14 nodes deployed, 1 failed" in printed
    assert "\x1b" not in printed

    site.scenario()
    assert "Nothing to commit" in shipyard("deploy", EXAMPLE).stdout
    assert len(site.client.actions()) == 2


def test_a_failed_critical_group_exits_1_with_its_causes(site):
    site.scenario(nodes={"ctl02": {"hang": "prepare"}})
    printed = shipyard("deploy", EXAMPLE, status=1).stdout
    assert "\nGroup control-nodes (critical) failed: " in printed
    assert "\nGroup compute-nodes-1 failed: " in printed
    assert re.search(r"\nNode ctl02 failed in prepare: .*prepare_node_timeout", printed)


def test_bad_input_reaches_no_server(site, edited):
    result = shipyard("deploy", edited("depends_on: [ntp-node]", "depends_on: [nowhere]"), status=1)
    assert re.search(r"deployment\.yaml:\d+: .*nowhere", result.stderr)
    assert "missing.yaml" in shipyard("deploy", "missing.yaml", status=1).stderr
    assert site.requests == []


@pytest.mark.parametrize("flags", [[], ["--replace"]])
def test_another_collection_in_the_buffer_is_neither_committed_nor_discarded(site, flags):
    site.client.upload("gates", join_for_upload([GATES]))
    assert "uncommitted changes to gates" in shipyard("deploy", EXAMPLE, *flags, status=1).stderr
    assert (buffered(site), site.client.actions()) == (["gates"], [])


def test_a_collection_appended_after_ours_is_not_committed(site, monkeypatch):
    real = site.service.app

    def with_a_rival(environ, start_response):
        reply = real(environ, start_response)
        if environ["PATH_INFO"].endswith("/configdocs/site"):
            site.client.upload("gates", join_for_upload([GATES]), "append")
        return reply

    monkeypatch.setattr(site.service, "app", with_a_rival)
    shipyard("deploy", EXAMPLE, status=1)
    assert sorted(buffered(site)) == ["gates", "site"]


def test_another_upload_of_the_same_collection_is_discarded_only_on_request(site, edited):
    theirs = edited("server: ntp01", "server: theirs")
    site.client.upload("site", join_for_upload([theirs]))
    assert "--replace" in shipyard("deploy", EXAMPLE, status=1).stderr
    assert "theirs" in site.client.documents("site")
    shipyard("deploy", EXAMPLE, "--replace")
    assert "theirs" not in site.client.documents("site", "committed")

    site.client.upload("site", join_for_upload([theirs]))
    shipyard("deploy", theirs)
    assert buffered(site) == []


def test_a_commit_that_was_never_applied_does_not_stop_it(site, edited):
    site.commit(edited("server: ntp01", "server: never-applied"))
    assert "is Complete" in shipyard("deploy", EXAMPLE).stdout


@pytest.fixture
def stacks(site, monkeypatch):
    """The test site stands in for the temporary stack, which tests/e2e runs. Lists what each was asked for."""
    asked = []

    @contextlib.contextmanager
    def temporary(scenario, speed):
        asked.append((scenario, speed))
        yield site

    monkeypatch.setattr(supervisor, "temporary", temporary)
    monkeypatch.delenv("SHIPYARD_URL")
    return asked


def test_simulating_with_no_path_deploys_the_example(stacks):
    assert "Simulated: no real server is touched" in shipyard("deploy", "--simulate").stdout
    [(scenario, speed)] = stacks
    assert (scenario.name, speed) == ("scenario.yaml", 500)


def test_a_simulation_with_no_terminal_grants_approvals_and_says_so(stacks):
    printed = shipyard("deploy", EXAMPLE, GATES, "--simulate").stdout
    assert "Approval go-rack02 is granted by the simulation" in printed
    assert "14 of 14 nodes deployed" in printed
    assert stacks == [(None, 100)]


ON_THE_TEST_SITE = """
import contextlib, os, types
from shipyard_cli.main import main
from shipyard_runtime.stack import supervisor

stack = types.SimpleNamespace(url=os.environ["SHIPYARD_URL"], token=os.environ["OS_AUTH_TOKEN"])
supervisor.temporary = lambda *_: contextlib.nullcontext(stack)
main()
"""


def test_a_simulation_asks_for_an_approval_on_the_terminal(site):
    with terminal("deploy", EXAMPLE, GATES, "--simulate", command=[sys.executable, "-c", ON_THE_TEST_SITE]) as run:
        run.expect("Approve go-rack02 in this simulation?")
        run.type("n\n")
        assert run.finish() == 0, run.text
    assert re.search("Group compute-nodes-2 failed: .*go-rack02: rejected", run.text)


@pytest.mark.parametrize(("text", "cause"), [("nodes: {cmp1: {}}", "no node cmp1"), ("node: {}", "node")])
def test_a_bad_scenario_starts_no_stack(stacks, tmp_path, text, cause):
    path = tmp_path / "bad.yaml"
    path.write_text(text)
    assert cause in shipyard("deploy", EXAMPLE, "--simulate", "--scenario", path, status=1).stderr
    assert stacks == []


def test_ctrl_c_leaves_the_action_running_and_says_how_to_go_on(site):
    site.held = True
    with subprocess.Popen(
        [*COMMAND, "deploy", EXAMPLE], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            wait_until(lambda: site.requests and site.requests[-1]["PATH_INFO"].endswith("/durations"), "following")
            run.send_signal(signal.SIGINT)
            _, said = run.communicate(timeout=60)
        finally:
            run.kill()
    [action] = site.client.actions()
    assert (run.returncode, action["action_lifecycle"]) == (1, "Processing")
    assert f"shipyard watch {action['id']}" in said
    assert "Traceback" not in said


def test_watching_on_a_terminal_redraws_and_leaves_the_summary(site):
    action_id = site.reach_approval()
    with terminal("watch", size=(24, 200)) as run:
        run.expect(f"shipyard approve action/{action_id} go-rack02")
        run.expect("####################")
        site.client.decide(action_id, "go-rack02", True)
        assert run.finish() == 0, run.text
    after_the_cursor_is_back = run.text.rpartition("\x1b[?25h")[2]
    assert "is Complete: 14 of 14 nodes deployed" in after_the_cursor_is_back


def test_watching_rides_out_a_restart_of_the_api(site):
    action_id = site.reach_approval()
    with terminal("watch") as run:
        run.expect("go-rack02")
        site.stop_listening()
        run.expect("Lost the API")
        site.listen()
        run.expect("The API is back")
        site.client.decide(action_id, "go-rack02", True)
        assert run.finish() == 0, run.text


def test_watching_prefers_the_running_action(site):
    assert "no action" in shipyard("watch", status=1).stderr
    running = site.reach_approval()
    site.finish(site.start("test_site"))
    with terminal("watch") as run:
        run.expect("(simulated).")
        assert f"Watching deploy_site action/{running}" in run.text
