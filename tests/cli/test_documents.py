import json

import pytest
import yaml

from shipyard_cli.status_text import status_block
from tests.cli.conftest import shipyard
from tests.cli.site import EXAMPLE, GATES
from tests.cli.terminal import error_counts

SECRET = "example-database-password"


def upload(collection, folder, *flags, status=0):
    return shipyard(
        "create", "configdocs", collection, "--directory", folder, "--recurse", *flags, status=status
    ).stdout


def compared(*flags):
    return [line.split() for line in shipyard("get", "configdocs", *flags).stdout.splitlines()[4:]]


def test_buffer_modes_and_versions(site):
    assert upload("site", EXAMPLE).startswith("Configuration documents added.\nStatus: Validations succeeded\n")
    assert upload("gates", GATES, status=1).startswith("Error: Invalid collection specified for buffer\n")
    upload("gates", GATES, "--append")
    assert sorted(row[0] for row in compared()) == ["gates", "site"]
    upload("site", EXAMPLE, "--replace")
    assert compared() == [["site", "not", "present", "created"]]

    assert "not committed. Currently in dryrun mode." in shipyard("commit", "configdocs", "--dryrun").stdout
    shipyard("get", "renderedconfigdocs", "--committed", status=1)
    assert shipyard("commit", "configdocs").stdout.startswith("Configuration documents committed.\n")
    shipyard("get", "renderedconfigdocs", "-c")

    shipyard("create", "configdocs", "site", "--empty-collection")
    assert compared("-b", "-c") == [["site", "present", "deleted"]]


def test_files_and_folders_are_repeatable(site):
    files = [word for path in (EXAMPLE / "global").iterdir() for word in ("--filename", path)]
    shipyard("create", "configdocs", "global", *files)
    shipyard("create", "configdocs", "rest", "--append", f"--directory={EXAMPLE / 'site'}", f"--directory={GATES}")
    shipyard("commit", "configdocs")
    assert "go-rack02" in shipyard("get", "configdocs", "--collection=rest", "--committed").stdout


def test_a_failed_validation_names_the_place_and_exits_1_unless_forced(site, edited):
    upload("site", edited("depends_on: [ntp-node]", "depends_on: [nowhere]"))
    refused = shipyard("commit", "configdocs", status=1).stdout
    assert refused.startswith("Error: Validations failed\nReason: Validation\n- Error: ")
    assert "site/deployment.yaml:" in refused
    assert error_counts(refused) == ["Errors: 1"]
    assert shipyard("--output-format", "raw", "commit", "configdocs", status=1).stdout == refused
    shipyard("commit", "configdocs", "--dryrun", status=1)
    assert "FORCED SUCCESS" in shipyard("commit", "configdocs", "-f").stdout


@pytest.mark.parametrize("words", [("renderedconfigdocs",), ("configdocs", "--collection", "site")])
def test_secrets_are_printed_only_when_asked_for(deployed, words):
    assert SECRET not in shipyard("get", *words, "--successful-site-action").stdout
    assert SECRET in shipyard("get", *words, "-l", "--cleartext-secrets").stdout


def test_documents_come_back_as_they_were_in_every_format(site, edited):
    site.commit(edited("server: ntp01", 'server: "caf\u00e9 \\u202e \\e[2J"'))
    words = ("get", "configdocs", "--collection", "site", "-c")
    plain, indented = shipyard(*words).stdout, shipyard("--output-format", "format", *words).stdout
    assert shipyard("--output-format", "raw", *words).stdout == plain
    assert "\n    name: " in indented
    documents = list(yaml.safe_load_all(plain))
    assert documents == list(yaml.safe_load_all(indented))
    [chart] = [each for each in documents if each["metadata"]["name"] == "time-sync"]
    assert chart["data"]["values"]["server"] == "caf\u00e9 \u202e \x1b[2J"
    assert "\x1b" not in plain + indented


def test_diff_of_files_and_of_versions(site, edited):
    site.commit()
    changed = edited("server: ntp01", "server: ntp02")
    assert shipyard("diff", EXAMPLE, "--exit-code").stdout == "No changes.\n"
    of_files = shipyard("diff", changed).stdout
    assert '.values.server: "ntp01" -> "ntp02"' in of_files
    assert "Charts affected (1): time-sync" in of_files
    assert "+ shipyard/Stack/v1 smoke-test" in shipyard("diff", GATES, "--collection", "gates").stdout
    assert compared() == [["site", "present", "unmodified"]]

    upload("site", changed)
    assert shipyard("diff", "--exit-code", status=1).stdout == of_files
    backwards = json.loads(shipyard("--output-format=raw", "diff", "--from", "buffer", "--to", "committed").stdout)
    assert backwards["changed"][0]["changes"][0]["new"] == "ntp01"
    assert "Error: " in shipyard("diff", "--from", "last-site-action", status=1).stderr


def test_the_status_block_orders_and_counts_by_level():
    full = {"diagnostic": "look", "documents": [{"schema": "a/B/v1", "name": "n"}], "source": "Drydock"}
    entries = [
        {"message": "odd", "level": "Notice"},
        {"message": "fine", "error": False},
        {"message": "careful", "level": "warn"},
        {"kind": "ValidationMessage", "level": "Error", "name": "Bad", "message": "two\nlines", **full},
    ]
    assert status_block({"message": "m", "reason": None, "details": {"messageList": entries}}).splitlines() == [
        "Status: m",
        "Reason: None",
        "- Error: Bad",
        "        Message: two",
        "        lines",
        "        Diagnostic: look",
        "        Document: a/B/v1 - n",
        "        Source: Drydock",
        "- Warn: careful",
        "- Info: fine",
        "- Notice: odd",
        "",
        "####  Errors: 1, Warnings: 1, Infos: 1, Other: 1  ####",
    ]
