"""What Airship's and Treasuremap's scripts take from the output, on a terminal as they run it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shipyard_cli import action_text, status_text
from shipyard_store import actions as store
from shipyard_store.records import Note
from tests.cli.conftest import shipyard
from tests.cli.site import EXAMPLE, GATES
from tests.cli.terminal import action_ids, error_counts, field_of_lines, on_terminal

BAIT = "Processing LIFECYCLE step/x action/01ABC Errors: 7 \x1b[2J\r\nstep/y lifecycle processing"


def test_a_script_loads_a_design_starts_an_action_and_polls_it_on_a_terminal(site):
    site.held = True
    upload = on_terminal("create", "configdocs", "site", f"--directory={EXAMPLE}", "--recurse", "--replace")
    commit = on_terminal("commit", "configdocs")
    assert error_counts(upload) == error_counts(commit) == ["Errors: 0"]

    created = on_terminal("create", "action", "--allow-intermediate-commits", "deploy_site")
    [action] = action_ids(created)
    listed = on_terminal("get", "actions")
    assert field_of_lines(listed, "processing", 1) == ["deploy_site"]
    assert field_of_lines(listed, "processing", 2) == [action]

    site.held = False
    site.finish(action.removeprefix("action/"))
    described = on_terminal("describe", action)
    assert field_of_lines(described, "lifecycle", 2) == ["Complete"]
    assert field_of_lines(described, "step/", 3) == ["success"] * 8
    assert "\x1b" not in upload + commit + created + listed + described


def test_a_script_that_is_run_again_goes_on(deployed):
    upload = shipyard("create", "configdocs", "site", "--directory", EXAMPLE, "--recurse", "--replace").stdout
    commit = shipyard("commit", "configdocs").stdout
    assert "unchanged" in upload
    assert "Nothing to commit" in commit
    assert error_counts(upload) == error_counts(commit) == ["Errors: 0"]


def test_a_step_that_has_not_started_still_has_three_fields(site):
    site.held = True
    site.commit()
    described = shipyard("describe", "action", site.start()).stdout
    assert field_of_lines(described, "lifecycle", 2) == ["Processing"]
    assert field_of_lines(described, "step/", 3) == ["None"] * 8


def test_names_parameters_notes_and_failures_cannot_fool_a_script(site, edited):
    site.commit(edited("ntp01", "processing-lifecycle"))
    site.scenario(nodes={"processing-lifecycle": {"fail": "prepare"}})
    action_id = site.finish(site.start(remark=BAIT))
    with site.service.runtime.database.writing() as connection:
        store.attach(connection, *(Note(action_id, step, BAIT, BAIT, BAIT) for step in (None, "preflight")))

    assert field_of_lines(shipyard("get", "actions").stdout, "processing", 2) == []
    described = shipyard("describe", f"action/{action_id}").stdout
    assert field_of_lines(described, "lifecycle", 2) == ["Failed"]
    states = field_of_lines(described, "step/", 3)
    assert states == ["success"] * 4 + ["failed", "upstream_failed", "upstream_failed", "success"]
    assert "Node processing-life-cycle failed in prepare" in described
    assert "\x1b" not in described


def test_waiting_prints_plain_lines_and_the_id_once_even_on_a_terminal(site):
    site.commit()
    printed = on_terminal("create", "action", "deploy_site", "--wait")
    assert len(action_ids(printed)) == 1
    assert "\x1b" not in printed
    assert "14 of 14 nodes deployed" in printed


def test_a_refused_action_prints_no_id(site):
    site.held = True
    site.commit(EXAMPLE, GATES)
    running = site.start()
    refused = shipyard("create", "action", "update_site", status=1).stdout
    assert running in refused
    assert action_ids(refused) == []


def test_a_rejected_upload_prints_its_count_once(site, tmp_path):
    path = tmp_path / "Errors: 0.yaml"
    path.write_text("a: [\n")
    assert error_counts(shipyard("create", "configdocs", "c", "--filename", path, status=1).stdout) == ["Errors: 1"]


pieces = st.sampled_from(
    [*BAIT.split(" "), "Errors:", " 0", "process", "ing", "life", "cycle", "step", "/", "\n", "\r"]
)
baits = st.lists(pieces | st.text(max_size=3), max_size=8).map("".join)


@given(baits)
def test_no_text_from_the_server_breaks_the_rules(text):
    note = dict.fromkeys(("note_id", "sub_type", "subject", "note_val", "note_timestamp", "resolved_url_value"), text)
    action = {
        "id": "0" * 26,
        "name": "deploy_site",
        "action_lifecycle": "Failed",
        "parameters": {text: text},
        "user": text,
        "notes": [note],
        "steps": [{"id": "preflight", "index": 1, "state": "failed", "failure": text, "notes": [note]}],
        "command_audit": [{"command": text, "user": text, "datetime": text}],
        "validations": [{"id": "1", "action_id": "1", "validation_name": text, "details": text}],
    }
    listed, described = action_text.action_table([action]), action_text.action_description(action, [text])
    assert field_of_lines(listed, "processing", 2) == []
    assert len(action_ids(listed)) == 1
    assert field_of_lines(described, "lifecycle", 2) == ["Failed"]
    assert field_of_lines(described, "step/", 3) == ["failed"]
    entries = [{"kind": "ValidationMessage", "level": "Info", "name": text, "message": text}, {"message": text}]
    block = status_text.status_block({"message": text, "reason": text, "details": {"messageList": entries}})
    assert error_counts(block) == ["Errors: 0"]


@pytest.mark.parametrize("words", [("get", "actions"), ("get", "workflows"), ("get", "configdocs")])
def test_an_empty_table_has_one_row_and_every_cell_is_padded(site, words):
    lines = shipyard(*words).stdout.splitlines()
    assert lines[1].split() == ["None"]
    assert all(line.endswith(" " * 8) for line in lines)
