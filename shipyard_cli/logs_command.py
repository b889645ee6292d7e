"""`shipyard logs`."""

import time
from functools import partial

import click

from shipyard_cli import output, session
from shipyard_cli.arguments import SlashGroup, action_option
from shipyard_cli.client import Client
from shipyard_cli.text import harmless

_ENDED = ("success", "skipped", "failed", "upstream_failed")


@click.group(cls=SlashGroup)
def logs() -> None:
    """Print the log of a step.

    The step can be named as `describe action` prints it: step/ID/STEP, or step/ID/STEP/TRY.
    """


@logs.command()
@click.argument("name", metavar="STEP")
@action_option
@click.option("--try", "-t", "attempt", type=click.IntRange(1), metavar="N", help="That try. Default: the latest.")
@click.option("--follow", "-f", is_flag=True, help="Go on printing until the step ends.")
@click.pass_context
def step(ctx: click.Context, name: str, action_id: str, attempt: int | None, follow: bool) -> None:
    """Print the log of a step of an action."""
    client = session.client(ctx)
    if follow:
        _follow(client, action_id, name, attempt)
    else:
        click.echo(harmless(client.log(action_id, name, attempt).text), nl=False)


def _follow(client: Client, action_id: str, name: str, only_try: int | None) -> None:
    from shipyard_cli.patience import POLL_S, patiently

    tell = partial(output.say, err=True)
    # The state is read before the log, so that a step's last lines are never missed.
    state = client.step(action_id, name)
    attempt, position = only_try or state["try_number"] or 1, 0
    while True:
        if state["try_number"] >= attempt or (only_try and state["state"] in _ENDED):
            log = patiently(partial(client.log, action_id, name, attempt, position), tell)
            click.echo(harmless(log.text), nl=False)
            position = log.position
        if state["try_number"] > attempt and not only_try:
            attempt, position = attempt + 1, 0
            tell(f"Try {attempt}:")
        elif state["try_number"] > attempt or state["state"] in _ENDED:
            return
        else:
            time.sleep(POLL_S)
            state = patiently(partial(client.step, action_id, name), tell)
