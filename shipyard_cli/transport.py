"""One HTTP exchange, with every failure as one of the client's errors."""

import logging
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests

from shipyard_cli.errors import ApiError, ClientError, NoChange, Unreachable
from shipyard_cli.replies import Status

CONNECT_S, REPLY_S, SLOW_REPLY_S = 10, 60, 600
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_NO_PROXIES = {"http": "", "https": "", "all": ""}
log = logging.getLogger("shipyard_cli")


class Transport:
    def __init__(self, cacert: str | None, timeout: float | None) -> None:
        if cacert and not Path(cacert).exists():
            raise ClientError(f"the CA file {cacert} does not exist")
        self._session, self._cacert, self._timeout = requests.Session(), cacert, timeout

    def close(self) -> None:
        self._session.close()

    def send(self, method: str, url: str, slow: bool = False, **parts: Any) -> requests.Response:
        wait_s = self._timeout or (SLOW_REPLY_S if slow else REPLY_S)
        place = _shown(url)
        try:
            reply = self._session.request(
                method,
                url,
                timeout=(min(CONNECT_S, wait_s), wait_s),
                # Set on the session, it would lose to REQUESTS_CA_BUNDLE.
                verify=self._cacert,
                # A redirect would carry the token or the password to wherever it points.
                allow_redirects=False,
                # A proxy would reach its own loopback, and not the embedded stack.
                proxies=dict(_NO_PROXIES) if urlsplit(url).hostname in _LOOPBACK else None,
                **parts,
            )
        except requests.exceptions.SSLError as error:
            raise ClientError(f"TLS with {place} failed: {_cause(error)}. OS_CACERT names a CA to trust") from None
        except requests.ReadTimeout:
            raise Unreachable(f"{place} did not reply within {wait_s:g} s") from None
        except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError) as error:
            raise Unreachable(f"cannot reach {place}: {_cause(error)}") from None
        except (OSError, ValueError) as error:
            # Its own text may quote a header, and so the token.
            raise ClientError(f"cannot ask {place}: {type(error).__name__}; check the address and the token") from None
        log.debug("%s %s: %s in %.3f s", method, place, reply.status_code, reply.elapsed.total_seconds())
        if reply.status_code >= 300 and reply.status_code != 304:
            raise _refusal(method, place, reply)
        return reply


def read_json(reply: requests.Response) -> Any:
    try:
        return reply.json()
    except ValueError:
        raise ClientError(f"the reply of {_shown(reply.url)} is not JSON; is that the right address?") from None


def _shown(url: str) -> str:
    """With no query, and no password that the address may hold."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise ClientError("the address is not a valid URL") from None
    if parts.scheme not in ("http", "https"):
        raise ClientError("an address must begin with http:// or https://")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or str(error)


def _refusal(method: str, place: str, reply: requests.Response) -> ClientError:
    code = reply.status_code
    try:
        body = reply.json()
    except ValueError:
        body = None
    if isinstance(body, dict) and isinstance(body.get("details"), dict):
        kind = NoChange if body["details"].get("errorType") == "NoChange" else ApiError
        return kind(method, code, reply.json())
    summary = f"{place} answered {code} {reply.reason}"
    if code in (502, 503, 504):
        return Unreachable(summary)
    status: Status = {"status": "Failure", "message": summary}
    if reply.is_redirect:
        status["reason"] = f"Redirects are not followed; it points to {reply.headers['Location']}"
    return ApiError(method, code, status)
