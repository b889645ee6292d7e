"""`shipyard diff`."""

from pathlib import Path
from typing import Any, get_args

import click

from shipyard_cli import output, session
from shipyard_cli.replies import Version, has_changes
from shipyard_design.changes import format_changes
from shipyard_design.parsing import join_for_upload

VERSIONS = (*get_args(Version), "applied", "rollback")


class _VersionName(click.Choice[str]):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        # As in the flags of `get configdocs`, hyphens will do.
        return super().convert(value.replace("-", "_"), param, ctx)


@click.command(epilog=f"VERSION is one of: {', '.join(VERSIONS)}.")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--from", "old", type=_VersionName(VERSIONS), default="committed", metavar="VERSION", help="Default: committed."
)
@click.option("--to", "new", type=_VersionName(VERSIONS), metavar="VERSION", help="Default: buffer, or the PATHs.")
@click.option("--collection", metavar="NAME", help="The PATHs are only this collection, and not the whole site.")
@click.option("--exit-code", is_flag=True, help="Exit 1 if anything differs.")
@click.pass_context
def diff(
    ctx: click.Context, paths: tuple[Path, ...], old: str, new: str | None, collection: str | None, exit_code: bool
) -> None:
    """Show what differs between versions or local files.

    Compares rendered documents, and names the nodes and charts that the difference reaches. Secrets stay redacted, and
    nothing is stored. The version `applied` is that of the last site action to end, and `rollback` the one that
    `shipyard rollback` would apply.
    """
    if paths and new:
        raise click.UsageError("Give PATH or --to, not both.")
    if collection and not paths:
        raise click.UsageError("--collection needs a PATH.")
    client = session.client(ctx)
    changes = (
        client.diff_documents(join_for_upload(paths), old, collection) if paths else client.diff(old, new or "buffer")
    )
    output.show(ctx, changes, format_changes)
    if exit_code and has_changes(changes):
        ctx.exit(1)
