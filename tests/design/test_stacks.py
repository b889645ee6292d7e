import copy
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from deployment_strategies.policy import Stack
from tests.conftest import ROOT
from tests.design.stack_cases import CASES, INNER, hot, one, read, ref, resource, stack, value


@pytest.mark.parametrize("case", CASES)
def test_each_case_has_exactly_its_problems(case):
    data, kinds = CASES[case]
    assert [problem.kind for problem in read(data)[1]] == kinds


def test_text_and_maps_are_both_read_into_what_heat_takes():
    data = {
        "template": "heat_template_version: 2018-08-31",
        "environment": "parameter_defaults: {a: 1}",
        "files": {"run.sh": "true", **INNER},
        "timeout": 60,
        "delete_afterwards": True,
    }
    files = {"run.sh": "true", "inner.yaml": json.dumps(INNER["inner.yaml"])}
    template, environment = {"heat_template_version": "2018-08-31"}, {"parameter_defaults": {"a": 1}}
    assert read(data) == (Stack("smoke", template, environment, files, {}, 60, True), [])


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("provider-is-given-no-such-server", ["resources.install.properties.server", "'sever'", "'server'"]),
        ("provider-lacks-its-script", ["installer.yaml", "'install.sh'", "data.files"]),
        ("cycle", ["a -> b -> a"]),
        ("volume-twice", ["resources.plug", "resources.server", "twice", "at boot", "hot-plugs", "Keep"]),
    ],
)
def test_a_message_names_the_place_and_the_cure(case, words):
    (problem,) = read(CASES[case][0])[1]
    assert [word for word in words if word not in problem.message] == []


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({}, "template is required"),
        ({"template": "a: b\nc: [hush"}, "not valid YAML at its line"),
        ({"template": "a: b\n---\nc: d"}, "exactly one"),
        ({"template": "hush"}, "must be a map"),
        ({"template": "[" * 200 + "]" * 200}, "deep"),
        ({"template": hot(), "timeout": 0}, "at least 1"),
        ({"template": hot(), "files": {"a": 1}}, "must be text"),
        ({"template": hot(), "tempalte": 1}, "not a known key"),
    ],
)
def test_bad_input_is_one_problem_that_quotes_no_value(data, words):
    (problem,) = read(data)[1]
    assert words in problem.message
    assert "hush" not in problem.message


def test_a_name_that_heat_would_refuse_is_a_problem():
    assert "starts with a letter" in read({"template": hot()}, name="1st")[1][0].message


def test_a_provider_that_heat_fetches_is_not_looked_into():
    assert read(one(resource("http://127.0.0.1/provider.yaml")))[1] == []


def test_long_chains_and_wide_nesting_end():
    chain = {f"r{index}": value(ref(f"r{index + 1}")) for index in range(5000)} | {"r5000": value()}
    files = {f"{level}.yaml": hot({f"r{n}": resource(f"{level + 1}.yaml") for n in range(50)}) for level in range(30)}
    problems = read(stack(hot(chain | {"top": resource("0.yaml")}), files))[1]
    assert problems and all("more than 20 deep" in problem.message for problem in problems)


def places(container):
    for key, inner in container.items() if isinstance(container, dict) else enumerate(container):
        yield container, key
        if isinstance(inner, dict | list):
            yield from places(inner)


@settings(max_examples=300)
@given(st.sampled_from(sorted(CASES)), st.data())
def test_any_wrong_value_gives_problems_and_no_crash(case, choices):
    data = copy.deepcopy(CASES[case][0])
    container, key = choices.draw(st.sampled_from(list(places(data))))
    container[key] = choices.draw(st.sampled_from([None, 1, "", "a.yaml", [], [[]], {}, {"get_attr": []}, ref({})]))
    found, problems = read(data)
    assert all(problem.name == found.name for problem in problems)


def test_the_example_in_the_manual_is_valid():
    example = (ROOT / "docs/stacks.md").read_text().split("```yaml\n")[1].split("```")[0]
    assert read(yaml.safe_load(example)["data"])[1] == []
