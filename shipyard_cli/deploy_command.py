"""`shipyard deploy`: from local files to a deployed site."""

import sys
from pathlib import Path

import click

from deployment_strategies.errors import ShipyardError
from deployment_strategies.wording import listing
from shipyard_cli import following, rollout_text, session
from shipyard_cli.client import BufferMode, Client
from shipyard_cli.displays import Display, Moment
from shipyard_cli.errors import ApiError, NoChange
from shipyard_cli.output import output_format, say
from shipyard_cli.replies import has_changes
from shipyard_cli.status_text import entries_text
from shipyard_cli.text import one_line
from shipyard_design.parsing import join_for_upload
from shipyard_design.problems import DesignError, Level
from shipyard_design.site import Site, load_paths

EXAMPLE_SPEED, SPEED = 500, 100


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--collection", default="site", show_default=True, help="The collection that the documents become.")
@click.option("--replace", is_flag=True, help="Discard an uncommitted upload of this same collection.")
@click.option("--simulate", is_flag=True, help="Deploy on simulated hardware, through a temporary API and Airflow.")
@click.option("--scenario", type=click.Path(path_type=Path), metavar="FILE", help="What the simulated hardware does.")
@click.option(
    "--speed",
    type=click.FloatRange(0, 1e6, min_open=True),
    metavar="N",
    help=f"Run the simulated clock N times faster. Default: {SPEED}, and {EXAMPLE_SPEED} for the example.",
)
@click.pass_context
def deploy(
    ctx: click.Context,
    paths: tuple[Path, ...],
    collection: str,
    replace: bool,
    simulate: bool,
    scenario: Path | None,
    speed: float | None,
) -> None:
    """Upload, commit and deploy a site, and follow it.

    Each PATH is a YAML file or a folder. The site is checked first, and nothing is stored or started unless it is
    valid. Exits 1 if the action fails. Ctrl-C leaves a real deployment running.

    With --simulate and no PATH, it deploys the packaged example.
    """
    if not simulate and (scenario or speed):
        raise click.UsageError("--scenario and --speed need --simulate.")
    if not simulate and not paths:
        raise click.UsageError("Give the site's PATH, or try the example with --simulate.")
    if output_format(ctx) != "cli":
        raise click.UsageError("deploy prints only text; `create action --wait` has the other output formats.")
    if not paths:
        from shipyard_cli.stack_commands import example_folder

        paths, speed = (example_folder() / "site",), speed or EXAMPLE_SPEED
        scenario = scenario or example_folder() / "scenario.yaml"
    site, documents = _checked(paths), join_for_upload(paths)
    if simulate:
        ctx.exit(_simulate(site, documents, collection, scenario, speed or SPEED))
    client = session.client(ctx)
    _store(client, collection, documents, replace)
    following.follow_and_exit(ctx, client, _start(client), following.terminal_or_plain())


def _checked(paths: tuple[Path, ...]) -> Site:
    try:
        site = load_paths(paths)
    except DesignError as error:
        raise ShipyardError(f"the site is not valid, so nothing was stored or started:\n{error}") from None
    for notice in site.notices:
        if notice.level is Level.WARNING:
            say(f"Warning: {notice}", err=True)
    say(f"The site is valid: {site.sizes}.")
    return site


def _buffered(client: Client, collection: str) -> bool:
    """Whether the buffer holds this collection. A commit takes the whole buffer, so any other there is an error."""
    changed = [each["collection_name"] for each in client.collections() if each["new_status"] != "unmodified"]
    if others := [name for name in changed if name != collection]:
        raise ShipyardError(
            f"the buffer holds uncommitted changes to {listing(others)}, which deploy neither commits nor discards. "
            "See them with `shipyard diff`; `shipyard commit configdocs` commits them"
        )
    return bool(changed)


def _is_buffered_as(client: Client, collection: str, documents: bytes) -> bool:
    try:
        changes = client.diff_documents(documents, "buffer", collection)
    except ApiError as error:
        if error.code in (401, 403):
            raise
        return False  # What is buffered does not render, and these documents do.
    return not has_changes(changes)


def _store(client: Client, collection: str, documents: bytes, replace: bool) -> None:
    # With this mode the server refuses, should somebody fill the buffer after our look at it.
    mode: BufferMode = "rejectoncontents"
    if _buffered(client, collection):
        if not replace and not _is_buffered_as(client, collection, documents):
            raise ShipyardError(
                f"the buffer holds another, uncommitted upload of {collection}. See it with `shipyard diff`; "
                "deploy with --replace to discard it"
            )
        mode = "replace"
    try:
        client.upload(collection, documents, mode)
        _buffered(client, collection)
        status = client.commit()
    except NoChange as refusal:
        say(f"Nothing to commit. {refusal.status['reason']}.")
        return
    # Shipyard's own findings were printed by the local check; a back end's are new.
    status["details"]["messageList"] = [
        entry for entry in status["details"]["messageList"] if entry.get("level") == "Warning" and not entry.get("file")
    ]
    say("\n".join([*entries_text(status), f"Committed as the collection {collection}."]))


def _start(client: Client) -> str:
    action = client.create_action("deploy_site", allow_intermediate_commits=True)
    say(f"Started {rollout_text.title(action)}.")
    return action["id"]


def _simulate(site: Site, documents: bytes, collection: str, scenario: Path | None, speed: float) -> int:
    from shipyard_backends.simulator.scenario import load_scenario
    from shipyard_runtime.stack import supervisor

    load_scenario(scenario).check_names(site.nodes, scenario)
    say(f"Simulated: no real server is touched, and time runs {speed:g} times faster. Starting the API and Airflow.")
    with supervisor.temporary(scenario, speed) as running, Client(running.url, running.token) as client:
        _store(client, collection, documents, replace=False)
        display = following.terminal_or_plain()
        return following.exit_status(following.follow(client, _start(client), display, _Approver(client, display)))


class _Approver:
    """Nobody else can reach a temporary stack, so its approvals are settled here."""

    def __init__(self, client: Client, display: Display) -> None:
        self._client, self._display = client, display
        self._settled: set[str] = set()

    def __call__(self, moment: Moment) -> None:
        for gate in rollout_text.waiting_gates(moment.rollout):
            if gate["kind"] == "approval" and gate["name"] not in self._settled:
                self._settled.add(gate["name"])
                self._settle(moment.action["id"], gate["name"])

    def _settle(self, action_id: str, gate: str) -> None:
        if sys.stdin.isatty() and sys.stdout.isatty():
            self._display.close()
            approved, reason = click.confirm(f"Approve {one_line(gate)} in this simulation?", default=True), None
        else:
            approved, reason = True, "granted by the simulation, which has no terminal to ask on"
            self._display.tell(f"Approval {one_line(gate)} is {reason}.")
        try:
            self._client.decide(action_id, gate, approved, reason)
        except ApiError as error:
            if error.code != 409:
                raise
            self._display.tell(str(error))  # Its timeout runs on the fast clock.
