import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from shipyard_cli import help_commands, main
from shipyard_runtime.catalog import ACTIONS
from tests.cli.conftest import shipyard
from tests.cli.site import EXAMPLE
from tests.cli.terminal import COMMAND

ID = "01ARZ3NDEKTSV4RRFFQ69G5FAV"
FILE = EXAMPLE / "site/nodes.yaml"


def imported_by(*words):
    run = subprocess.run([sys.executable, "-X", "importtime", *words], capture_output=True, text=True, timeout=60)
    assert run.returncode == 0, run.stderr
    names = {line.rpartition("|")[2].strip().partition(".")[0] for line in run.stderr.splitlines()}
    return names - set(sys.stdlib_module_names)


def test_help_imports_only_click():
    assert imported_by(*COMMAND[1:], "--help") - imported_by("-c", "import click") == {"shipyard_cli"}


def test_listing_actions_imports_no_library_but_click_and_requests(deployed):
    extra = imported_by(*COMMAND[1:], "get", "actions") - imported_by("-c", "import click, requests")
    assert extra <= {"shipyard_cli", "shipyard_runtime", "deployment_strategies"}


@pytest.mark.parametrize("name", main.main.commands)
def test_every_listed_command_loads(name):
    assert main.load(name).name == name
    assert shipyard(name, "--help").stdout.startswith(f"Usage: shipyard {name} ")


def test_version():
    assert shipyard("--version").stdout == f"shipyard {version('shipyard')}\n"


def test_help_topics_need_no_server():
    assert all(f"\n{name} " in shipyard("help", "actions").stdout for name in ACTIONS)
    assert all(topic in shipyard("help").stdout for topic in help_commands.TOPICS)


@pytest.mark.parametrize(
    "words",
    [
        (),
        ("deplyo",),
        ("get", "actions", "--output-format=raw"),
        ("-v", "6", "get", "actions"),
        ("--context-marker", "x", "get", "actions"),
        ("create", "action", "deploy_sight"),
        ("create", "action", "redeploy_server"),
        ("create", "action", "redeploy_server", "--dry-run"),
        ("create", "action", "deploy_site", "--param", "novalue"),
        ("create", "action", "redeploy_site", "--dry-run", "--param", "dry_run=false"),
        ("create", "action", "redeploy_server", "--param", "target_nodes=a", "--param", "target_nodes=b"),
        ("create", "configdocs", "c"),
        ("create", "configdocs", "c", "--filename", "missing.yaml"),
        ("create", "configdocs", "c", "--filename", __file__),
        ("create", "configdocs", "c", "--directory", EXAMPLE),
        ("create", "configdocs", "c", "--filename", FILE, "--directory", EXAMPLE),
        ("create", "configdocs", "c", "--filename", FILE, "--append", "--replace"),
        ("commit", "configdocs", "--force", "--dryrun"),
        ("get", "configdocs", "-b"),
        ("get", "configdocs", "-b", "-c", "-l"),
        ("get", "configdocs", "--collection", "c", "-b", "-c"),
        ("get", "renderedconfigdocs", "-l", "-s"),
        ("describe", "action/short"),
        ("describe", "action/"),
        ("describe", f"action/{ID}/extra"),
        ("describe", "step", "preflight"),
        ("describe", f"step/{ID}/preflight/1"),
        ("describe", f"validation/{ID}/short"),
        ("describe", "notedetails", "short"),
        ("describe", "workflow/deploy_site"),
        ("describe", "thing/1"),
        ("logs", f"step/{ID}/preflight/0"),
        ("logs", f"step/{ID}/preflight/1/2"),
        ("stop",),
        ("stop", "action"),
        ("approve", f"action/{ID}"),
        ("deploy",),
        ("deploy", EXAMPLE, "--speed", "5"),
        ("deploy", EXAMPLE, "--scenario", FILE),
        ("deploy", "--simulate", "--speed", "0"),
        ("diff", EXAMPLE, "--to", "buffer"),
        ("diff", "--from", "yesterday"),
        ("diff", "--collection", "c"),
        ("user", "create", "bob"),
        ("user", "create", "bob", "--password", "secret"),
        ("token", "revoke"),
    ],
    ids=lambda words: " ".join(getattr(word, "name", os.path.split(word)[1]) for word in words),
)
def test_wrong_usage_exits_2_on_stderr_before_any_server_is_needed(words):
    result = shipyard(*words, status=2)
    assert result.stdout == ""
    assert result.stderr


def test_a_near_miss_is_suggested():
    assert "deploy" in shipyard("deplyo", status=2).stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("shipyard dep", "deploy"), ("shipyard create action redeploy_si", "redeploy_site"), ("shipyard logs s", "step")],
)
def test_completion(typed, offered):
    asked = {"_SHIPYARD_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert shipyard(env=asked).stdout.split() == [f"plain,{offered}"]


def test_the_completion_script_is_valid_bash():
    script = shipyard("completion", "bash").stdout + "\ncomplete -p shipyard"
    assert "_shipyard_completion" in subprocess.check_output(["bash", "-c", script], text=True, timeout=30)


def test_a_closed_pipe_is_quiet(deployed):
    reading, writing = os.pipe()
    os.close(reading)
    run = subprocess.run([*COMMAND, "get", "actions"], stdout=writing, stderr=subprocess.PIPE, timeout=60)
    os.close(writing)
    assert (run.returncode, run.stderr) == (1, b"")
