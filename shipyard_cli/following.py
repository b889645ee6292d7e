"""Follows an action to its end, for `deploy`, `watch`, `rollback` and `--wait`."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NoReturn

import click

from shipyard_cli import estimate, output, rollout_text
from shipyard_cli.client import Client
from shipyard_cli.displays import Display, Moment, PlainDisplay
from shipyard_cli.patience import POLL_S, patiently
from shipyard_cli.replies import Json, has_ended
from shipyard_cli.summary import summary

QUICKEST_POLL_S = 0.25


def terminal_or_plain() -> Display:
    if not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        return PlainDisplay(output.say)
    from shipyard_cli.live_display import LiveDisplay

    return LiveDisplay()


def moments(client: Client, action_id: str, tell: Callable[[str], None]) -> Iterator[Moment]:
    """The last one is of the action's end."""
    rollout: Json = {}
    durations: Json = {"defaults": {}, "nodes": {}}
    etag, read_at, learnt_at = None, 0.0, None
    while True:
        began = time.monotonic()
        # In this order, an action that has ended comes with its final rollout.
        action = patiently(lambda: client.action(action_id), tell)
        fresh, etag = patiently(
            partial(client.rollout_if_changed, action_id, None if has_ended(action) else etag), tell
        )
        if fresh is not None:
            rollout, read_at = fresh, time.monotonic()
        if has_ended(action):
            yield Moment(action, rollout, durations)
            return
        ended = sum(group["stage"] in rollout_text.ENDED for group in rollout["groups"].values())
        # On a new site, the first group to end is the first measurement.
        if ended != learnt_at and rollout["groups"] and estimate.is_assumed(rollout, durations):
            durations, learnt_at = patiently(client.durations, tell), ended
        since = (time.monotonic() - read_at) * rollout["speed"] if _has_begun(rollout) else 0
        busy_s = time.monotonic() - began
        yield Moment(action, rollout | {"elapsed_s": rollout["elapsed_s"] + since}, durations)
        # A large rollout is asked for less often, so that watching it never keeps the API busy.
        time.sleep(max(QUICKEST_POLL_S, POLL_S / rollout["speed"], min(2 * busy_s, 5 * POLL_S)))


def _has_begun(rollout: Json) -> bool:
    return any(each["start_s"] is not None for each in (*rollout["groups"].values(), *rollout["gates"]))


def follow(
    client: Client, action_id: str, display: Display, attend: Callable[[Moment], None] = lambda _: None
) -> Moment:
    try:
        for moment in moments(client, action_id, display.tell):
            display.show(moment)
            attend(moment)
    finally:
        display.close()
    display.tell("\n" + summary(moment.action, moment.rollout))
    return moment


def follow_and_exit(ctx: click.Context, client: Client, action_id: str, display: Display) -> NoReturn:
    """Under a JSON output format, it shows nothing until it prints the ended action."""
    as_text = output.output_format(ctx) == "cli"
    try:
        last = follow(client, action_id, display if as_text else PlainDisplay(lambda _: None))
    except KeyboardInterrupt:
        output.say(
            f"\nThe action goes on. Follow it with `shipyard watch {action_id}`, or end it with "
            f"`shipyard stop action {action_id}`.",
            err=True,
        )
        raise
    if not as_text:
        output.show(ctx, last.action, str)
    ctx.exit(exit_status(last))


def exit_status(last: Moment) -> int:
    return 0 if last.action["action_lifecycle"] == "Complete" else 1
