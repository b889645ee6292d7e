"""A typed client of Shipyard's API."""

import os
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, cast

import requests

from shipyard_cli import replies
from shipyard_cli.connection import Connection
from shipyard_cli.errors import Unreachable
from shipyard_cli.login import Grant, Login
from shipyard_cli.replies import Json, Version
from shipyard_cli.transport import Transport, read_json

BufferMode = Literal["rejectoncontents", "append", "replace"]
YAML = "application/x-yaml"
START_ATTEMPTS = 4
PAGE = 500


@dataclass(frozen=True)
class Log:
    text: str
    position: int  # pass it as `after` to get only what is newer


class Client:
    """Makes no request until it is used. Every method raises ClientError, or one of its kinds, when it fails."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        login: Login | None = None,
        cacert: str | None = None,
        timeout: float | None = None,
        context_marker: uuid.UUID | None = None,
        verbosity: int = 1,
    ) -> None:
        self._transport = Transport(cacert, timeout)
        self._connection = Connection(self._transport, url, token, login or Login())
        self._marker = str(context_marker) if context_marker else None
        self._verbosity = verbosity

    @classmethod
    def from_environment(cls) -> Self:
        """From SHIPYARD_URL, SHIPYARD_TIMEOUT and the OS_ variables, as the command reads them."""
        settings = {name.lower(): value for name, value in os.environ.items() if name.startswith("OS_")}
        timeout = float(os.environ.get("SHIPYARD_TIMEOUT") or 0)
        return cls.from_settings({**settings, "url": os.environ.get("SHIPYARD_URL"), "timeout": timeout})

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """From the command's global options, with underscores for hyphens."""
        return cls(
            settings.get("url"),
            settings.get("os_auth_token"),
            login=Login.from_settings(settings),
            cacert=settings.get("os_cacert") or None,
            timeout=settings.get("timeout"),
            context_marker=settings.get("context_marker"),
            verbosity=settings.get("verbosity", 1),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._transport.close()

    def _send(
        self, method: str, *path: str, query: Json | None = None, headers: Json | None = None, **parts: Any
    ) -> requests.Response:
        headers = {"X-Context-Marker": self._marker, **(headers or {})}
        params = {"verbosity": self._verbosity, **(query or {})}
        return self._connection.send(method, *path, headers=headers, params=params, **parts)

    def _get(self, *path: str, **query: Any) -> Any:
        return read_json(self._send("GET", *path, query=query))

    def _post_yaml(self, *path: str, body: bytes, query: Json) -> Any:
        return read_json(self._send("POST", *path, query=query, headers={"Content-Type": YAML}, data=body, slow=True))

    def _newest(self, route: str, limit: int) -> list[Any]:
        found: list[Any] = []
        while len(found) < limit:
            query = {"limit": min(PAGE, limit - len(found)), "marker": found[-1]["id"] if found else None}
            reply = self._send("GET", route, query=query)
            found += (page := read_json(reply))
            if not page or "next" not in reply.links:
                break
        return found

    # Documents

    def upload(self, collection: str, documents: bytes, mode: BufferMode = "rejectoncontents") -> replies.Status:
        """Put a YAML stream in the buffer, as the whole of a collection. Raises NoChange if it is committed already."""
        query = {"buffermode": mode}
        return cast(replies.Status, self._post_yaml("configdocs", collection, body=documents, query=query))

    def empty_collection(self, collection: str, mode: BufferMode = "rejectoncontents") -> replies.Status:
        """Put the removal of a collection in the buffer."""
        query = {"buffermode": mode, "empty-collection": True}
        return cast(replies.Status, self._post_yaml("configdocs", collection, body=b"", query=query))

    def commit(self, force: bool = False, dry_run: bool = False) -> replies.Status:
        """Raises NoChange if the buffer is empty."""
        query = {"force": force, "dryrun": dry_run}
        return cast(replies.Status, self._post_yaml("commitconfigdocs", body=b"", query=query))

    def collections(self, versions: Sequence[Version] = ("committed", "buffer")) -> list[replies.Collection]:
        return cast(list[replies.Collection], self._get("configdocs", versions=list(versions)))

    def documents(self, collection: str, version: Version = "buffer", cleartext_secrets: bool = False) -> str:
        return self._yaml("configdocs", collection, version=version, cleartext_secrets=cleartext_secrets)

    def rendered_documents(self, version: Version = "buffer", cleartext_secrets: bool = False) -> str:
        return self._yaml("renderedconfigdocs", version=version, cleartext_secrets=cleartext_secrets)

    def _yaml(self, *path: str, version: Version, cleartext_secrets: bool) -> str:
        query = {"version": version, "cleartext-secrets": cleartext_secrets}
        return _text(self._send("GET", *path, query=query, slow=True))

    def diff(self, old: str = "committed", new: str = "buffer") -> Json:
        """Each side is a Version, `applied` or `rollback`."""
        return cast(Json, read_json(self._send("GET", "diff", query={"from": old, "to": new}, slow=True)))

    def diff_documents(self, documents: bytes, old: str = "committed", collection: str | None = None) -> Json:
        """Compare `old` with a YAML stream that is the whole site, or just that collection. Stores nothing."""
        return cast(Json, self._post_yaml("diff", body=documents, query={"from": old, "collection": collection}))

    # Actions

    def create_action(
        self,
        name: str,
        parameters: Mapping[str, Any] | None = None,
        allow_intermediate_commits: bool = False,
        idempotency_key: str | None = None,
    ) -> replies.NewAction:
        body = {"name": name, "parameters": dict(parameters or {})}
        query = {"allow-intermediate-commits": allow_intermediate_commits}
        return self._start("actions", key=idempotency_key, json=body, query=query)

    def retry(self, action_id: str, idempotency_key: str | None = None) -> replies.NewAction:
        return self._start("actions", action_id, "retry", key=idempotency_key)

    def _start(self, *path: str, key: str | None, **parts: Any) -> replies.NewAction:
        """Every attempt carries one key, so however many replies are lost, one action starts."""
        import tenacity

        attempts = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Unreachable),
            stop=tenacity.stop_after_attempt(START_ATTEMPTS),
            wait=tenacity.wait_exponential(0.5),
            reraise=True,
        )
        headers = {"Idempotency-Key": key or str(uuid.uuid4())}
        try:
            reply = attempts(self._send, "POST", *path, headers=headers, slow=True, **parts)
        except Unreachable as error:
            raise Unreachable(f"{error}. `shipyard get actions` tells whether the action started") from None
        return cast(replies.NewAction, read_json(reply))

    def actions(self, limit: int | None = None) -> list[replies.Action]:
        """All of them, or the latest `limit`, newest first."""
        return cast(list[replies.Action], self._get("actions") if limit is None else self._newest("actions", limit))

    def action(self, action_id: str) -> replies.ActionDetail:
        return cast(replies.ActionDetail, self._get("actions", action_id))

    def rollout(self, action_id: str) -> Json:
        return cast(Json, self._get("actions", action_id, "rollout"))

    def rollout_if_changed(self, action_id: str, etag: str | None) -> tuple[Json | None, str | None]:
        """The rollout and its tag, or None for the rollout while it is still the one that had `etag`."""
        reply = self._send("GET", "actions", action_id, "rollout", headers={"If-None-Match": etag})
        return (None, etag) if reply.status_code == 304 else (read_json(reply), reply.headers.get("ETag"))

    def step(self, action_id: str, step: str) -> replies.Step:
        return cast(replies.Step, self._get("actions", action_id, "steps", step))

    def log(self, action_id: str, step: str, try_number: int | None = None, after: int | None = None) -> Log:
        reply = self._send(
            "GET", "actions", action_id, "steps", step, "logs", query={"try": try_number, "after": after}
        )
        return Log(_text(reply), int(reply.headers.get("X-Shipyard-Log-Position", 0)))

    def validation(self, action_id: str, validation_id: str) -> replies.Validation:
        return cast(replies.Validation, self._get("actions", action_id, "validations", validation_id))

    def note_details(self, note_id: str) -> str:
        return _text(self._send("GET", "notedetails", note_id))

    def control(self, action_id: str, verb: replies.Verb) -> None:
        self._send("POST", "actions", action_id, "control", verb)

    def decide(self, action_id: str, gate: str, approved: bool, reason: str | None = None) -> Json:
        body: Json = {"approved": approved} | ({"reason": reason} if reason else {})
        return cast(Json, read_json(self._send("POST", "actions", action_id, "approvals", gate, json=body)))

    def signal_urls(self, action_id: str) -> dict[str, dict[str, str]]:
        return cast(dict[str, dict[str, str]], self._get("actions", action_id, "signal-urls"))

    def outputs(self, action_id: str) -> dict[str, Json]:
        return cast(dict[str, Json], self._get("actions", action_id, "outputs"))

    # The site

    def workflows(self, since: str | None = None) -> list[Json]:
        return cast(list[Json], self._get("workflows", since=since))

    def workflow(self, workflow_id: str) -> Json:
        return cast(Json, self._get("workflows", workflow_id))

    def site_statuses(self, filters: Sequence[str] = ()) -> dict[str, list[Json]]:
        return cast(dict[str, list[Json]], self._get("site_statuses", filters=",".join(filters) or None))

    def durations(self) -> Json:
        return cast(Json, self._get("durations"))

    def audit(self, limit: int = 100) -> list[replies.AuditEntry]:
        """Newest first."""
        return self._newest("audit", limit)

    # Accounts

    def users(self) -> list[replies.User]:
        return cast(list[replies.User], self._get("users"))

    def create_user(self, name: str, password: str, roles: Sequence[str]) -> None:
        self._send("POST", "users", json={"name": name, "password": password, "roles": list(roles)})

    def update_user(self, name: str, password: str | None = None, roles: Sequence[str] | None = None) -> None:
        changes = {"password": password, "roles": None if roles is None else list(roles)}
        self._send("PATCH", "users", name, json={key: value for key, value in changes.items() if value is not None})

    def delete_user(self, name: str) -> None:
        self._send("DELETE", "users", name)

    def revoke_user_tokens(self, name: str) -> None:
        self._send("DELETE", "users", name, "tokens")

    def issue_token(self) -> Grant:
        """A new token, for the password."""
        return self._connection.issue_token()

    def revoke_token(self, token: str) -> None:
        self._connection.revoke_token(token)


def _text(reply: requests.Response) -> str:
    return reply.content.decode(errors="replace")
