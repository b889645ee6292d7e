"""The embedded stack, and the example site that comes with the package."""

import contextlib
import importlib.resources
import shutil
import time
from pathlib import Path

import click

from deployment_strategies.errors import ShipyardError

PORT = click.IntRange(0, 65535)


def example_folder() -> Path:
    return Path(str(importlib.resources.files("shipyard_examples") / "site")).parent


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def example(folder: Path) -> None:
    """Copy the example site into a new FOLDER."""
    try:
        shutil.copytree(example_folder(), folder)
    except OSError as error:
        raise ShipyardError(f"cannot create {folder}: {error.strerror}") from None
    click.echo(f"Try: shipyard plan {folder / 'site'} --scenario {folder / 'scenario.yaml'}")


@click.command()
@click.option("--home", required=True, type=click.Path(file_okay=False, path_type=Path), help="Holds all state.")
@click.option("--port", type=PORT, default=9000, show_default=True, help="The API's port; 0 is any free one.")
@click.option("--airflow-port", type=PORT, help="The Airflow UI's port.  [default: the last one, or any free one]")
@click.option("--simulate", is_flag=True, help="Drive a simulated site instead of real back ends.")
@click.option(
    "--scenario",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="What the simulated site does. Kept in the home for later starts.",
)
@click.option(
    "--speed", type=click.FloatRange(0, 1e6, min_open=True), help="How many times faster simulated time runs."
)
def standalone(
    home: Path, port: int, airflow_port: int | None, simulate: bool, scenario: Path | None, speed: float | None
) -> None:
    """Run the API and Airflow on loopback until stopped, resuming whatever the home holds."""
    if (scenario or speed) and not simulate:
        raise click.UsageError("--scenario and --speed need --simulate")
    from shipyard_runtime.stack.supervisor import running

    click.echo("Starting the API and Airflow...")
    with contextlib.suppress(KeyboardInterrupt), running(home, port, simulate, scenario, speed, airflow_port) as stack:
        if stack.settings.simulator:
            click.echo(f"SIMULATED site, at {stack.settings.simulator.speed:g}x speed: no real server is touched.")
        elif not (stack.settings.provisioner or stack.settings.software):
            click.echo(f"No back end is configured, so actions are refused. Name them in {home / 'shipyard.yaml'}.")
        click.echo(f"Shipyard API  {stack.url}\n              log in with: . {home / 'env'}")
        click.echo(
            f"Airflow UI    {stack.airflow_url}\n              user admin; password AIRFLOW_UI_PASSWORD in that file"
        )
        click.echo("Ready. Ctrl-C stops it; running actions resume at the next start.")
        while True:
            time.sleep(3600)
    click.echo("Stopped.")
