"""Requests to the API server, as plain JSON.

The `kubernetes` client supplies credentials and connections. Its models are left out: building them costs many
times what the request does, and they differ between its releases.
"""

import importlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

import urllib3
import yaml

from deployment_strategies.errors import BackendError, Refused, Unavailable
from shipyard_backends.settings import KubernetesSettings

Object = dict[str, Any]

PAGE_SIZE = 500
# Expired credentials, a timeout, a concurrent write, an expired page token and a rate limit.
_PASSING_STATUSES = {401, 408, 409, 410, 429}


def checked_name(name: str) -> str:
    """The API server's own rule for a name in a path. An empty one would address the whole collection."""
    if name in ("", ".", "..") or "/" in name or "%" in name:
        raise Refused(f"Kubernetes: {name!r} cannot be the name of an object")
    return name


@dataclass(frozen=True)
class Resource:
    root: str
    plural: str

    def path(self, name: str | None = None, *, namespace: str | None = None) -> str:
        scope = () if namespace is None else ("namespaces", namespace)
        segments = (*scope, self.plural) if name is None else (*scope, self.plural, name)
        return "/".join((self.root, *(quote(checked_name(segment)) for segment in segments)))


NODES = Resource("/api/v1", "nodes")
PODS = Resource("/api/v1", "pods")
CONFIG_MAPS = Resource("/api/v1", "configmaps")
SECRETS = Resource("/api/v1", "secrets")
VOLUMES = Resource("/api/v1", "persistentvolumes")
ATTACHMENTS = Resource("/apis/storage.k8s.io/v1", "volumeattachments")
BUDGETS = Resource("/apis/policy/v1", "poddisruptionbudgets")
DAEMON_SETS = Resource("/apis/apps/v1", "daemonsets")
DEPLOYMENTS = Resource("/apis/apps/v1", "deployments")
STATEFUL_SETS = Resource("/apis/apps/v1", "statefulsets")
JOBS = Resource("/apis/batch/v1", "jobs")
CRON_JOBS = Resource("/apis/batch/v1", "cronjobs")


@dataclass(frozen=True)
class Reply:
    request: str
    status: int
    body: Object | None  # None if it is not something that an API server would send

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300 and self.body is not None

    @property
    def not_found(self) -> bool:
        """The API server names the missing object. The 404 of a proxy or a wrong address does not."""
        return self.status == 404 and "name" in self._details

    @property
    def causes(self) -> dict[str, str]:
        return {cause.get("reason", ""): cause.get("message", "") for cause in self._details.get("causes", ())}

    @property
    def message(self) -> str:
        return str((self.body or {}).get("message", "the reply did not come from an API server"))

    @property
    def _details(self) -> Object:
        return (self.body or {}).get("details") or {}

    def error(self) -> BackendError:
        kind = Unavailable if self.status >= 500 or self.status in _PASSING_STATUSES else Refused
        return kind(f"Kubernetes answered {self.status} to {self.request}: {self.message}")

    def result(self) -> Object:
        if not self.ok or self.body is None:
            raise self.error()
        return self.body


class Api:
    def __init__(self, settings: KubernetesSettings) -> None:
        self._settings = settings
        self._connection: tuple[Any, urllib3.PoolManager] | None = None

    def send(
        self, method: str, path: str, body: Object | None = None, query: Mapping[str, str | int] | None = None
    ) -> Reply:
        configuration, pool = self._connection = self._connection or _connect(self._settings)
        headers = {
            "Accept": "application/json",
            "Accept-Encoding": "gzip",
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
            "User-Agent": "shipyard",
            **{auth["key"]: auth["value"].strip() for auth in configuration.auth_settings().values() if auth["value"]},
        }
        try:
            response = pool.request(
                method,
                f"{configuration.host}{path}?{urlencode(query or {})}",
                body=None if body is None else json.dumps(body),
                headers=headers,
                timeout=self._settings.timeout_s,
                retries=False,
            )
        except urllib3.exceptions.HTTPError as error:
            kind = Refused if "CERTIFICATE_VERIFY_FAILED" in str(error) else Unavailable
            raise kind(f"Kubernetes cannot be reached at {configuration.host}: {error}") from None
        if response.status == 401:
            self._connection = None  # the next request reads the credentials again, which may have been renewed
        try:
            content = response.json()
        except ValueError:
            content = None
        is_genuine = isinstance(content, dict) and ("kind" in content or "gitVersion" in content)
        return Reply(f"{method} {path}", response.status, content if is_genuine else None)

    def find(self, path: str) -> Object | None:
        reply = self.send("GET", path)
        return None if reply.not_found else reply.result()

    def each(self, path: str, **selectors: str) -> Iterator[Object]:
        query: dict[str, str | int] = {**selectors, "limit": PAGE_SIZE}
        while True:
            page = self.send("GET", path, query=query).result()
            yield from page["items"] or ()
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    def delete(self, path: str, uid: str, **options: str) -> None:
        """Delete that very object. One that is gone, or has been replaced, is left alone."""
        reply = self.send("DELETE", path, {"preconditions": {"uid": uid}, **options})
        if not (reply.ok or reply.not_found or (reply.status == 409 and self.is_gone(path, uid))):
            raise reply.error()

    def is_gone(self, path: str, uid: str) -> bool:
        found = self.find(path)
        return found is None or bool(found["metadata"]["uid"] != uid)


def _connect(settings: KubernetesSettings) -> tuple[Any, urllib3.PoolManager]:
    if settings.in_cluster == (settings.kubeconfig is not None):
        raise Refused("Kubernetes: set exactly one of kubernetes.kubeconfig and kubernetes.in_cluster")
    # Slow to import, and only partly typed.
    client, config = importlib.import_module("kubernetes.client"), importlib.import_module("kubernetes.config")

    configuration = client.Configuration()
    configuration.host = ""  # it would be localhost
    source = settings.kubeconfig or "the pod's service account"
    try:
        if settings.kubeconfig is None:
            config.load_incluster_config(configuration)
        elif settings.kubeconfig.is_file():
            config.load_kube_config(str(settings.kubeconfig), settings.context, configuration, persist_config=False)
        else:
            raise Refused(f"Kubernetes: the kubeconfig {source} does not exist")
    except (config.ConfigException, OSError) as error:
        # From the first brace on, the client's message quotes the file's entries, tokens included.
        raise Refused(f"Kubernetes: cannot use {source}: {str(error).partition('{')[0]}") from None
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError):
        raise Refused(f"Kubernetes: {source} is not a valid kubeconfig") from None
    if not configuration.host:
        raise Refused(f"Kubernetes: {source} names no server")
    return configuration, client.rest.RESTClientObject(configuration).pool_manager
