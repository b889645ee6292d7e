"""The `shipyard` command. It imports only click until a command is chosen, which keeps it quick."""

import importlib
import io
import sys
from collections.abc import Callable
from typing import Any

import click

# By section of --help. Each command is the attribute of that name in that module.
COMMANDS = {
    "Deploy and follow": {
        "deploy": ("deploy_command", "Upload, commit and deploy a site, and follow it."),
        "watch": ("follow_commands", "Follow an action until it ends."),
        "approve": ("control_commands", "Pass an approval gate."),
        "reject": ("control_commands", "Fail an approval gate."),
        "pause": ("control_commands", "Start no new work in an action."),
        "unpause": ("control_commands", "Let a paused action go on."),
        "stop": ("control_commands", "End an action as Failed."),
        "control": ("control_commands", "Stop, pause or unpause an action."),
        "retry": ("follow_commands", "Run again what failed or never started."),
        "rollback": ("follow_commands", "Apply the last successful revision again."),
    },
    "Documents and actions": {
        "create": ("create_commands", "Upload documents or start an action."),
        "commit": ("create_commands", "Commit the buffered documents."),
        "get": ("get_commands", "List actions, documents and more."),
        "describe": ("describe_commands", "Show one action, step, note or workflow."),
        "logs": ("logs_command", "Print the log of a step."),
        "diff": ("diff_command", "Show what differs between versions or local files."),
    },
    "Without a server": {
        "validate": ("design_commands", "Check a site in local files."),
        "render": ("design_commands", "Print the rendered documents of local files."),
        "plan": ("plan_command", "Predict a rollout."),
        "example": ("stack_commands", "Copy an example site to start from."),
        "help": ("help_commands", "Explain actions, configdocs or logs."),
        "completion": ("help_commands", "Print the script that completes commands in a shell."),
    },
    "Run the service": {
        "standalone": ("stack_commands", "Run the API and Airflow on this machine."),
        "server": ("server_commands", "Run the API."),
        "migrate": ("server_commands", "Create or upgrade the store's tables."),
        "bootstrap": ("server_commands", "Create the first administrator."),
        "doctor": ("server_commands", "Check the settings and the back ends."),
        "backup": ("server_commands", "Write the store to a file."),
        "restore": ("server_commands", "Fill an empty store from a backup."),
        "keys": ("server_commands", "Make and rotate encryption keys."),
        "user": ("account_commands", "Manage the built-in users."),
        "token": ("account_commands", "Issue or revoke a token."),
    },
}
_ENTRIES = {name: entry for section in COMMANDS.values() for name, entry in section.items()}


def load(name: str) -> click.Command:
    command: click.Command = getattr(importlib.import_module(f"shipyard_cli.{_ENTRIES[name][0]}"), name)
    return command


class _Shipyard(click.Group):
    """Holds a placeholder for each command, which is enough for help, completion and suggestions."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, load(name) if name else None, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _ENTRIES))
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in section.items()])

    def invoke(self, ctx: click.Context) -> Any:
        from deployment_strategies.errors import ShipyardError

        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(1)
        except ShipyardError as error:
            from shipyard_cli.output import print_error

            print_error(ctx, error)
            ctx.exit(1)


def _setting(
    flag: str, variable: str, summary: str, **more: Any
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(flag, envvar=variable, show_envvar=True, help=summary, **more)


@click.group(
    "shipyard",
    cls=_Shipyard,
    commands=[click.Command(name, short_help=summary) for name, (_, summary) in _ENTRIES.items()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@_setting("--url", "SHIPYARD_URL", "The API's address. Default: the one in the login service's catalog.")
@_setting("--os-auth-token", "OS_AUTH_TOKEN", "A token, tried before the password.")
@_setting("--os-auth-url", "OS_AUTH_URL", "The login service, ending in /v3. Default: the API's own.")
@_setting("--os-username", "OS_USERNAME", "The user to log in as.")
@_setting("--os-password", "OS_PASSWORD", "The user's password. Other users of this machine can see a flag.")
@_setting("--os-user-domain-name", "OS_USER_DOMAIN_NAME", "The user's domain. Default: default.")
@_setting("--os-project-name", "OS_PROJECT_NAME", "The project to log in to.")
@_setting("--os-project-domain-name", "OS_PROJECT_DOMAIN_NAME", "The project's domain. Default: default.")
@_setting("--os-domain-name", "OS_DOMAIN_NAME", "A domain to log in to, in place of a project.")
@_setting("--os-cacert", "OS_CACERT", "The certificate authorities to trust, as PEM.", metavar="FILE")
@_setting(
    "--timeout",
    "SHIPYARD_TIMEOUT",
    "How long to wait for a reply. Default: 60, and 600 for documents and new actions.",
    type=click.IntRange(1, 86_400),
    metavar="SECONDS",
)
@click.option(
    "--output-format",
    type=click.Choice(["cli", "raw", "format"]),
    default="cli",
    help="Tables (the default), the reply itself, or the reply indented.",
)
@click.option("--verbosity", "-v", type=click.IntRange(0, 5), default=1, help="Which notes to show. Default: 1.")
@click.option("--context-marker", type=click.UUID, help="Marks this command's requests in the server's logs.")
@click.option("--debug/--no-debug", help="Print each request's address, status and time on stderr.")
@click.version_option(package_name="shipyard", message="shipyard %(version)s")
def main(**_: object) -> None:
    """Deploy bare-metal sites from YAML, group by group.

    To see it work on simulated hardware: shipyard deploy --simulate

    Exit status: 0 done, 1 refused or failed, 2 wrong usage.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
