import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from shipyard_backends.simulator.scenario import load_scenario
from shipyard_runtime.steps import runner
from shipyard_store import actions as store
from shipyard_store.records import Note, Validation
from tests.cli.conftest import shipyard
from tests.cli.terminal import action_ids, field_of_lines
from tests.support import wait_until


def same_in_each_form(*forms):
    first, *others = (shipyard(*form).stdout for form in forms)
    assert all(other == first for other in others)
    return first


def test_describing_an_action(deployed):
    printed = same_in_each_form(("describe", "action", deployed.action), ("describe", f"action/{deployed.action}"))
    labels = [line.partition(":")[0] for line in printed.splitlines()[:8]]
    assert labels == ["Name", "Action", "Lifecycle", "Parameters", "Datetime", "Dag Status", "Context Marker", "User"]
    for part in "\nStep Footnotes ", "\nCommands ", "\nValidations: None\n", "\nAction Notes:\n> action metadata:":
        assert part in printed
    assert "Node cmp13 failed in deploy: simulated failure" in printed


def test_the_action_table_counts_steps(deployed):
    row = shipyard("get", "actions").stdout.splitlines()[1].split()
    assert row[:3] + row[4:] == ["deploy_site", f"action/{deployed.action}", "Complete", "8/0/0", "(1)"]


def test_describing_a_step_and_reading_its_log(deployed):
    long, short = ("step", "deploy_nodes", "-a", deployed.action), f"step/{deployed.action}/deploy_nodes"
    printed = same_in_each_form(("describe", *long), ("describe", short))
    assert field_of_lines(printed, "task id:", 3) == [short]
    assert "Step Notes:\n> Node Deployment:" in printed
    log = same_in_each_form(
        ("logs", *long), ("logs", *long, "-t", 1), ("logs", short), ("logs", f"{short}/1"), ("logs", short, "--follow")
    )
    assert "cmp13" in log
    assert "has had 1 tries" in shipyard("logs", f"{short}/2", status=1).stdout
    shipyard("logs", f"{short}/2", "--follow", status=1)


def test_workflows(deployed):
    [workflow] = field_of_lines(shipyard("get", "workflows").stdout, "deploy_site__", 1)
    printed = same_in_each_form(("describe", "workflow", workflow), ("describe", f"workflow/{workflow}"))
    assert field_of_lines(printed, "deploy_nodes", 2) == ["success"]
    assert workflow not in shipyard("get", "workflows", "--since", "2999-01-01T00:00:00").stdout


def test_site_statuses(deployed):
    both = shipyard("get", "site-statuses").stdout
    assert both.startswith("Nodes Provision Status:\nHostname")
    assert len(field_of_lines(both, "cmp11", 2)) == 2
    assert shipyard("get", "site-statuses", "-s", "machines-power-state").stdout.startswith("Machines Power State:\n")
    shipyard("get", "site-statuses", "-s", "nodes-power-state", status=1)


def test_json_formats(deployed):
    reply = deployed.service.admin.get(f"/actions/{deployed.action}").json()
    raw, indented = (
        shipyard("--output-format", form, "describe", "action", deployed.action) for form in ("raw", "format")
    )
    assert json.loads(raw.stdout) == reply
    assert indented.stdout == json.dumps(reply, sort_keys=True, indent=4) + "\n"
    missing = shipyard("--output-format", "raw", "describe", "action", "0" * 26, status=1)
    assert json.loads(missing.stdout)["code"] == "404 Not Found"


def test_durations_are_a_scenario(deployed, tmp_path):
    path = tmp_path / "durations.yaml"
    path.write_text(shipyard("get", "durations").stdout)
    assert load_scenario(path).seconds("cmp11", "deploy") == deployed.client.durations()["nodes"]["cmp11"]["deploy"]


def test_validations_and_note_details(site):
    site.held = True
    action_id = site.start("test_site")
    validation = Validation(action_id, "design", "one\ntwo")
    note = Note(action_id, None, "Kind", "subject", "text", details="first\\nsecond\x07")
    with site.service.runtime.database.writing() as connection:
        store.attach(connection, validation, note)
    place = f"validation/{action_id}/{validation.id}"
    printed = same_in_each_form(("describe", place), ("describe", "validation", validation.id, "--action", action_id))
    assert printed == f"Validations: design : {place}\none\ntwo\n"
    assert f"  - Info available with 'describe notedetails/{note.id}'" in shipyard("get", "actions").stdout
    details = same_in_each_form(("describe", f"notedetails/{note.id}"), ("describe", "notedetails", note.id))
    assert details == "first\nsecond\\x07\n"


def test_a_parameter_keeps_everything_after_its_first_equals_sign(site):
    site.held = True
    shipyard("create", "action", "test_site", "--param", "release=a=b", "--param=empty=")
    assert site.client.actions()[0]["parameters"] == {"release": "a=b", "empty": ""}


