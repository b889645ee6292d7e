"""The API under gunicorn, with its tokens checked by a real Keystone."""

import contextlib

import pytest

from tests.api.fake_airflow import fake_airflow
from tests.api.harness import PASSWORD, gunicorn, in_process
from tests.api.sites import site
from tests.api.test_access import FORGED, walk_every_route
from tests.peers.keystone import keystone
from tests.support import free_port, wait_until


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    with keystone(tmp_path_factory.mktemp("keystone")) as started:
        started.add_user("zoë", PASSWORD, ["admin_ucp"])
        started.add_user("victor", PASSWORD, ["admin_ucp_viewer"])
        started.add_user("member", PASSWORD, ["member"])
        yield started


@contextlib.contextmanager
def serving(start, folder, peer, **changes):
    policy = folder / "policy.yaml"
    policy.write_text(
        "workflow_orchestrator:list_audit: role:admin and user_domain_id:default and project_id:%(project_id)s"
    )
    account = {"auth_url": peer.url, "username": peer.username, "password": peer.password, "project_name": "admin"}
    auth = {"mode": "keystone", "keystone_cache_s": 2, "policy_file": str(policy)}
    with (
        fake_airflow() as airflow,
        start(folder, f"sqlite:///{folder}/shipyard.db", airflow, auth=auth, keystone=account | changes) as service,
    ):
        yield service


@pytest.fixture(scope="module")
def api(tmp_path_factory, peer):
    with serving(gunicorn, tmp_path_factory.mktemp("api"), peer) as service:
        yield service


def test_every_route_is_closed_by_default(api, peer):
    walk_every_route(api.caller().get("/openapi.json").json(), api.caller, peer.token("victor", PASSWORD))


def test_keystones_user_is_the_actions(api, peer):
    admin = api.caller(peer.token("zoë", PASSWORD))
    admin.commit(site())
    assert admin.get(f"/actions/{admin.start()}").json()["user"] == "zoë"
    assert admin.get("/audit").status_code == 403
    assert admin.get("/audit", {"X-Service-Token": peer.token()}).ok
    assert api.log.read_text().count(admin.token) == 0


def test_a_valid_token_is_not_enough(api, peer):
    for token in peer.token(scoped=False), peer.token("member", PASSWORD):
        assert api.caller(token).get("/actions", FORGED).status_code == 403


def test_odd_tokens_are_merely_invalid(api):
    for token in "é", "a b", "x" * 8000, "MII" + "A" * 100, "PKIZ_x":
        assert api.caller(token).get("/actions").status_code == 401


def test_built_in_accounts_are_off(api, peer):
    assert api.admin.get("/actions").status_code == 401
    assert api.caller().log_in("alice").status_code == api.caller(peer.token()).get("/users").status_code == 404


def test_a_revoked_token_stops_working(api, peer):
    viewer = api.caller(peer.token("victor", PASSWORD))
    assert viewer.get("/actions").ok
    peer.revoke(viewer.token)
    wait_until(lambda: viewer.get("/actions").status_code == 401, "the cached token to lapse", timeout=20)


@pytest.mark.parametrize("fault", ["password", "auth_url", "interface"])
def test_trouble_with_keystone_is_a_503_and_not_a_401(tmp_path, peer, fault):
    wrong = {"password": "wrong", "auth_url": f"http://127.0.0.1:{free_port()}/v3", "interface": "admin"}
    with serving(in_process, tmp_path, peer, **{fault: wrong[fault]}) as api:
        reply = api.caller(peer.token()).get("/actions")
        assert (reply.status_code, reply.json()["retry"]) == (503, True)
        assert api.caller(peer.token()).get("/health").ok
