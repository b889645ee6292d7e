"""What needs no server: rollout length, and render, validate and plan through the CLI and Python."""

import json
import runpy
import statistics
from dataclasses import replace
from pathlib import Path
from unittest import mock

from benchmarks.measuring import PARSE, SHIPYARD, Cost, command, heading, python, row
from deployment_strategies.policy import Policy
from deployment_strategies.rollout import Rollout
from shipyard_backends.simulator.scenario import Scenario
from shipyard_design.site import load_paths
from shipyard_runtime.parameters import Parameters, scope_of
from shipyard_runtime.prediction import MemoryJournal, predict, simulated_world

LOAD = (
    "import sys, pathlib; from shipyard_design.site import load_paths; site = load_paths([pathlib.Path(sys.argv[1])])"
)
PREDICT = f"""{LOAD}
from shipyard_backends.simulator.scenario import Scenario
from shipyard_runtime import parameters, prediction
prediction.predict(parameters.scope_of("deploy_site", parameters.Parameters(), site), Scenario())"""


def rollouts(cases_folder: Path, folder: Path) -> None:
    heading("Rollout length, in simulated time")
    write_case, ours, airships = runpy.run_path(str(cases_folder / "make_site.py"))["write_case"], [], []
    for case in json.loads((cases_folder / "makespan.json").read_bytes()):
        scope = scope_of("deploy_site", Parameters(), load_paths(write_case(case, folder / "case")[:1]))
        free, drydock = (
            Cost(predict(scope, Scenario(**case["scenario"], provisioner=limits))["makespan_s"])
            for limits in ({}, {"max_tasks": 1, "max_nodes": 64})
        )
        row(case["name"], free, "critical path", Cost(case["critical_path_s"]), 1.03)
        ahead = predict(replace(scope, policy=Policy(prepare_ahead=True)), Scenario(**case["scenario"]))["makespan_s"]
        bound = Cost(case["critical_path_prepare_ahead_s"])
        row(f"{case['name']}, with `prepare_ahead`", Cost(ahead), "its critical path", bound, 1.03)
        row(f"{case['name']}, with Drydock's limits", drydock, "Airship", Cost(case["shipyard_makespan_s"]), 1)
        ours.append(free.seconds)
        airships.append(case["shipyard_makespan_s"])
    row(
        "geometric mean",
        Cost(statistics.geometric_mean(ours)),
        "Airship",
        Cost(statistics.geometric_mean(airships)),
        0.5,
    )


def backend_calls(path: Path) -> int:
    """Those that the engine makes to the provisioner and to Kubernetes in one rollout."""
    scope = scope_of("deploy_site", Parameters(), load_paths([path]))
    world, _ = simulated_world(scope, Scenario())
    provisioner = mock.Mock(wraps=world.provisioner, traits=world.provisioner.traits)
    cluster = mock.Mock(wraps=world.cluster)
    Rollout("bench", scope, replace(world, provisioner=provisioner, cluster=cluster), MemoryJournal()).run()
    return len(provisioner.method_calls) + len(cluster.method_calls)


def documents(sites: dict[str, Path]) -> None:
    heading("Commands that need no server")
    row("`--help`", command(SHIPYARD, "--help", repeats=9), "importing click", python("import click", repeats=9), 2)
    plans = {}
    for name, path in sites.items():
        parse = python(PARSE, path)
        plans[name] = command(SHIPYARD, "plan", path, "--json")
        for work, cost, at_most in (
            ("`validate`", command(SHIPYARD, "validate", path), 3 if name == "seaworthy" else None),
            ("`render`", command(SHIPYARD, "render", path), None),
            ("`plan`", plans[name], 4 if name == "10000 nodes" else None),
            (
                "`plan --action redeploy_site`",
                command(SHIPYARD, "plan", path, "--action=redeploy_site", repeats=1),
                None,
            ),
            ("Python: load", python(LOAD, path, repeats=1), None),
            ("Python: load and predict", python(PREDICT, path, repeats=1), None),
        ):
            row(f"{work}, {name}", cost, "bare parse", parse, at_most)
    if "10000 nodes" in plans and "1000 nodes" in plans:
        row("`plan`, 10000 nodes", plans["10000 nodes"], "1000 nodes", plans["1000 nodes"], 12)
