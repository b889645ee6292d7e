"""Lets one sender at a time move a node.

Ironic has no conditional request, and keeps retrying one that meets a lock. A second copy's transition could so land
after the first had ended, and be taken again. A sender therefore raises a flag, reads the node, and goes on only if the
node has not moved and no other flag is up. Flags are traits, since writers of those cannot overwrite each other.
"""

import secrets
from collections.abc import Callable
from time import time

from shipyard_backends.ironic.api import Api, NotNow, Rejected
from shipyard_backends.ironic.records import Record, digest

FLAG_PREFIX = "CUSTOM_SHIPYARD_TURN_"


def take_turn(api: Api, record: Record, send: Callable[[], None]) -> None:
    """Call `send` if the node is still as in `record`, and nobody else is about to."""
    if _live_flags(record):
        return None
    lower_dead_flags(api, record)
    # A sender that dies, or gets no reply, leaves its flag up for as long as its read and its request could take.
    flag = f"{_prefix(record)}{secrets.token_hex(8).upper()}_{int(time() + 2 * api.timeout_s) + 1}"
    api.add_trait(record, flag)
    fresh = api.node(record.uuid)
    if fresh and fresh.stands_like(record) and _live_flags(fresh) == [flag]:
        try:
            return send()
        except (NotNow, Rejected):
            api.remove_trait(record, flag)
            raise
    return api.remove_trait(record, flag)


def lower_dead_flags(api: Api, record: Record) -> None:
    live = _live_flags(record)
    for trait in record.traits:
        if trait.startswith(FLAG_PREFIX) and trait not in live:
            api.remove_trait(record, trait)


def _prefix(record: Record) -> str:
    return f"{FLAG_PREFIX}{digest(record.position).upper()}_"


def _live_flags(record: Record) -> list[str]:
    raised_here = (trait for trait in record.traits if trait.startswith(_prefix(record)))
    return [flag for flag in raised_here if int(flag.rpartition("_")[2]) > time()]
