import inspect
import re

from shipyard_cli.client import Client
from shipyard_runtime.catalog import ACTIONS
from tests.cli import reference
from tests.cli.conftest import shipyard
from tests.cli.site import EXAMPLE
from tests.conftest import ROOT

CLIENT, MOVING = ((ROOT / "docs" / name).read_text() for name in ("python-client.md", "moving-from-airship.md"))


def block(page, language):
    return re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1]


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "run: python -m tests.cli.reference"


def test_the_clients_example_runs(site, monkeypatch, capsys):
    site.scenario(nodes={"cmp13": {"fail": "deploy"}})
    monkeypatch.chdir(EXAMPLE.parent)
    exec(block(CLIENT, "python"), {})
    assert capsys.readouterr().out.startswith("Complete\ncmp13 deploy ")


def test_every_method_of_the_client_is_listed():
    methods = [name for name, _ in inspect.getmembers(Client, inspect.isfunction) if not name.startswith("_")]
    assert [name for name in methods if f"`{name}`" not in CLIENT] == []


def test_the_step_ids_are_the_catalogs():
    for name, kind in ACTIONS.items():
        assert f"| `{name}` | {', '.join(f'`{step}`' for step in kind.work)} |" in MOVING


def test_a_download_and_the_policy_for_serial_groups_are_a_valid_site(deployed, tmp_path):
    download = shipyard("get", "configdocs", "--collection", "site", "--committed", "--cleartext-secrets")
    (tmp_path / "site.yaml").write_text(download.stdout)
    assert shipyard("diff", tmp_path).stdout == "No changes.\n"
    (tmp_path / "policy.yaml").write_text(block(MOVING, "yaml"))
    assert shipyard("validate", tmp_path).stdout.startswith("Valid")
