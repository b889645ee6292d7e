"""What the client raises."""

from deployment_strategies.errors import ShipyardError
from shipyard_cli.replies import Status


class ClientError(ShipyardError):
    """A request could not be made, or did not succeed."""


class Unreachable(ClientError):
    """No reply came, or only a gateway's. The request may or may not have taken effect."""


class ApiError(ClientError):
    """The server answered with an error. `status` is its envelope."""

    def __init__(self, method: str, code: int, status: Status) -> None:
        super().__init__(": ".join(filter(None, (status.get("message"), status.get("reason")))))
        self.method, self.code, self.status = method, code, status


class NoChange(ApiError):
    """An upload equals what is committed, or there is nothing to commit."""
