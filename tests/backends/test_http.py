import base64
import json
import subprocess
import sys
import threading

import pytest

from deployment_strategies.errors import Refused, Unavailable
from shipyard_backends.http import Service
from shipyard_backends.settings import ServiceSettings
from tests.backends.fakes.keystone import FakeKeystone
from tests.backends.fakes.server import FakeServer


@pytest.fixture
def peer():
    with FakeServer({"(?:GET|POST) /ok": lambda _: (200, {"fine": True})}) as server:
        yield server


@pytest.fixture
def keystone(peer):
    with FakeKeystone() as server:
        peer.authorise = server.is_valid
        yield server


@pytest.mark.parametrize(
    ("status", "kind"), [(400, Refused), (401, Refused), (409, Refused), (429, Unavailable), (500, Unavailable)]
)
def test_a_status_is_a_refusal_or_an_outage_and_is_not_retried(peer, status, kind):
    peer.outage(times=2, status=status, body={"message": "own words"})
    with pytest.raises(kind, match=f"^Peer answered GET /ok with {status}: own words$"):
        peer.service("Peer").request("GET", "/ok", params={"private": "query"})
    assert len(peer.requests) == 1
    assert peer.service("Peer").request("GET", "/ok", accept=[status]).status_code == status


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"error_message": json.dumps({"faultstring": "node locked"})}, "node locked"),
        ({"explanation": "generic", "error": {"message": "no such stack", "traceback": "..."}}, "no such stack"),
        ({"title": "405 Method Not Allowed"}, "405 Method Not Allowed"),
        ("two\nlines \x1b[31m", "two lines ?[31m"),
        ("x" * 100_000, "x" * 1000 + "..."),
        ("", "Bad Request"),
    ],
    ids=range(6),
)
def test_the_peers_words_are_found_and_kept_to_one_short_line(peer, body, words):
    peer.outage(status=400, body=body)
    service = peer.service("Peer")
    assert service.words(service.request("GET", "/ok", accept=[400])) == words


def test_no_answer_is_an_outage(peer):
    release = threading.Event()
    peer.routes["GET /slow"] = lambda _: release.wait(10) and (200, "")
    with pytest.raises(Unavailable, match=r"did not answer within 0\.05 s"):
        peer.service("Peer").request("GET", "/slow", timeout_s=0.05)
    release.set()
    peer.lose_reply("/ok")
    with pytest.raises(Unavailable, match="cannot be reached: Remote end closed"):
        peer.service("Peer").request("GET", "/ok")


def test_a_stopped_peer_or_keystone_is_an_outage():
    with FakeKeystone() as stopped:
        pass
    for service in stopped.service("Peer"), stopped.service("Peer", stopped.settings()):
        with pytest.raises(Unavailable, match=r"Connection refused$"):
            service.request("GET", "/ok")


def test_a_malformed_body_is_a_backend_error(peer):
    service = peer.service("Peer")
    peer.outage(status=200, body="<html>")
    with pytest.raises(Unavailable, match="GET /ok"):
        service.json(service.request("GET", "/ok"))
    assert service.json(service.request("GET", "/ok")) == {"fine": True}


def test_basic_credentials_replace_the_token_and_never_reach_an_error(peer, keystone):
    peer.authorise = None
    peer.routes["GET /echo"] = lambda request: (400, f"{request.headers['Authorization']} is pässword")
    with pytest.raises(Refused, match=r"Basic \*\*\* is \*\*\*$"):
        peer.service("Peer", keystone.settings(), username="me", password="pässword").request("GET", "/echo")
    assert peer.requests[0].headers["Authorization"] == "Basic " + base64.b64encode("me:pässword".encode()).decode()
    assert not keystone.requests


def test_a_token_is_kept_then_renewed_once(peer, keystone):
    service = peer.service("Peer", keystone.settings())
    service.request("GET", "/ok")
    keystone.expire_tokens()
    service.request("POST", "/ok", json={"a": 1})
    assert [request.body for request in peer.requests] == [b"", b'{"a": 1}', b'{"a": 1}']
    assert len(keystone.requests) == 2
    peer.authorise = lambda token: False
    with pytest.raises(Refused, match="401"):
        service.request("GET", "/ok")
    assert len(peer.requests) == 5


def test_a_wrong_password_is_refused_and_a_keystone_outage_is_not(peer, keystone):
    with pytest.raises(Refused, match="Keystone gave shipyard no token"):
        peer.service("Peer", keystone.settings(password="wrong")).request("GET", "/ok")
    keystone.outage()
    with pytest.raises(Unavailable, match="Keystone"):
        peer.service("Peer", keystone.settings()).request("GET", "/ok")


def test_nothing_follows_a_redirect_or_link_to_another_host(peer, keystone):
    with FakeServer({}) as other:
        peer.routes["GET /near"] = lambda _: (302, "", {"Location": "/ok"})
        peer.routes["GET /far"] = lambda _: (307, "", {"Location": f"{other.url}/ok"})
        peer.routes["GET /loop"] = lambda _: (302, "", {"Location": "/loop"})
        service = peer.service("Peer", keystone.settings())
        assert service.request("GET", "/near").ok and service.request("GET", f"{peer.url}/ok").ok
        for target, words in ("/far", "not followed"), (f"{other.url}/ok", "not followed"), ("/loop", "302"):
            with pytest.raises(Refused, match=words):
                service.request("GET", target)
        keystone.routes["POST /v3/auth/tokens"] = lambda _: (307, "", {"Location": other.url})
        with pytest.raises((Refused, Unavailable), match="Keystone"):
            peer.service("Peer", keystone.settings()).request("GET", "/ok")
        assert not other.requests


@pytest.mark.parametrize(
    ("url", "words"), [(None, "no address"), ("no-scheme", "not an http"), ("http://me:hush@127.0.0.1", "credentials")]
)
def test_a_bad_address_is_refused_on_first_use(url, words):
    service = Service("Peer", ServiceSettings(url=url), "peer", None)
    with pytest.raises(Refused, match=words) as raised:
        service.request("GET", "/ok")
    assert "hush" not in str(raised.value)


def test_importing_does_not_load_keystoneauth():
    code = "import sys, shipyard_backends.http; sys.exit('keystoneauth1' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0
