"""Who is calling. Only a token says so; no other header is believed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from deployment_strategies.errors import ShipyardError
from shipyard_runtime.runtime import Runtime
from shipyard_store.accounts import Accounts


@dataclass(frozen=True)
class Caller:
    name: str
    roles: Sequence[str] = ()
    attributes: Mapping[str, str | bool] = field(default_factory=dict)  # what else a policy rule can test


ANONYMOUS = Caller("anonymous")


@dataclass(frozen=True)
class Authority:
    url: str  # where a client gets a token
    identify: Callable[[str], Caller]  # ANONYMOUS for a token that is not valid


def authority(runtime: Runtime) -> Authority:
    settings = runtime.settings
    if settings.auth.mode == "builtin":
        accounts = Accounts(runtime.database)

        def identify(token: str) -> Caller:
            user = session.user if (session := accounts.session(token)) else None
            return Caller(user.name, user.roles, {"user_id": user.name}) if user else ANONYMOUS

        return Authority(f"{settings.public_url.rstrip('/')}/v3", identify)
    if not settings.keystone:
        raise ShipyardError("auth.mode is keystone, which needs the keystone section of the settings")
    try:
        from shipyard_api.keystone import TokenChecker
    except ModuleNotFoundError:
        raise ShipyardError("auth.mode is keystone, which needs Shipyard's keystone extra installed") from None
    return Authority(
        settings.keystone.auth_url, TokenChecker(settings.keystone, settings.auth.keystone_cache_s).identify
    )
