"""One way to call an HTTP service: its address, its credentials, and what its failures mean."""

import contextlib
import json as jsonlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from requests.auth import HTTPBasicAuth

from deployment_strategies.errors import BackendError, Refused, Unavailable
from shipyard_backends.keystone import Keystone
from shipyard_backends.replies import failure_class, root_cause, shorten
from shipyard_backends.settings import KeystoneSettings, ServiceSettings

MAX_REDIRECTS = 5
# Where Ironic, Heat and Airship's services put their explanation, the most telling first.
MESSAGE_KEYS = ("error_message", "faultstring", "error", "message", "description", "explanation", "title")


class Service:
    """Never retries, but for one repeat with a new token: only the caller knows its deadline."""

    def __init__(
        self,
        name: str,
        settings: ServiceSettings,
        default_type: str,
        keystone: KeystoneSettings | None,
        headers: Mapping[str, str] = {},
    ) -> None:
        self.name = name
        self.settings = settings
        self._type = settings.service_type or default_type
        self.keystone_user = keystone.username if keystone and not settings.username else None
        self._keystone = Keystone(keystone, settings.timeout_s) if keystone else None
        self._session = requests.Session()
        self._session.headers.update({"Accept": "application/json", **headers})

    @property
    def url(self) -> str:
        """The base address, with no trailing slash. May ask Keystone."""
        if self.settings.url:
            url = self.settings.url
        elif self._keystone:
            url = self._keystone.endpoint(self._type)
        else:
            raise Refused(f"{self.name} has no address: set its url, or set up Keystone so that the catalog gives one")
        if "@" in url.partition("//")[2].partition("/")[0]:
            raise Refused(f"the url of {self.name} holds credentials: give them as username and password instead")
        if not _origin(url):
            raise Refused(f"the url of {self.name} is not an http:// or https:// address")
        return url.rstrip("/")

    def request(
        self,
        method: str,
        path_or_url: str,
        *,
        json: Any = None,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        accept: Collection[int] = (),
        timeout_s: float | None = None,
    ) -> requests.Response:
        """Return a 2xx reply, or one whose status is in `accept`. A path starts with "/" and is added to `url`."""
        base = self.url
        url = base + path_or_url if path_or_url.startswith("/") else path_or_url
        for _ in range(MAX_REDIRECTS + 1):
            # The body may be as secret as the token, so nothing at all is sent elsewhere.
            if _origin(url) != _origin(base):
                raise Refused(
                    f"{self.name} at {base} pointed to {_origin(url) or 'an invalid address'}, which is not followed: "
                    "correct its url, or the public address that it advertises"
                )
            call = requests.Request(method, url, dict(headers or {}), json=json, params=params)
            response = self._send(call, timeout_s)
            if response.status_code == 401 and self._keystone and self.keystone_user:
                self._keystone.forget_token()
                response = self._send(call, timeout_s)
            if response.status_code in accept or 200 <= response.status_code < 300:
                return response
            if not response.is_redirect or (method != "GET" and response.status_code not in (307, 308)):
                break
            url, params = urljoin(url, response.headers["Location"]), None
        raise self.error(response)

    def json(self, response: requests.Response) -> Any:
        """The body. One that is not JSON is usually a proxy's page, or cut short, so it counts as an outage."""
        with self.reading(response) as body:
            return body

    @contextlib.contextmanager
    def reading(self, response: requests.Response) -> Iterator[Any]:
        """Yields the JSON body, and turns the errors of picking apart one of the wrong shape into Unavailable."""
        try:
            yield response.json()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise Unavailable(
                f"{self.name} answered {_describe(response)} with a body that is not what its API promises "
                f"({type(error).__name__}); check that its url is right"
            ) from None

    def error(self, response: requests.Response, kind: type[BackendError] | None = None) -> BackendError:
        """What `request` would have raised for this reply, or the same words as another kind of error."""
        kind = kind or failure_class(response.status_code)
        return kind(f"{self.name} answered {_describe(response)} with {response.status_code}: {self.words(response)}")

    def words(self, response: requests.Response) -> str:
        """The peer's own explanation: one line of bounded length, with none of our credentials."""
        text = _explanation(response.content.decode(errors="replace")) or response.reason or "no explanation"
        sent = response.request.headers
        password = self.settings.password.get_secret_value() if self.settings.password else ""
        for secret in sent.get("X-Auth-Token"), sent.get("Authorization", "").partition(" ")[2], password:
            if secret:
                text = text.replace(secret, "***")
        return shorten(text)

    def _send(self, call: requests.Request, timeout_s: float | None) -> requests.Response:
        settings, headers, basic = self.settings, dict(call.headers), None
        if settings.username:
            password = settings.password.get_secret_value() if settings.password else ""
            basic = HTTPBasicAuth(settings.username.encode(), password.encode())
        elif self._keystone:
            headers["X-Auth-Token"] = self._keystone.token()
        wait_s = settings.timeout_s if timeout_s is None else max(timeout_s, 0.001)
        try:
            return self._session.request(
                str(call.method),
                str(call.url),
                json=call.json,
                params=call.params,
                headers=headers,
                auth=basic,
                verify=str(settings.ca_file) if settings.ca_file else True,
                timeout=(min(settings.timeout_s, wait_s), wait_s),
                allow_redirects=False,
            )
        except requests.ReadTimeout:
            raise Unavailable(f"{self.name} at {self.url} did not answer within {wait_s:g} s") from None
        except (ValueError, TypeError, requests.exceptions.InvalidJSONError) as error:
            # The text of such an error may quote a header or the body.
            raise Refused(f"the request to {self.name} could not be encoded ({type(error).__name__})") from None
        except requests.RequestException as error:
            raise Unavailable(f"{self.name} at {self.url} cannot be reached: {root_cause(error)}") from None
        except OSError as error:  # the CA file is missing
            raise Refused(f"{self.name} cannot be called: {error}") from None


def _origin(url: str) -> str | None:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and "@" not in parts.netloc:
            return f"{parts.scheme}://{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}"
    return None


def _describe(response: requests.Response) -> str:
    return f"{response.request.method} {urlsplit(response.url).path}"


def _explanation(body: Any) -> str:
    if isinstance(body, str):
        # Ironic nests JSON inside a JSON string.
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(parsed := jsonlib.loads(body), dict):
                return _explanation(parsed) or body
        return body
    if isinstance(body, dict):
        return next(filter(None, (_explanation(body.get(key)) for key in MESSAGE_KEYS)), "")
    return ""
