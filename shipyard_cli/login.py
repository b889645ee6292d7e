"""Logging in by Keystone's v3 protocol, which the API's built-in users speak as well."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from shipyard_cli.errors import ClientError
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


def log_in(transport: Transport, tokens_url: str, login: Login, token: str | None = None) -> Grant:
    reply = transport.send("POST", tokens_url, json=login.request(token), headers={"X-Auth-Token": token})
    try:
        granted = read_json(reply)["token"]
        urls = (
            endpoint["url"]
            for service in granted.get("catalog", ())
            for endpoint in service["endpoints"]
            if (service["type"], endpoint["interface"]) == ("shipyard", "public")
        )
        return Grant(reply.headers["X-Subject-Token"], granted["expires_at"], next(urls, None))
    except (KeyError, TypeError, AttributeError):
        raise ClientError("the login service sent no token; OS_AUTH_URL must end in /v3") from None
