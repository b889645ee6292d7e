"""Rides out a restart of the API while something is being followed."""

from collections.abc import Callable
from typing import TypeVar

import tenacity

from shipyard_cli.errors import ApiError, Unreachable

T = TypeVar("T")

POLL_S = 1.0
PATIENCE_S = 600


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Unreachable) or (isinstance(error, ApiError) and error.code >= 500)


def patiently(read: Callable[[], T], tell: Callable[[str], None]) -> T:
    def announce(state: tenacity.RetryCallState) -> None:
        if state.attempt_number == 1 and state.outcome:
            tell(
                f"Lost the API; the action goes on. Trying for {PATIENCE_S // 60} minutes ({state.outcome.exception()})"
            )

    attempts = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        stop=tenacity.stop_after_delay(PATIENCE_S),
        wait=tenacity.wait_fixed(POLL_S),
        before_sleep=announce,
        reraise=True,
    )
    result = attempts(read)
    if attempts.statistics["attempt_number"] > 1:
        tell("The API is back")
    return result
