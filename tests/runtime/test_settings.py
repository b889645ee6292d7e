import pytest

from deployment_strategies.errors import ShipyardError
from shipyard_runtime.settings import load_settings

REQUIRED = "database_url: x\nencryption_keys: k\nairflow: {url: u, username: n, password: p}\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("engine_nodes: [a]\nengine_nodes: [b]", "engine_nodes is given twice .* line 5"),
        ("ironic:\n  password: !hunter2", "settings.yaml:5: .* put it in quotes"),
        ("webhooks: [{url: chat.example.org/hunter2}]", "webhooks.0.url: .* must begin with https"),
        ("ironic: {pasword: hunter2}", "ironic.pasword: unknown key"),
    ],
)
def test_a_mistake_is_named_without_its_secret(tmp_path, text, words):
    (tmp_path / "settings.yaml").write_text(REQUIRED + text)
    with pytest.raises(ShipyardError, match=words) as caught:
        load_settings(tmp_path / "settings.yaml")
    assert "hunter2" not in str(caught.value)


def test_with_no_settings_at_all_it_says_how_to_give_them(monkeypatch):
    for name in "SHIPYARD_CONFIG", "SHIPYARD_DATABASE_URL":
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(ShipyardError, match="--home DIR or --config FILE"):
        load_settings()