def test_pause_unpause_and_stop_says_what_still_runs(site, edited):
    site.scenario(defaults={"prepare": 1e8})
    site.commit(edited("physical_provisioner:", "physical_provisioner:\n    prepare_node_timeout: 10000000"))
    action_id = site.start()
    wait_until(lambda: site.client.rollout(action_id)["nodes"]["ntp01"]["stage"] == "PREPARING", "work to begin")

    assert shipyard("pause", "action", action_id).stdout == f"pause successfully submitted for action {action_id}\n"
    assert f"shipyard unpause action/{action_id}" in shipyard("describe", "action", action_id).stdout
    shipyard("control", "unpause", f"action/{action_id}")
    stopped = shipyard("stop", f"action/{action_id}").stdout
    assert stopped.startswith(f"stop successfully submitted for action {action_id}\nStill running in the provisioner")
    assert "ntp01" in stopped
    assert "Unable to stop action" in shipyard("control", "stop", "action", action_id, status=1).stdout
    assert "stopped by alice" in shipyard("watch", status=1).stdout


def test_approving_a_gate(site):
    action_id = site.reach_approval()
    assert f"`shipyard approve action/{action_id} go-rack02`" in shipyard("describe", "action", action_id).stdout
    assert "control-ready:\n  http://" in shipyard("get", "signal-urls", f"action/{action_id}").stdout
    assert "go-rack02" in shipyard("approve", f"action/{action_id}", "go-rack2", status=1).stderr
    shipyard("approve", f"action/{action_id}", "go-rack02", "--reason", "racked")
    assert "passed: approved by alice: racked" in shipyard("watch", "action", action_id).stdout
    assert list(yaml.safe_load(shipyard("get", "outputs", f"action/{action_id}").stdout)) == ["smoke-test"]
    assert field_of_lines(shipyard("get", "audit").stdout, "racked", 4) == ["approve:go-rack02"]
    assert len(shipyard("get", "audit", "--limit", 1).stdout.splitlines()) == 2


def test_rejecting_a_gate(site):
    action_id = site.reach_approval()
    shipyard("reject", "action", action_id, "go-rack02", "--reason", "no power")
    printed = shipyard("describe", "action", site.finish(action_id)).stdout
    assert "Group compute-nodes-2 failed: " in printed
    assert "rejected by alice: no power" in printed


def test_retry_does_what_failed(site):
    site.scenario(site={"fail": "apply"})
    site.commit()
    failed = shipyard("create", "action", "deploy_site", "--wait", status=1).stdout
    assert "Step apply_software failed: " in failed
    [again] = action_ids(shipyard("retry", *action_ids(failed)).stdout)
    site.finish(again.removeprefix("action/"))
    before = site.simulated_requests()
    site.scenario()
    assert "is Complete" in shipyard("retry", again, "--wait").stdout
    assert not any('"prepare"' in line for line in site.simulated_requests()[len(before) :])


def test_waiting_under_a_json_format_prints_only_the_ended_action(site):
    site.commit()
    printed = shipyard("--output-format", "format", "create", "action", "deploy_site", "--wait").stdout
    assert json.loads(printed)["action_lifecycle"] == "Complete"


def test_a_dry_run_prints_every_blocker_and_touches_nothing(site):
    pods = [{"name": f"bare-{number}", "owner": "none"} for number in range(2)]
    site.scenario(deployed=True, nodes={"cmp11": {"pods": pods}})
    site.commit()
    dry_run = ("create", "action", "redeploy_server", "--dry-run", "--param")
    blocked = shipyard(*dry_run, "target_nodes=cmp11,ctl01,ctl02", status=1).stdout
    assert all(cause in blocked for cause in ("bare-0", "bare-1", "quorum", "nothing was touched"))
    clear = shipyard(*dry_run, "target_nodes=cmp12").stdout
    assert "Nothing speaks against reinstalling cmp12" in clear
    assert "(dry run, simulated) is Complete" in clear
    assert site.simulated_requests() == []


@pytest.mark.parametrize(
    ("answer", "flags", "status"), [("y\n", [], 0), ("", ["--yes"], 0), ("n\n", [], 1), ("", [], 1)]
)
def test_rollback_shows_the_difference_and_asks(site, edited, answer, flags, status):
    site.scenario(deployed=True)
    site.commit()
    site.finish(site.start("update_software"))
    site.commit(edited("server: ntp01", "server: broken"))
    site.scenario(deployed=True, site={"fail": "apply"})
    site.finish(site.start("update_software"))
    site.scenario(deployed=True)

    assert '"broken" -> "ntp01"' in shipyard("rollback", *flags, input=answer, status=status).stdout
    assert (site.client.actions()[0]["name"] == "rollback_site") == (status == 0)


def test_following_a_log_waits_for_the_step_and_goes_on_into_its_next_try(site, monkeypatch):
    site.held = True
    site.commit()
    action_id, crashes = site.start(), [RuntimeError()]

    def flaky(context):
        context.tell(f"{len(crashes)} crashes to come")
        if crashes:
            raise crashes.pop()

    def run_twice():
        wait_until(lambda: site.requests[-1]["PATH_INFO"].endswith("/preflight"), "the follower", interval=0.01)
        for _ in range(2):
            with contextlib.suppress(RuntimeError):
                runner.run_step(site.service.runtime, "deploy_site", action_id, "preflight", lambda _: None)

    monkeypatch.setitem(runner.WORK, "preflight", flaky)
    with ThreadPoolExecutor() as pool:
        pool.submit(run_twice)
        followed = shipyard("logs", f"step/{action_id}/preflight", "-f")
    assert followed.stdout == "".join(site.client.log(action_id, "preflight", attempt).text for attempt in (1, 2))
    assert "0 crashes to come" in followed.stdout
    assert followed.stderr == "Try 2:\n"
