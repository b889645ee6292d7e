"""`shipyard watch`, `retry` and `rollback`."""

import click

from deployment_strategies.errors import ShipyardError
from shipyard_cli import following, output, rollout_text, session
from shipyard_cli.action_text import action_table
from shipyard_cli.arguments import ActionCommand, action_argument
from shipyard_cli.client import Client
from shipyard_cli.replies import NewAction, has_changes, has_ended

LOOK_BACK = 100


def _running_or_latest(client: Client) -> NewAction:
    if not (latest := client.actions(LOOK_BACK)):
        raise ShipyardError("no action has been started yet")
    running = [action for action in latest if not has_ended(action)]
    # A test or a dry run may have started beside the rollout, which is then the one that began first.
    return running[-1] if running else latest[0]


def _follow(ctx: click.Context, verb: str, action: NewAction) -> None:
    output.confirm(ctx, f"{verb} {rollout_text.title(action)}.")
    following.follow_and_exit(ctx, session.client(ctx), action["id"], following.terminal_or_plain())


@click.command(cls=ActionCommand)
@action_argument(required=False)
@click.pass_context
def watch(ctx: click.Context, action_id: str | None) -> None:
    """Follow an action until it ends.

    The default is the running action, or else the latest. It shows each group's progress, what holds it up, the
    failures and the time left; when piped, as a line for each change. Exits 1 if the action fails. Ctrl-C leaves the
    action running.
    """
    client = session.client(ctx)
    _follow(ctx, "Watching", client.action(action_id) if action_id else _running_or_latest(client))


@click.command(cls=ActionCommand)
@action_argument()
@click.option("--wait", is_flag=True, help="Follow the new action. Exits 1 if it fails.")
@click.pass_context
def retry(ctx: click.Context, action_id: str, wait: bool) -> None:
    """Run again what failed or never started.

    This starts a new action, with the parameters and the revision of one that has ended.
    """
    action = session.client(ctx).retry(action_id)
    if wait:
        _follow(ctx, "Started", action)
    else:
        output.show(ctx, action, lambda action: action_table([action]))


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.pass_context
def rollback(ctx: click.Context, yes: bool) -> None:
    """Apply the last successful revision again.

    Shows how it differs from the revision last applied, asks, then starts rollback_site and follows it. Labels and
    software go back; no node is reinstalled.
    """
    from shipyard_design.changes import format_changes

    client, beside_json = session.client(ctx), output.output_format(ctx) != "cli"
    diff = client.diff("applied", "rollback")
    output.say(f"From the revision last applied to the last successful one:\n{format_changes(diff)}\n", err=beside_json)
    if not has_changes(diff):
        output.say("To undo an update that succeeded, commit the earlier documents and update again.", err=beside_json)
    if not yes:
        click.confirm("Roll back?", abort=True, err=beside_json)
    _follow(ctx, "Started", client.create_action("rollback_site"))
