import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from shipyard_cli.design_commands import render, validate
from tests.design.building import LAYERS, PASSPHRASE, deployment, doc, group, node, take, text_of


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name, *mappings, tail="": (tmp_path / name).write_text(text_of(*mappings) + tail)


def run(command, *arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def test_render_hides_secrets_unless_asked(write):
    user = doc("w", {"city": "Zürich"}, substitutions=[take("word", ".", ".password", PASSPHRASE)])
    write("site.yaml", LAYERS, doc("word", "swordfish", PASSPHRASE), user)
    assert "swordfish" not in run(render, ".").output
    result = run(render, "site.yaml", "--cleartext-secrets")
    assert list(yaml.safe_load_all(result.stdout))[-1]["data"] == {"city": "Zürich", "password": "swordfish"}


def test_a_missing_parent_is_a_warning_to_render_and_an_error_to_validate(write):
    write("site.yaml", LAYERS, doc("leaf", {}, parent={"role": "typo"}), *deployment([]))
    rendered, validated = run(render, "."), run(validate, ".")
    assert (rendered.exit_code, validated.exit_code) == (0, 1)
    assert rendered.stderr.startswith("Warning: site.yaml:20: example/Widget/v1 leaf: no parent found")
    assert validated.stderr.startswith("Error: site.yaml:20: example/Widget/v1 leaf: no parent found")


def test_validate_counts_what_it_checked(write):
    write("site.yaml", LAYERS, node("a"), node("b"), *deployment([group("g", selectors=[{"node_names": ["a"]}])]))
    result = run(validate, ".")
    assert (result.exit_code, result.stdout) == (0, "Valid: 6 documents, 2 nodes, 1 group, 1 warning.\n")
    assert "in no group" in result.stderr


@pytest.mark.parametrize(("command", "count"), [(render, 2), (validate, 3)])
def test_broken_yaml_hides_no_other_problem_and_causes_none(write, command, count):
    sources = [take("in-broken-file", ".", ".a"), take("nowhere", ".", ".b")]
    write("a.yaml", doc("in-broken-file", 1), tail="oops: [\n")
    write("b.yaml", LAYERS, doc("w", {}, substitutions=sources), *deployment([group("g", depends_on=["g"])]))
    result = run(command, ".")
    *problems, summary = result.stderr.splitlines()
    assert (result.exit_code, result.stdout, summary) == (1, "", f"Not valid: {count} errors.")
    for problem, words in zip(
        problems, ["invalid YAML", "nowhere does not exist", "cycle: g -> g"][:count], strict=True
    ):
        assert words in problem


@pytest.mark.parametrize("command", [render, validate])
def test_nothing_to_read_is_a_failure(write, command):
    write("empty.yaml", tail="# nothing\n")
    assert run(command).exit_code == 2
    for path in ("gone.yaml", "empty.yaml"):
        result = run(command, path)
        assert result.exit_code == 1
        assert result.stderr.startswith(f"Error: {path}: ")


def test_validate_imports_nothing_slow(write):
    write("site.yaml", LAYERS, *deployment())
    script = (
        "import sys; from shipyard_cli.design_commands import validate; validate(['.'], standalone_mode=False);"
        "print(sorted({'pydantic', 'rich', 'requests', 'jinja2', 'sqlalchemy'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60, check=True)
    assert result.stdout.splitlines()[-1] == "[]"
