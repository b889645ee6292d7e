"""Finding the API, logging in, and what happens when either goes wrong."""

import json
import socket
import ssl
import subprocess
import uuid

import pytest

from shipyard_cli import client as client_module
from shipyard_cli.client import Client
from shipyard_cli.errors import ApiError, ClientError, Unreachable
from shipyard_cli.login import Login
from tests.api.harness import PASSWORD
from tests.cli.conftest import shipyard
from tests.cli.site import serving
from tests.cli.terminal import COMMAND, action_ids, terminal
from tests.peers.tls import self_signed

ALICE = {"OS_USERNAME": "alice", "OS_PASSWORD": PASSWORD}


def paths_asked(site, *words, **options):
    before = len(site.requests)
    shipyard(*words, **options)
    return [request["PATH_INFO"] for request in site.requests[before:]]


@pytest.mark.parametrize("ending", ["/api/v1.0", "/api/v1.0/", "", "/"])
def test_an_address_and_a_token_need_no_login(deployed, ending):
    env = {"SHIPYARD_URL": deployed.root + ending, "OS_AUTH_URL": f"{deployed.root}/v3"}
    assert paths_asked(deployed, "get", "actions", env=env) == ["/api/v1.0/actions"]


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"SHIPYARD_URL": None}, id="token, catalog"),
        pytest.param({"SHIPYARD_URL": None, "OS_AUTH_TOKEN": None, **ALICE}, id="password, catalog"),
        pytest.param({"OS_AUTH_URL": None, "OS_AUTH_TOKEN": None, **ALICE}, id="password, address"),
        pytest.param({"OS_AUTH_TOKEN": "expired", **ALICE}, id="expired token, address"),
        pytest.param({"SHIPYARD_URL": None, "OS_AUTH_TOKEN": "expired", **ALICE}, id="expired token, catalog"),
    ],
)
def test_ways_to_log_in(deployed, changes):
    env = {"OS_AUTH_URL": f"{deployed.root}/v3", "OS_PROJECT_NAME": "admin"} | changes
    assert paths_asked(deployed, "get", "actions", env=env)[-2:] == ["/v3/auth/tokens", "/api/v1.0/actions"]


def test_a_user_named_by_flag_is_not_overridden_by_a_token_in_the_environment(deployed):
    flags = "--os-username", "alice", "--os-password", PASSWORD
    assert paths_asked(deployed, *flags, "get", "actions") == ["/v3/auth/tokens", "/api/v1.0/actions"]


def test_a_keystone_that_gives_a_catalog_only_for_the_token_presented(deployed):
    def keystone(environ, start_response):
        endpoints = [{"interface": "internal", "url": "not this"}, {"interface": "public", "url": deployed.url}]
        replies = {
            "/v3/auth/tokens": {"token": {"expires_at": "2099-01-01T00:00:00Z"}},
            "/v3/auth/catalog": {"catalog": [{"type": "shipyard", "endpoints": endpoints}]},
        }
        known = environ["HTTP_X_AUTH_TOKEN"] == deployed.token
        start_response("200 OK" if known else "404 Not Found", [("X-Subject-Token", "unscoped")])
        return [json.dumps(replies[environ["PATH_INFO"]] if known else {"error": {"code": 404}}).encode()]

    with serving(keystone) as server:
        env = {"SHIPYARD_URL": None, "OS_AUTH_URL": f"http://127.0.0.1:{server.server_port}/v3"}
        assert deployed.action in shipyard("get", "actions", env=env).stdout
        assert "no longer valid" in shipyard("get", "actions", env=env | {"OS_AUTH_TOKEN": "old"}, status=1).stdout


def test_flags_win_over_the_environment(deployed):
    assert (
        deployed.action
        in shipyard("--os-auth-token", deployed.token, "get", "actions", env={"OS_AUTH_TOKEN": "x"}).stdout
    )


@pytest.mark.parametrize("form", ["cli", "raw", "format"])
@pytest.mark.parametrize("env", [{}, {"OS_USERNAME": "nobody", "OS_PASSWORD": "wrong"}])
def test_bad_credentials_give_airships_line_in_every_format(site, env, form):
    result = shipyard("--output-format", form, "get", "actions", env={"OS_AUTH_TOKEN": "expired"} | env, status=1)
    assert result.stdout == "Error: Command requires authentication. Check credential values\n"


