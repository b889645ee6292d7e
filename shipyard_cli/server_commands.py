"""Commands for whoever runs the server. They read its settings, and talk to the store and the back ends directly."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deployment_strategies.errors import ShipyardError

if TYPE_CHECKING:
    from shipyard_runtime.runtime import Runtime


def with_runtime(command: Callable[..., None]) -> Callable[..., None]:
    @click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="The settings file.  [default: $SHIPYARD_CONFIG]",
    )
    @click.option("--home", type=click.Path(file_okay=False, path_type=Path), help="Use a standalone stack's settings.")
    @functools.wraps(command)
    def run(config: Path | None, home: Path | None, **options: Any) -> None:
        import sqlalchemy as sa

        from shipyard_runtime.runtime import Runtime
        from shipyard_runtime.settings import load_settings
        from shipyard_runtime.stack.home import Home

        if config and home:
            raise click.UsageError("give --config or --home, not both")
        state = Home(home).stored_state() if home else None
        if home and not state:
            raise ShipyardError(
                f"{home} has no stack.json. To restore a backup, copy in the old one; for a new site, start "
                f"`shipyard standalone --home {home}` once"
            )
        try:
            command(Runtime(Home(home).settings(state) if home and state else load_settings(config)), **options)
        except sa.exc.DBAPIError as error:
            raise ShipyardError(f"the store: {str(error.orig).strip()}") from None

    return run


@click.command()
@with_runtime
def server(runtime: "Runtime") -> None:
    """Run the API under gunicorn."""
    from shipyard_api.server import serve

    serve(runtime.settings)


@click.command()
@with_runtime
def migrate(runtime: "Runtime") -> None:
    """Create the store's tables, or bring them up to date."""
    from shipyard_store import schema

    schema.migrate(runtime.database)
    click.echo("The store is up to date.")


@click.command()
@click.argument("name", default="admin")
@click.option("--password-file", type=click.File(), help="Read the password from here, or - for stdin; do not ask.")
@click.option("--reset", is_flag=True, help="If the user exists, set this password.")
@with_runtime
def bootstrap(runtime: "Runtime", name: str, password_file: Any, reset: bool) -> None:
    """Create the first administrator, with no login."""
    from shipyard_store.accounts import Accounts

    accounts = Accounts(runtime.database)
    if (exists := accounts.exists(name)) and not reset:
        click.echo(f"User {name} exists already, and is unchanged.")
        return
    password = (
        password_file.readline().rstrip("\r\n")
        if password_file
        else click.prompt("Password", hide_input=True, confirmation_prompt=True)
    )
    if exists:
        accounts.set_password(name, password)
    else:
        accounts.create(name, password, ["admin"])
    click.echo(f"User {name} can log in.")


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@with_runtime
def doctor(runtime: "Runtime", paths: tuple[Path, ...]) -> None:
    """Check the settings, the store, Airflow and each back end, for the site in PATH or the committed one."""
    from shipyard_api.app import create_app
    from shipyard_design.site import load_paths
    from shipyard_runtime.doctor import examine

    create_app(runtime)  # It refuses the settings of authentication and policy that the server would.
    healthy = True
    for finding in examine(runtime, load_paths(paths) if paths else None):
        click.echo(f"{'FAIL' if finding.advice else 'ok':5}{finding.name}: {finding.text}")
        if finding.advice:
            click.echo(f"     To fix: {finding.advice}")
            healthy = False
    if not healthy:
        raise SystemExit(1)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@with_runtime
def backup(runtime: "Runtime", file: Path) -> None:
    """Write the whole store to a new FILE. The stack may keep running."""
    from shipyard_store.backup import back_up

    click.echo(f"Wrote {back_up(runtime.database, file)} rows to {file}. It opens only with today's encryption keys.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@with_runtime
def restore(runtime: "Runtime", file: Path) -> None:
    """Fill an empty store, SQLite or PostgreSQL, from a backup."""
    from shipyard_store import backup

    click.echo(f"Restored {backup.restore(runtime.database, file)} rows.")


@click.group()
def keys() -> None:
    """Make and rotate the keys that encrypt the store."""


@keys.command()
def new() -> None:
    """Print a new key for `encryption_keys`."""
    from shipyard_store.sealing import new_key

    click.echo(new_key())


@keys.command()
@with_runtime
def rotate(runtime: "Runtime") -> None:
    """Encrypt everything again with the first of `encryption_keys`."""
    from shipyard_store.rotation import reseal

    click.echo(f"{reseal(runtime.database)} values now use the first key. Drop the others once no action is running.")
