"""Finds the API and keeps a valid token for it."""

from typing import Any
from urllib.parse import quote

import requests

from shipyard_cli.errors import ApiError, ClientError
from shipyard_cli.login import Grant, Login, log_in
from shipyard_cli.transport import Transport

API_PATH = "/api/v1.0"


class Connection:
    def __init__(self, transport: Transport, url: str | None, token: str | None, login: Login) -> None:
        self._transport, self._login = transport, login
        self._root = _root_of(url) if url else None
        self._token = token.strip() if token else None

    @property
    def _auth_url(self) -> str:
        if self._login.auth_url:
            return self._login.auth_url.rstrip("/")
        if self._root:
            return f"{self._root}/v3"
        raise ClientError("no server is set: set SHIPYARD_URL or OS_AUTH_URL, as the env file of `standalone` does")

    def issue_token(self) -> Grant:
        url = self._auth_url
        if not self._login.has_password:
            raise ClientError("logging in needs OS_USERNAME and OS_PASSWORD, or a token in OS_AUTH_TOKEN")
        return log_in(self._transport, url, self._login)

    def revoke_token(self, token: str) -> None:
        headers = {"X-Auth-Token": token, "X-Subject-Token": token}
        self._transport.send("DELETE", f"{self._auth_url}/auth/tokens", headers=headers)

    def send(self, method: str, *path: str, headers: dict[str, str | None], **parts: Any) -> requests.Response:
        route = "/".join(map(_segment, path))

        def attempt() -> requests.Response:
            self._prepare()
            signed = headers | {"X-Auth-Token": self._token}
            return self._transport.send(method, f"{self._root}{API_PATH}/{route}", headers=signed, **parts)

        may_have_expired = self._token is not None and self._login.has_password
        try:
            return attempt()
        except ApiError as error:
            # Keystone says 404 of a token that it does not know.
            if not (may_have_expired and (error.code == 401 or (error.code == 404 and self._root is None))):
                raise
        self._token = None
        return attempt()

    def _prepare(self) -> None:
        if self._token and self._root:
            return
        if self._token:
            grant = log_in(self._transport, self._auth_url, self._login, self._token)
        else:
            grant = self.issue_token()
            self._token = grant.token
        if not self._root:
            if not grant.api_url:
                raise ClientError("the catalog has no public endpoint of type shipyard; set SHIPYARD_URL")
            self._root = _root_of(grant.api_url)


def _root_of(url: str) -> str:
    return url.rstrip("/").removesuffix(API_PATH)


def _segment(name: str) -> str:
    # Servers decode %2F and resolve dots before they route, so no quoting keeps these inside one segment.
    if name in ("", ".", "..") or "/" in name:
        raise ClientError(f"{name!r} cannot be a name")
    return quote(name, safe="", errors="replace")
