"""`shipyard create` and `shipyard commit`."""

from collections.abc import Callable
from pathlib import Path

import click

from shipyard_cli import output, session
from shipyard_cli.action_text import action_table
from shipyard_cli.client import BufferMode
from shipyard_cli.errors import NoChange
from shipyard_cli.replies import Status
from shipyard_cli.status_text import status_block
from shipyard_cli.text import without
from shipyard_runtime.catalog import ACTIONS


@click.group()
def create() -> None:
    """Upload documents or start an action."""


@click.group()
def commit() -> None:
    """Commit the buffered documents."""


def _report(ctx: click.Context, request: Callable[[], Status], done: str, unchanged: str) -> Status:
    try:
        status = request()
    except NoChange as refusal:
        # Not a failure, so that a script which is run again goes on to its action.
        reason = refusal.status.get("reason")
        status = {"status": "Success", "message": "No change", "reason": reason, "details": {"messageList": []}}
        done = unchanged
    output.show(ctx, status, lambda status: f"{done}\n{status_block(status)}")
    return status


def _read(filenames: tuple[Path, ...], directories: tuple[Path, ...], recurse: bool) -> bytes:
    from shipyard_design.parsing import join_for_upload
    from shipyard_design.problems import DesignError

    if bool(filenames) == bool(directories):
        raise click.UsageError("Give either --filename or --directory.")
    for path in filenames:
        if path.suffix.lower() not in (".yaml", ".yml"):
            raise click.UsageError(f"{path} is not a .yaml or .yml file.")
    try:
        return join_for_upload(filenames or directories, recurse)
    except DesignError as error:
        raise click.UsageError(str(error)) from None


@create.command("configdocs")
@click.argument("collection")
@click.option("--append", is_flag=True, help="Add the collection beside the others in the buffer.")
@click.option("--replace", is_flag=True, help="Discard what is in the buffer.")
@click.option(
    "--filename",
    "filenames",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A YAML file. Repeatable.",
)
@click.option(
    "--directory",
    "directories",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of YAML files. Repeatable.",
)
@click.option("--recurse", is_flag=True, help="Search the folders inside each --directory too.")
@click.option("--empty-collection", is_flag=True, help="Remove the collection. Files are ignored.")
@click.pass_context
def upload(
    ctx: click.Context,
    collection: str,
    append: bool,
    replace: bool,
    filenames: tuple[Path, ...],
    directories: tuple[Path, ...],
    recurse: bool,
    empty_collection: bool,
) -> None:
    """Put a collection of documents in the buffer.

    The files become the whole of COLLECTION. Without --append or --replace, the buffer must be empty. Documents that
    equal the committed ones change nothing, and the exit status is 0.
    """
    if append and replace:
        raise click.UsageError("Give --append or --replace, not both.")
    mode: BufferMode = "append" if append else "replace" if replace else "rejectoncontents"
    documents = None if empty_collection else _read(filenames, directories, recurse)
    client = session.client(ctx)

    def send() -> Status:
        if documents is None:
            return client.empty_collection(collection, mode)
        return client.upload(collection, documents, mode)

    unchanged = "Configuration documents are unchanged: they equal the committed ones."
    if _report(ctx, send, "Configuration documents added.", unchanged).get("status") == "Failure":
        ctx.exit(1)


@commit.command("configdocs")
@click.option("--force", "-f", is_flag=True, help="Commit even if validation fails.")
@click.option("--dryrun", is_flag=True, help="Validate, and commit nothing.")
@click.pass_context
def commit_buffer(ctx: click.Context, force: bool, dryrun: bool) -> None:
    """Validate the buffer and commit it.

    An empty buffer changes nothing, and the exit status is 0.
    """
    if force and dryrun:
        raise click.UsageError("Give --force or --dryrun, not both.")
    done = "were not committed. Currently in dryrun mode." if dryrun else "committed."
    status = _report(
        ctx,
        lambda: session.client(ctx).commit(force, dryrun),
        f"Configuration documents {done}",
        "Nothing to commit: the buffer is empty.",
    )
    if status.get("status") == "Failure" and not force:
        ctx.exit(1)


def _parameters(pairs: tuple[str, ...]) -> dict[str, str]:
    parameters: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise click.UsageError(f"--param takes KEY=VALUE, not {pair!r}.")
        if parameters.setdefault(key, value) != value:
            raise click.UsageError(f"{key} is given two values. A list has commas: {key}=a,b.")
    return parameters


@create.command("action", epilog=f"NAME is one of: {', '.join(ACTIONS)}.")
@click.argument("name", metavar="NAME", type=click.Choice(list(ACTIONS)))
@click.option("--param", "pairs", multiple=True, metavar="KEY=VALUE", help="A parameter. Repeatable.")
@click.option("--allow-intermediate-commits", is_flag=True, help="Start even if an earlier commit was never applied.")
@click.option("--wait", is_flag=True, help="Follow it, a line for each change. Exits 1 if it fails.")
@click.option("--dry-run", is_flag=True, help="For a redeploy: touch nothing, wait, and print every blocker.")
@click.pass_context
def start(
    ctx: click.Context, name: str, pairs: tuple[str, ...], allow_intermediate_commits: bool, wait: bool, dry_run: bool
) -> None:
    """Start an action on the committed documents.

    If the reply is lost, the request is repeated in a way that cannot start a second action.
    """
    parameters = _parameters((*pairs, "dry_run=true") if dry_run else pairs)
    if name == "redeploy_server" and not pairs:
        raise click.UsageError("redeploy_server needs --param target_nodes=NODE[,NODE...].")
    client = session.client(ctx)
    action = client.create_action(name, parameters, allow_intermediate_commits)
    waits = wait or dry_run
    if not waits or output.output_format(ctx) == "cli":
        output.show(ctx, action, lambda action: action_table([action]))
    if waits:
        from shipyard_cli import displays, following

        # Scripts take every `action/ID` in this command's output for the id, and run it on a terminal.
        display = displays.PlainDisplay(lambda text: output.say(without(text, "action/")))
        following.follow_and_exit(ctx, client, action["id"], display)
