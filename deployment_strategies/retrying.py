"""Asks again through an outage."""

from collections.abc import Callable
from typing import TypeVar

from deployment_strategies.errors import Unavailable
from deployment_strategies.jobs import PATIENCE
from deployment_strategies.ledger import Ledger
from deployment_strategies.progress import Clock

T = TypeVar("T")
RETRY_INTERVAL_S = 10


def patiently(call: Callable[[], T], deadline: float, limit: str, clock: Clock, ledger: Ledger) -> T:
    """`limit` names the parameter behind the deadline. The call must be safe to repeat."""
    attempts = 0
    while True:
        ledger.before_acting()
        try:
            return call()
        except Unavailable as outage:
            attempts += 1
            if attempts >= PATIENCE and clock.now() >= deadline:
                raise Unavailable(f"gave up after {limit}: {outage}") from outage
            if attempts == 1:
                ledger.tell(f"Will try again: {outage}")
        again = clock.now() + RETRY_INTERVAL_S
        while clock.now() < again:
            ledger.before_acting()
            clock.sleep_until(again)
