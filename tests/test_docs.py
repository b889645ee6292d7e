"""The docs against the product: their links, their examples and their tables of keys."""

import dataclasses
import re
import typing

import pydantic
import pytest
import yaml

from deployment_strategies.configuration import Configuration
from deployment_strategies.policy import Approval, GroupPolicy, Policy, Sleep, WaitCondition
from shipyard_backends.simulator.scenario import Scenario
from shipyard_design.site import load_paths, load_site
from shipyard_runtime.settings import Settings, load_settings
from tests.conftest import ROOT
from tests.design.building import deployment, node, parsed

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]


def examples(name):
    return [yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", (DOCS / name).read_text(), re.DOTALL)]


def code_words(*names):
    spans = (span for name in names for span in re.findall(r"`([^`\n]+)`", (DOCS / name).read_text()))
    return {word for span in spans for word in span.split(".")}


def keys_of(annotation):
    if isinstance(annotation, type) and issubclass(annotation, pydantic.BaseModel):
        fields = annotation.model_fields
        return set(fields).union(*(keys_of(field.annotation) for field in fields.values()))
    return set().union(*map(keys_of, typing.get_args(annotation)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_leads_to_every_page():
    assert [page.name for page in DOCS.glob("*.md") if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_every_key_is_in_its_reference():
    assert keys_of(Settings) - code_words("settings.md") == set()
    assert keys_of(Scenario) - code_words("simulator.md") == set()
    kinds = Policy, GroupPolicy, Sleep, WaitCondition, Approval
    policy_keys = {field.name for kind in kinds for field in dataclasses.fields(kind)}
    assert policy_keys - code_words("rollouts.md", "gates.md") == set()


def test_the_configurations_defaults_are_those_listed():
    listed = {}
    for keys, values in re.findall(r"\| (`[\w`, ]+`) \| ([\d, ]+) \|", (DOCS / "rollouts.md").read_text()):
        listed |= zip(re.findall(r"\w+", keys), map(int, values.split(",")), strict=True)
    defaults = {key: value for section in vars(Configuration()).values() for key, value in vars(section).items()}
    assert listed == {key: value for key, value in defaults.items() if isinstance(value, int)}


def test_the_examples_of_strategy_policy_and_scenario_are_valid():
    (strategy, limits), (gates,), (scenario,) = map(examples, ("rollouts.md", "gates.md", "simulator.md"))
    for policy in limits, gates:
        site = load_site(parsed(node("a", tags=["control"]), policy, *deployment(strategy["data"]["groups"])))
        assert "workers" in site.policy.groups
    assert Scenario(**scenario).defaults.model_dump() == Scenario().defaults.model_dump()


def test_the_example_for_ironic_is_valid(monkeypatch):
    site = load_paths([ROOT / "examples/ironic/site"])
    assert (site.members, site.notices) == ({"workers": ("worker01", "worker02")}, ())
    for name in "DATABASE_URL", "ENCRYPTION_KEYS", "AIRFLOW__URL", "AIRFLOW__USERNAME", "AIRFLOW__PASSWORD":
        monkeypatch.setenv(f"SHIPYARD_{name}", "unused")
    assert load_settings(ROOT / "examples/ironic/shipyard.yaml").provisioner == "ironic"
