"""`shipyard describe`."""

import re

import click

from shipyard_cli import action_text, output, rollout_text, session
from shipyard_cli.arguments import SlashGroup, action_argument, action_option, checked_id, converting
from shipyard_cli.client import Client
from shipyard_cli.errors import ClientError


@click.group(cls=SlashGroup)
def describe() -> None:
    """Show one action, step, note or workflow.

    Each can be named as other commands print it: action/ID, step/ID/STEP, validation/ID/VALIDATION, notedetails/NOTE
    or workflow/WORKFLOW.
    """


def _findings(client: Client, action_id: str) -> list[object]:
    try:
        rollout = client.rollout(action_id)
    except ClientError as error:
        # A script that polls this command still gets the lifecycle and the steps.
        return [f"The rollout could not be read: {error}"]
    progress = [f"Rollout: {rollout_text.node_counts(rollout)}"] if rollout_text.has_moved_nodes(rollout) else []
    return [*progress, *rollout_text.holds(action_id, rollout), *rollout_text.failures(rollout)]


@describe.command()
@action_argument()
@click.pass_context
def action(ctx: click.Context, action_id: str) -> None:
    """Show an action's steps and notes, what holds it up, and what failed."""
    client = session.client(ctx)
    output.show(
        ctx, client.action(action_id), lambda it: action_text.action_description(it, _findings(client, action_id))
    )


@describe.command()
@click.argument("name", metavar="STEP")
@action_option
@click.pass_context
def step(ctx: click.Context, name: str, action_id: str) -> None:
    """Show a step of an action."""
    output.show(ctx, session.client(ctx).step(action_id, name), lambda it: action_text.step_description(action_id, it))


@describe.command()
@click.argument("validation_id", metavar="VALIDATION", callback=converting(checked_id))
@action_option
@click.pass_context
def validation(ctx: click.Context, validation_id: str, action_id: str) -> None:
    """Show a validation of an action."""
    output.show(ctx, session.client(ctx).validation(action_id, validation_id), action_text.validation_description)


@describe.command()
@click.argument("note_id", metavar="NOTE", callback=converting(checked_id))
@click.pass_context
def notedetails(ctx: click.Context, note_id: str) -> None:
    """Print the details behind a note."""
    details = session.client(ctx).note_details(note_id)
    output.say(details.replace("\\n", "\n") if output.output_format(ctx) == "cli" else details)


@describe.command()
@click.argument("workflow_id", metavar="WORKFLOW")
@click.pass_context
def workflow(ctx: click.Context, workflow_id: str) -> None:
    """Show a run of the workflow engine."""
    if not re.fullmatch(r".+__\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}", workflow_id):
        raise click.UsageError("A workflow id is NAME__YYYY-MM-DDTHH:MM:SS.ffffff, as `get workflows` prints it.")
    output.show(ctx, session.client(ctx).workflow(workflow_id), action_text.workflow_description)
