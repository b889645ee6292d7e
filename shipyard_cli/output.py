"""Prints replies and errors in the chosen output format."""

import json
import sys
from collections.abc import Callable
from typing import TypeVar

import click

from deployment_strategies.errors import ShipyardError
from shipyard_cli.errors import ApiError, ClientError
from shipyard_cli.status_text import status_block
from shipyard_cli.text import harmless, without

T = TypeVar("T")

# These print a failed request on stdout, where Airship's scripts look for it.
_AIRSHIP_COMMANDS = ("create", "commit", "get", "describe", "logs", "stop", "pause", "unpause", "control")


def output_format(ctx: click.Context) -> str:
    return str(ctx.find_root().params["output_format"])


def _as_json(ctx: click.Context, reply: object) -> str:
    return json.dumps(reply) if output_format(ctx) == "raw" else json.dumps(reply, sort_keys=True, indent=4)


def show(ctx: click.Context, reply: T, as_text: Callable[[T], str]) -> None:
    click.echo(harmless(as_text(reply)) if output_format(ctx) == "cli" else _as_json(ctx, reply))


def say(text: str, err: bool = False) -> None:
    click.echo(harmless(text), err=err)


def confirm(ctx: click.Context, text: str) -> None:
    """Words of our own, which the JSON formats leave out."""
    if output_format(ctx) == "cli":
        say(text)


def show_documents(ctx: click.Context, documents: str) -> None:
    if output_format(ctx) == "format":
        import yaml

        documents = yaml.dump_all(
            yaml.load_all(documents, yaml.CSafeLoader), Dumper=yaml.CSafeDumper, indent=4, explicit_start=True
        )
    # A file must get every character as it is stored, in UTF-8 whatever the locale.
    is_terminal = sys.stdout.isatty()
    click.echo(harmless(documents) if is_terminal else documents.encode(), nl=not documents.endswith("\n"))


def print_error(ctx: click.Context, error: ShipyardError) -> None:
    text = _refusal_text(ctx, error) if isinstance(error, ApiError) else f"Error: {error}"
    if ctx.invoked_subcommand == "create":
        text = without(text, "action/")
    say(text, err=not (isinstance(error, ClientError) and ctx.invoked_subcommand in _AIRSHIP_COMMANDS))


def _refusal_text(ctx: click.Context, error: ApiError) -> str:
    if error.code == 401:
        return "Error: Command requires authentication. Check credential values"
    if error.code == 403:
        return f"Error: Unauthorized to perform this action.\nReason: {error.status.get('reason') or error}"
    if "details" not in error.status:
        return f"Error: {error}"
    if output_format(ctx) == "cli" or (error.method == "POST" and error.code in (400, 409)):
        return status_block(error.status, "Error")
    return _as_json(ctx, error.status)
