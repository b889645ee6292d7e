"""Logging in by Keystone's v3 protocol, which the API's built-in users speak as well."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from shipyard_cli.errors import ApiError, ClientError
from shipyard_cli.replies import Json
from shipyard_cli.transport import Transport, read_json


@dataclass(frozen=True)
class Login:
    auth_url: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    user_domain_name: str = "default"
    project_name: str | None = None
    project_domain_name: str = "default"
    domain_name: str | None = None

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "Login":
        """Each field is read from the key `os_<field>`."""
        return cls(**{each.name: value for each in fields(cls) if (value := settings.get(f"os_{each.name}"))})

    @property
    def has_password(self) -> bool:
        return bool(self.username and self.password)

    def request(self, token: str | None) -> Json:
        """The body that presents the token, or else the password."""
        user = {"name": self.username, "password": self.password, "domain": {"name": self.user_domain_name}}
        method, proof = ("token", {"id": token}) if token else ("password", {"user": user})
        auth: Json = {"identity": {"methods": [method], method: proof}}
        if self.project_name and self.domain_name:
            raise ClientError("OS_PROJECT_NAME and OS_DOMAIN_NAME cannot both be set")
        if self.project_name:
            auth["scope"] = {"project": {"name": self.project_name, "domain": {"name": self.project_domain_name}}}
        elif self.domain_name:
            auth["scope"] = {"domain": {"name": self.domain_name}}
        return {"auth": auth}


@dataclass(frozen=True)
class Grant:
    token: str = field(repr=False)
    expires_at: str
    api_url: str | None  # from the catalog


def log_in(transport: Transport, auth_url: str, login: Login, token: str | None = None) -> Grant:
    headers = {"X-Auth-Token": token}
    try:
        reply = transport.send("POST", f"{auth_url}/auth/tokens", json=login.request(token), headers=headers)
    except ApiError as error:
        if error.code != 404 or "details" in error.status:
            raise
        # Keystone says 404 of a token that has expired or been revoked.
        hint = "The token is no longer valid, or " * bool(token) + "OS_AUTH_URL does not end in /v3"
        raise ApiError("POST", 404, {"message": str(error), "reason": hint}) from None
    try:
        granted = read_json(reply)["token"]
        catalog = granted.get("catalog")
        if token and catalog is None:
            # With no project named, the new token is unscoped and has no catalog. The one presented has.
            catalog = read_json(transport.send("GET", f"{auth_url}/auth/catalog", headers=headers))["catalog"]
        urls = (
            endpoint["url"]
            for service in catalog or ()
            for endpoint in service["endpoints"]
            if (service["type"], endpoint["interface"]) == ("shipyard", "public")
        )
        return Grant(reply.headers["X-Subject-Token"], granted["expires_at"], next(urls, None))
    except (KeyError, TypeError, AttributeError):
        raise ClientError("the login service sent no token; OS_AUTH_URL must end in /v3") from None
