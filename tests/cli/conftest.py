import os
import shutil

import pytest
from click.testing import CliRunner

from shipyard_cli import following, patience
from shipyard_cli.main import main
from tests.cli.site import EXAMPLE, running_site


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    """No test may reach a server that the developer's shell points to."""
    for name in [name for name in os.environ if name.startswith(("OS_", "SHIPYARD_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(patience, "POLL_S", 0.02)
    monkeypatch.setattr(following, "QUICKEST_POLL_S", 0.02)


def _point_to(site, monkeypatch):
    monkeypatch.setenv("SHIPYARD_URL", site.url)
    monkeypatch.setenv("OS_AUTH_TOKEN", site.token)
    return site


@pytest.fixture
def site(tmp_path, monkeypatch):
    with running_site(tmp_path) as site:
        yield _point_to(site, monkeypatch)


@pytest.fixture(scope="session")
def _deployed(tmp_path_factory):
    with running_site(tmp_path_factory.mktemp("deployed")) as site:
        site.scenario(nodes={"cmp13": {"fail": "deploy"}})
        site.commit()
        site.action = site.finish(site.start())
        yield site


@pytest.fixture
def deployed(_deployed, monkeypatch):
    """Shared, so not to be changed. Its one action deployed the example, and cmp13 failed."""
    return _point_to(_deployed, monkeypatch)


@pytest.fixture
def edited(tmp_path):
    """Makes a copy of the example in which one text is replaced."""

    def edit(old, new, name="edited"):
        folder = shutil.copytree(EXAMPLE, tmp_path / name)
        holders = [path for path in folder.rglob("*.yaml") if old in path.read_text()]
        assert holders, old
        for path in holders:
            path.write_text(path.read_text().replace(old, new))
        return folder

    return edit


def shipyard(*words, status=0, **options):
    result = CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result
