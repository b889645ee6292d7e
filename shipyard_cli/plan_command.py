"""`shipyard plan`."""

import gc
import json
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

if TYPE_CHECKING:
    from shipyard_backends.simulator.scenario import Scenario
    from shipyard_design.site import Site

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--scenario", "scenario_file", type=FILE, help="Durations and faults of the hardware.")
@click.option("--learnt", is_flag=True, help="Take the durations from this site's earlier runs. Asks the API.")
@click.option(
    "--fail", "failures", metavar="NODE[:PHASE]", multiple=True, help="What if it fails? Default phase: deploy."
)
@click.option(
    "--fail-rack", "racks", metavar="RACK", multiple=True, help="What if no node of this rack can be prepared?"
)
@click.option(
    "--action",
    type=click.Choice(["deploy_site", "redeploy_site", "redeploy_server"]),
    default="deploy_site",
    show_default=True,
)
@click.option("--param", "parameters", metavar="KEY=VALUE", multiple=True, help="A parameter of that action.")
@click.option("--json", "as_json", is_flag=True, help="Print the prediction as JSON.")
@click.option("--html", "page", type=click.Path(dir_okay=False, path_type=Path), help="Also write it as a web page.")
@click.pass_context
def plan(
    context: click.Context,
    paths: tuple[Path, ...],
    scenario_file: Path | None,
    learnt: bool,
    failures: tuple[str, ...],
    racks: tuple[str, ...],
    action: str,
    parameters: tuple[str, ...],
    as_json: bool,
    page: Path | None,
) -> None:
    """Predict a rollout by running the engine on simulated hardware. Needs no server."""
    if learnt and scenario_file:
        raise click.UsageError("give --scenario or --learnt; `shipyard get durations` prints a scenario to edit")
    if any("=" not in parameter for parameter in parameters):
        raise click.UsageError("--param takes KEY=VALUE")
    # A large site is millions of objects that all live until the exit.
    gc.disable()
    context.call_on_close(gc.enable)
    from shipyard_backends.simulator.scenario import Scenario, load_scenario
    from shipyard_cli.plan_text import describe_plan
    from shipyard_design.parsing import read_paths
    from shipyard_design.site import load_site
    from shipyard_design.strategy import UNREACHABLE_MINIMUM
    from shipyard_runtime.parameters import read_parameters, scope_of
    from shipyard_runtime.prediction import predict

    site = load_site(read_paths(paths), frozenset({UNREACHABLE_MINIMUM}))
    scenario = load_scenario(scenario_file)
    scenario.check_names(site.nodes, scenario_file)
    if learnt:
        from shipyard_cli import session

        scenario = Scenario(**session.client(context).durations())
    given = {key: value for key, _, value in (parameter.partition("=") for parameter in parameters)}
    scope = scope_of(action, read_parameters(action, given), site)
    report = predict(scope, _with_faults(scenario, site, failures, racks), site.genesis_host)
    source = "assumed" if not scenario.gives_durations else "learnt" if learnt else "scenario"
    report |= {"action": action, "durations": source, "notices": [f"{each.level}: {each}" for each in site.notices]}
    if page:
        from shipyard_runtime.view import write_page

        write_page(page, report)
    click.echo(json.dumps(report) if as_json else describe_plan(report, scenario))


def _with_faults(scenario: "Scenario", site: "Site", failures: tuple[str, ...], racks: tuple[str, ...]) -> "Scenario":
    from shipyard_backends.simulator.scenario import Failure
    from shipyard_runtime.parameters import refuse_unknown

    refuse_unknown("--fail-rack", "rack", racks, sorted({node.rack for node in site.nodes.values() if node.rack}))
    phases = {node.name: "prepare" for node in site.nodes.values() if node.rack in racks}
    for failure in failures:
        name, _, phase = (
            failure.rpartition(":") if ":" in failure and failure not in site.nodes else (failure, "", "deploy")
        )
        if phase not in get_args(Failure):
            raise click.UsageError(f"--fail {failure}: the phase is one of {', '.join(get_args(Failure))}")
        phases[name] = phase
    refuse_unknown("--fail", "node", phases, site.nodes)
    scripts = {
        name: scenario.script(name).model_copy(update={"fail": phase, "hang": None}) for name, phase in phases.items()
    }
    return scenario.model_copy(update={"nodes": scenario.nodes | scripts})