def test_a_viewer_is_told_what_was_denied(deployed):
    env = {"OS_AUTH_TOKEN": deployed.service.viewer.token}
    denied = shipyard("create", "action", "deploy_site", env=env, status=1).stdout
    assert denied.startswith("Error: Unauthorized to perform this action.\n")
    assert "create_action" in denied


def test_the_login_request_is_keystones():
    login = Login("", "u", "p", "users", "project", "projects")
    user = {"name": "u", "password": "p", "domain": {"name": "users"}}
    assert login.request(None)["auth"] == {
        "identity": {"methods": ["password"], "password": {"user": user}},
        "scope": {"project": {"name": "project", "domain": {"name": "projects"}}},
    }
    assert Login(domain_name="d").request(None)["auth"]["scope"] == {"domain": {"name": "d"}}
    assert Login().request("t") == {"auth": {"identity": {"methods": ["token"], "token": {"id": "t"}}}}
    assert "'p'" not in repr(login)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"SHIPYARD_URL": None}, "set SHIPYARD_URL or OS_AUTH_URL"),
        ({"OS_AUTH_TOKEN": None}, "needs OS_USERNAME and OS_PASSWORD"),
        ({"OS_AUTH_TOKEN": None, "OS_PROJECT_NAME": "p", "OS_DOMAIN_NAME": "d", **ALICE}, "cannot both be set"),
        ({"SHIPYARD_URL": "no-scheme"}, "must begin with http"),
        ({"SHIPYARD_URL": "http://["}, "not a valid URL"),
        ({"OS_CACERT": "missing.pem"}, "missing.pem does not exist"),
        ({"OS_AUTH_TOKEN": "hunter\n2"}, "check the address and the token"),
        ({"OS_AUTH_TOKEN": "hunter\u20ac"}, "check the address and the token"),
    ],
)
def test_bad_settings_are_named(deployed, env, cause):
    printed = shipyard("get", "actions", env=env, status=1).output
    assert printed.startswith("Error: ")
    assert cause in printed
    assert "hunter" not in printed


def test_a_server_that_is_down_is_named_without_the_password_in_its_address(site):
    site.stop_listening()
    env = {"SHIPYARD_URL": site.url.replace("//", "//user:hunter2@")}
    result = shipyard("get", "actions", env=env, status=1)
    assert result.stdout == f"Error: cannot reach {site.url}/actions: Connection refused\n"
    # Only Airship's commands print errors on stdout, so that $(shipyard token issue) never holds one.
    assert shipyard("token", "issue", env=ALICE, status=1).stdout == ""


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"http://127.0.0.1:{silent.getsockname()[1]}", "token", timeout=0.1)
        with client, pytest.raises(Unreachable, match=r"did not reply within 0\.1 s"):
            client.actions()


def test_loopback_is_never_proxied(deployed):
    with serving(lambda _, start_response: start_response("502 Bad Gateway", []) and []) as proxy:
        env = dict.fromkeys(("http_proxy", "all_proxy"), f"http://127.0.0.1:{proxy.server_port}")
        assert deployed.action in shipyard("get", "actions", env=env | {"no_proxy": None, "NO_PROXY": None}).stdout


