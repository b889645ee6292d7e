"""`shipyard help` and `shipyard completion`."""

import click
from click.shell_completion import get_completion_class

TOPICS = {
    "actions": """\
An action is a workflow on the committed documents: shipyard create action NAME [--param KEY=VALUE] [--wait]

deploy_site      Deploys the nodes that are not deployed yet, group by group, then the software.
update_site      The same, for a site that has nodes already.
update_software  Applies the software alone.
rollback_site    Applies the labels and software of the last successful revision again.
relabel_nodes    Applies the documents' labels to nodes. Needs target_nodes=NODE[,NODE...].
test_site        Runs the tests of the releases. Takes release=NAME; the default is all.
redeploy_server  Drains, wipes and reinstalls nodes. Needs target_nodes=NODE[,NODE...].
redeploy_site    Reinstalls a live site a few nodes at a time. Takes groups=... and exclude_nodes=....

Both redeploys take --dry-run, which lists every blocker and touches nothing.
One action runs at a time; test_site and dry runs may run beside it.""",
    "configdocs": """\
Documents are uploaded in named collections to a buffer, and the buffer is committed as a whole:

shipyard create configdocs site --directory=DIR --recurse
shipyard diff
shipyard commit configdocs

An upload replaces its whole collection. The buffer must be empty, unless --append adds to it or --replace
discards it. --empty-collection removes a collection.

`get configdocs` and `get renderedconfigdocs` read one of four versions: --buffer, --committed,
--last-site-action and --successful-site-action.""",
    "logs": """\
Each try of each step has a log. `shipyard describe action/ID` lists the steps.

shipyard logs step/ID/STEP           The latest try.
shipyard logs step/ID/STEP/2         The second try.
shipyard logs step/ID/STEP --follow  Goes on until the step ends.""",
}


@click.command()
@click.argument("topic", required=False, type=click.Choice(list(TOPICS)))
def help(topic: str | None) -> None:
    """Explain actions, configdocs or logs."""
    overview = f"shipyard help TOPIC explains one of: {', '.join(TOPICS)}.\nshipyard --help lists the commands."
    click.echo(TOPICS[topic] if topic else overview)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell.

    For bash, add this to ~/.bashrc: eval "$(shipyard completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(ctx.find_root().command, {}, "shipyard", "_SHIPYARD_COMPLETE").source())
