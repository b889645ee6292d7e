"""`shipyard get`. Scripts poll `get actions`, so this module imports nothing heavy at its top."""

from collections.abc import Callable
from typing import Any, cast, get_args

import click

from shipyard_cli import output, session
from shipyard_cli.action_text import action_table
from shipyard_cli.arguments import ActionCommand, action_argument
from shipyard_cli.replies import Collection, Json, Version
from shipyard_cli.text import one_line, paragraphs, titled_table

_VERSIONS = {
    "buffer": ("-b", "The uploaded documents that are not committed yet."),
    "committed": ("-c", "The latest commit."),
    "last_site_action": ("-l", "What the last site action applied."),
    "successful_site_action": ("-s", "What the last successful site action applied."),
}
_STATUSES = {
    "nodes_provision_status": ("Nodes Provision Status:", "Status", "status"),
    "machines_powerstate": ("Machines Power State:", "Power State", "power_state"),
}


@click.group()
def get() -> None:
    """List actions, documents and more."""


def _document_options(command: Callable[..., Any]) -> Callable[..., Any]:
    secrets = "Print secrets in clear. This needs its own permission, and is audited."
    command = click.option("--cleartext-secrets", is_flag=True, help=secrets)(command)
    for name, (short, summary) in reversed(_VERSIONS.items()):
        command = click.option(f"--{name.replace('_', '-')}", short, is_flag=True, help=summary)(command)
    return command


def _chosen(flags: dict[str, bool]) -> list[Version]:
    return [cast(Version, name) for name in get_args(Version) if flags[name]]


def _one_version(flags: dict[str, bool]) -> Version:
    first, *others = _chosen(flags) or ["buffer"]
    if others:
        raise click.UsageError("Give one of --buffer, --committed, --last-site-action and --successful-site-action.")
    return first


def _comparison(collections: list[Collection]) -> str:
    rows = [[each["collection_name"], each["base_status"], each["new_status"]] for each in collections]
    titles = [
        f"Comparing Base: {each['base_version']} (Deckhand revision {each['base_revision']})\n"
        f"        to New: {each['new_version']} (Deckhand revision {each['new_revision']})"
        for each in collections[:1]
    ]
    return paragraphs(*titles, titled_table(["Collection", "Base", "New"], rows))


@get.command()
@click.option("--collection", metavar="NAME", help="Print this collection's documents.")
@_document_options
@click.pass_context
def configdocs(ctx: click.Context, /, collection: str | None, cleartext_secrets: bool, **flags: bool) -> None:
    """Compare collections, or print one.

    Without --collection, it compares two versions: committed and buffer, unless two are given. With it, it prints the
    documents of one version, by default the buffer.
    """
    if collection is not None:
        output.show_documents(ctx, session.client(ctx).documents(collection, _one_version(flags), cleartext_secrets))
        return
    versions = _chosen(flags) or ["committed", "buffer"]
    if len(versions) != 2:
        raise click.UsageError("Give two versions to compare, or none; or give --collection and one version.")
    output.show(ctx, session.client(ctx).collections(versions), _comparison)


@get.command()
@_document_options
@click.pass_context
def renderedconfigdocs(ctx: click.Context, /, cleartext_secrets: bool, **flags: bool) -> None:
    """Print the rendered documents of a version, by default the buffer."""
    output.show_documents(ctx, session.client(ctx).rendered_documents(_one_version(flags), cleartext_secrets))


@get.command()
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the latest N.")
@click.pass_context
def actions(ctx: click.Context, limit: int | None) -> None:
    """List the actions, oldest first."""
    output.show(ctx, session.client(ctx).actions(limit), action_table)


@get.command()
@click.option("--since", metavar="TIME", help="An ISO 8601 time. Default: 30 days ago.")
@click.pass_context
def workflows(ctx: click.Context, since: str | None) -> None:
    """List the runs of the workflow engine."""
    output.show(
        ctx,
        session.client(ctx).workflows(since),
        lambda runs: titled_table(["Workflows", "State"], [[run["workflow_id"], run["state"]] for run in runs]),
    )


def _status_tables(statuses: dict[str, list[Json]]) -> str:
    return paragraphs(
        *(
            f"{title}\n"
            + titled_table(["Hostname", column], [[node["hostname"], node[key]] for node in statuses[name]])
            for name, (title, column, key) in _STATUSES.items()
            if name in statuses
        )
    )


@get.command("site-statuses")
@click.option(
    "--status-type",
    "-s",
    "types",
    multiple=True,
    metavar="TYPE",
    help="nodes-provision-status or machines-power-state. Repeatable. Default: both.",
)
@click.pass_context
def site_statuses(ctx: click.Context, types: tuple[str, ...]) -> None:
    """List each node's state in the provisioner."""
    output.show(ctx, session.client(ctx).site_statuses(types), _status_tables)


@get.command("signal-urls", cls=ActionCommand)
@action_argument()
@click.pass_context
def signal_urls(ctx: click.Context, action_id: str) -> None:
    """Print the URL of each wait condition, with a curl line.

    Whoever has a URL can pass or fail its gate, so this is audited.
    """

    def as_text(urls: dict[str, dict[str, str]]) -> str:
        each = (f"{one_line(gate)}:\n  {one_line(it['url'])}\n  {one_line(it['curl'])}" for gate, it in urls.items())
        return paragraphs(*each) or "This action has no wait condition."

    output.show(ctx, session.client(ctx).signal_urls(action_id), as_text)


def _as_yaml(value: Json) -> str:
    import yaml

    return yaml.dump(value, Dumper=yaml.CSafeDumper).removesuffix("\n")


@get.command(cls=ActionCommand)
@action_argument()
@click.pass_context
def outputs(ctx: click.Context, action_id: str) -> None:
    """Print the outputs of an action's Heat stacks, as YAML.

    They may hold secrets, so this is audited.
    """
    output.show(ctx, session.client(ctx).outputs(action_id), _as_yaml)


@get.command()
@click.pass_context
def durations(ctx: click.Context) -> None:
    """Print how long this site's nodes took, as a scenario for `plan --scenario`."""
    output.show(ctx, session.client(ctx).durations(), _as_yaml)


@get.command()
@click.option("--limit", type=click.IntRange(1), default=100, show_default=True, metavar="N", help="Only the latest N.")
@click.pass_context
def audit(ctx: click.Context, limit: int) -> None:
    """List who did what, newest first."""
    entries = session.client(ctx).audit(limit)
    rows = [
        [it["datetime"], it["user"], it["command"], it["action_id"] and f"action/{it['action_id']}", it.get("detail")]
        for it in entries
    ]
    output.show(ctx, entries, lambda _: titled_table(["Datetime", "User", "Command", "Action", "Detail"], rows))