def test_a_private_ca(deployed, tmp_path):
    certificate, key = self_signed(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with serving(deployed.app, tls=context) as server:
        env = {"SHIPYARD_URL": f"https://127.0.0.1:{server.server_port}"}
        assert "OS_CACERT" in shipyard("get", "actions", env=env, status=1).stdout
        shipyard("get", "actions", env=env | {"REQUESTS_CA_BUNDLE": str(certificate)})
        shipyard("--os-cacert", certificate, "get", "actions", env=env | {"REQUESTS_CA_BUNDLE": str(key)})


@pytest.mark.parametrize(
    ("status", "cause"),
    [("200 OK", "is not JSON"), ("404 Not Found", "answered 404"), ("307 Moved", "Redirects are not followed")],
)
def test_a_server_that_is_not_shipyard(deployed, status, cause):
    def stranger(_, start_response):
        start_response(status, [("Location", f"{deployed.url}/actions")])
        return [b"<html>\x1b[2J</html>"]

    with serving(stranger) as server:
        env = {"SHIPYARD_URL": f"http://127.0.0.1:{server.server_port}"}
        assert cause in shipyard("get", "actions", env=env, status=1).stdout


def test_a_lost_reply_starts_one_action(site):
    site.held = True
    site.commit()
    site.lost_replies = 1
    [printed] = action_ids(shipyard("create", "action", "test_site").stdout)
    assert [f"action/{action['id']}" for action in site.client.actions()] == [printed]


def test_when_every_reply_is_lost_it_says_how_to_find_out(site, monkeypatch):
    monkeypatch.setattr(client_module, "START_ATTEMPTS", 1)
    site.held, site.lost_replies = True, 1
    assert "`shipyard get actions` tells" in shipyard("create", "action", "test_site", status=1).stdout


def test_the_context_marker_and_verbosity_are_sent(deployed):
    marker = str(uuid.uuid4())
    assert "Configdoc" not in shipyard("--context-marker", marker, "-v", "0", "get", "actions").stdout
    assert deployed.requests[-1]["HTTP_X_CONTEXT_MARKER"] == marker
    assert "Configdoc" in shipyard("get", "actions").stdout
    assert "HTTP_X_CONTEXT_MARKER" not in deployed.requests[-1]


def test_debug_goes_to_stderr_and_holds_no_secret(deployed):
    run = subprocess.run([*COMMAND, "--debug", "get", "actions"], capture_output=True, text=True, timeout=60)
    assert f"Debug: GET {deployed.url}/actions: 200" in run.stderr
    assert "Debug" not in run.stdout
    assert deployed.token not in run.stderr


def test_the_python_client_reads_the_environment_and_pages(site, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE", 2)
    site.held = True
    ids = [site.start("test_site") for _ in range(5)]
    with Client.from_environment() as client:
        assert [action["id"] for action in client.actions(limit=3)] == ids[:1:-1]
        assert len(client.actions(limit=50)) == 5
        with pytest.raises(ApiError) as refusal:
            client.action("0" * 26)
    assert refusal.value.code == 404
    assert action_ids(shipyard("get", "actions", "--limit", 2).stdout) == [f"action/{each}" for each in ids[3:]]


@pytest.mark.parametrize("name", ["alice/tokens", "..", ""])
def test_a_name_cannot_reach_another_route(deployed, name):
    with pytest.raises(ClientError, match="cannot be a name"):
        deployed.client.delete_user(name)


def test_users_and_tokens(site):
    def as_bob(password, status=0):
        env = {"OS_USERNAME": "bob", "OS_PASSWORD": password}
        return {"OS_AUTH_TOKEN": shipyard("token", "issue", env=env, status=status).stdout.strip()}

    shipyard("user", "create", "bob", "--password-stdin", input=" first password\r\n")
    assert ["bob", "viewer"] in [line.split() for line in shipyard("user", "list").stdout.splitlines()]
    bob = as_bob(" first password")
    shipyard("user", "delete", "alice", env=bob, status=1)

    shipyard("user", "update", "bob", "--role", "admin", "--role", "viewer")
    users = json.loads(shipyard("--output-format", "raw", "user", "list", env=bob).stdout)
    assert {"name": "bob", "roles": ["admin", "viewer"]} in users
    shipyard("token", "revoke", env=bob)
    shipyard("get", "actions", env=bob, status=1)

    shipyard("user", "update", "bob", "--password-stdin", input="second password\n")
    as_bob(" first password", status=1)
    bob = as_bob("second password")
    shipyard("user", "revoke", "bob")
    shipyard("get", "actions", env=bob, status=1)

    token = site.service.accounts.issue_token("bob", 60)
    shipyard("token", "revoke", "--token-stdin", input=f"{token}\n")
    assert site.service.accounts.session(token) is None
    shipyard("user", "delete", "bob")
    assert "bob" in shipyard("user", "delete", "bob", status=1).stderr


def test_a_password_is_asked_for_twice_and_never_shown(site):
    with terminal("user", "create", "bob") as run:
        for prompt in "New password", "Repeat":
            run.expect(prompt)
            run.wait_for_echo_off()
            run.type("a long secret\n")
        assert run.finish() == 0, run.text
    assert "a long secret" not in run.text
    assert site.service.accounts.log_in("bob", "a long secret", "127.0.0.1", 60)
