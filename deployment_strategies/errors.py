"""Errors whose text is written for an operator. None of them may hold a secret."""


class ShipyardError(Exception):
    """Shown as it is, with no traceback."""


class BackendError(ShipyardError):
    """Names the outside system and gives its own words."""


class Unavailable(BackendError):
    """An outage, a timeout, a lock or a 5xx. The request may or may not have taken effect; asking again may help."""


class Refused(BackendError):
    """A permanent refusal. Asking again will not help."""


class Superseded(ShipyardError):
    """A newer copy of this step has taken over, or the action has ended. This copy must do nothing more."""
