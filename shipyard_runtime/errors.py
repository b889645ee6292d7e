"""Refusals of a request. `title` and the text become an error reply's message and reason."""

from collections.abc import Sequence

from deployment_strategies.errors import ShipyardError
from shipyard_design.problems import Problem


class Rejection(ShipyardError):
    status: int
    error_type = "ApiError"

    def __init__(self, title: str, reason: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(reason)
        self.title, self.problems = title, tuple(problems)


class Invalid(Rejection):
    status = 400


class Unauthenticated(Rejection):
    status = 401


class Denied(Rejection):
    status = 403


class NotFound(Rejection):
    status = 404


class Conflict(Rejection):
    status = 409


class TooLarge(Rejection):
    status = 413


class Broken(Rejection):
    status = 500


class NotReady(Rejection):
    status = 503
