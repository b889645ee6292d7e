"""Commands that steer a running action."""

import click

from shipyard_cli import output, session
from shipyard_cli.arguments import ActionCommand, action_argument
from shipyard_cli.errors import ClientError
from shipyard_cli.replies import Verb
from shipyard_cli.text import one_line


def _submit(ctx: click.Context, action_id: str, verb: Verb) -> None:
    session.client(ctx).control(action_id, verb)
    output.confirm(ctx, f"{verb} successfully submitted for action {action_id}")


@click.command(cls=ActionCommand)
@action_argument()
@click.pass_context
def stop(ctx: click.Context, action_id: str) -> None:
    """End an action as Failed.

    Work that the provisioner has begun goes on. This prints it, and the next action adopts it.
    """
    _submit(ctx, action_id, "stop")
    try:
        notes = [
            note["note_val"] for note in session.client(ctx).action(action_id)["notes"] if note["sub_type"] == "Stopped"
        ]
    except ClientError as error:
        notes = [f"It is stopped, but what is still running could not be read: {error}"]
    for note in notes:
        output.confirm(ctx, one_line(note))


@click.command(cls=ActionCommand)
@action_argument()
@click.pass_context
def pause(ctx: click.Context, action_id: str) -> None:
    """Start no new work in an action.

    Work under way is followed to its end.
    """
    _submit(ctx, action_id, "pause")


@click.command(cls=ActionCommand)
@action_argument()
@click.pass_context
def unpause(ctx: click.Context, action_id: str) -> None:
    """Let a paused action go on."""
    _submit(ctx, action_id, "unpause")


@click.group(commands=[stop, pause, unpause])
def control() -> None:
    """Stop, pause or unpause an action.

    These are the commands of the same names.
    """


def _decision(name: str, approved: bool, summary: str) -> click.Command:
    @click.command(name, cls=ActionCommand, help=summary)
    @action_argument()
    @click.argument("gate", metavar="NAME")
    @click.option("--reason", help="Kept in the audit, and shown with the gate.")
    @click.pass_context
    def decide(ctx: click.Context, action_id: str, gate: str, reason: str | None) -> None:
        reply = session.client(ctx).decide(action_id, gate, approved, reason)
        output.show(ctx, reply, lambda _: f"{gate} is {'approved' if approved else 'rejected'} in action {action_id}")

    return decide


approve = _decision("approve", True, "Pass an approval gate.")
reject = _decision("reject", False, "Fail an approval gate.\n\nIts group fails with it.")
