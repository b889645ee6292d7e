import json
import math
import runpy

import pytest
import yaml
from click.testing import CliRunner

from deployment_strategies.errors import ShipyardError
from shipyard_cli.plan_command import plan
from tests.conftest import ROOT

SITE = ROOT / "examples/site"
DRYDOCK = {"max_tasks": 1, "max_nodes": 64}


def run(*words):
    result = CliRunner().invoke(plan, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def predict(*words):
    return json.loads(run(*words, "--json"))


def stages(report, kind):
    return {name: entry["stage"] for name, entry in report[kind].items()}


@pytest.fixture
def predict_case(shared, tmp_path):
    maker = runpy.run_path(str(shared / "rollout/make_site.py"))

    def predict_case(case, policy=None, **scenario):
        site, scenario_file = maker["write_case"](case | {"scenario": case["scenario"] | scenario}, tmp_path)
        if policy:
            extra = yaml.safe_dump(
                maker["document"]("shipyard/RolloutPolicy/v1", "policy", policy), explicit_start=True
            )
            site.write_text(site.read_text() + extra)
        report = predict(site, "--scenario", scenario_file)
        outcome = {"result": report["result"], "groups": stages(report, "groups"), "nodes": stages(report, "nodes")}
        assert outcome == case["expect"], case["name"]
        return report["makespan_s"]

    return predict_case


def test_every_recorded_outcome_is_airships(shared, predict_case):
    cases = json.loads((shared / "rollout/outcomes.json").read_text())
    assert len(cases) == 60
    for case in cases:
        predict_case(case)


def test_rollouts_follow_the_critical_path_and_beat_airships(shared, predict_case):
    gains = {}
    for case in json.loads((shared / "rollout/makespan.json").read_text()):
        makespan = predict_case(case)
        assert 1 <= makespan / case["critical_path_s"] <= 1.03
        assert 1 <= predict_case(case, {"prepare_ahead": True}) / case["critical_path_prepare_ahead_s"] <= 1.03
        on_drydock = predict_case(case, provisioner=DRYDOCK)
        assert case["shipyard_makespan_s"] / on_drydock >= (1.5 if case["name"] == "racks" else 1)
        gains[case["name"]] = case["shipyard_makespan_s"] / makespan
    assert math.prod(gains.values()) ** (1 / len(gains)) >= 2


def test_the_text_shows_nodes_tolerance_the_critical_path_and_its_assumptions():
    text = run(SITE)
    assert "compute-nodes-1: 4 nodes; after control-nodes; can absorb 1 failure\n      cmp11, cmp12" in text
    assert [line.split()[1] for line in text.splitlines() if line.startswith("*")] == [
        "ntp-node",
        "control-nodes",
        "compute-nodes-1",
    ]
    assert "Expected duration: 1h39m" in text
    assert "Durations are assumed" in text


def test_what_if_a_node_or_a_rack_fails():
    report = predict(SITE, "--fail", "ctl01:join")
    assert (report["result"], report["nodes"]["ctl01"]["phase"], stages(report, "nodes")["cmp11"]) == (
        "failed",
        "join",
        "NOT_STARTED",
    )
    report = predict(SITE, "--fail-rack", "rack01", "--fail", "cmp21")
    assert (report["result"], stages(report, "groups")["compute-nodes-1"]) == ("success", "FAILED")
    assert report["nodes"]["cmp21"]["phase"] == "deploy"


def test_a_rolling_reinstall_is_predicted():
    report = predict(SITE, "--action", "redeploy_site", "--param", "groups=control-nodes")
    assert report["makespan_s"] == 3 * (30 + 300 + 600 + 1200 + 180)
    assert predict(SITE, "--action", "redeploy_server", "--param", "target_nodes=ctl01,ctl02")["blockers"]


@pytest.mark.parametrize(("option", "value"), [("--fail", "ctl1"), ("--fail-rack", "rack1")])
def test_a_misspelt_name_is_refused(option, value):
    with pytest.raises(ShipyardError, match="Did you mean"):
        run(SITE, option, value)
