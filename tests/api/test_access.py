import re
from datetime import timedelta

import pytest

from deployment_strategies.errors import ShipyardError
from shipyard_api import policy
from shipyard_store import accounts, tables
from tests.api.harness import API, PASSWORD
from tests.api.sites import site

OPEN_ROUTES = {
    ("GET", "/versions"),
    ("GET", f"{API}/health"),
    ("GET", f"{API}/readiness"),
    ("GET", f"{API}/openapi.json"),
    ("POST", f"{API}/signals/1/1/1"),
    ("POST", "/v3/auth/tokens"),
    ("DELETE", "/v3/auth/tokens"),
}
CLOSED_TO_VIEWERS = ("/audit", "/users", "/signal-urls", "/outputs", "/rendered-documents")
FORGED = {
    "X-Identity-Status": "Confirmed",
    "X-Service-Identity-Status": "Confirmed",
    "X-Roles": "admin",
    "X-Service-Roles": "admin",
    "X-User-Name": "alice",
    "X-User-Id": "alice",
    "X-Is-Admin-Project": "True",
}


def walk_every_route(openapi, caller, viewer_token):
    routes = {
        (method.upper(), re.sub(r"\{\w+\}", "1", path))
        for path, methods in openapi["paths"].items()
        for method in methods
    }
    assert len(routes) > 35 and routes > OPEN_ROUTES
    for method, path in sorted(routes - OPEN_ROUTES):
        for token, headers in (None, {}), ("bad", {}), (None, FORGED), ("bad", FORGED):
            reply = caller(token).request(method, path, headers)
            assert (reply.status_code, reply.json()["message"]) == (401, "Unauthenticated"), (method, path)
            assert reply.headers["WWW-Authenticate"].startswith('Keystone uri="http://127.0.0.1:')
        status = caller(viewer_token).request(method, path, FORGED).status_code
        if method == "GET" and not path.endswith(CLOSED_TO_VIEWERS):
            assert status in (200, 400, 404), path
        else:
            assert status == 403, (method, path)


def test_every_route_is_closed_by_default(api):
    walk_every_route(api.openapi, api.caller, api.viewer.token)
    assert api.user("nobody").get("/actions").status_code == 403
    assert api.admin.get("/audit").json() == []


def test_every_rule_of_a_route_has_a_default(api_with):
    operations = [each for methods in api_with().openapi["paths"].values() for each in methods.values()]
    assert {each["x-policy-rule"] for each in operations if "security" in each} <= policy.DEFAULTS.keys()


def test_airships_roles_work_and_a_service_token_replaces_the_users(api_with):
    api = api_with()
    admin, viewer = api.user("a", "admin_ucp"), api.user("v", "admin_ucp_viewer")
    assert [each.upload("site", site()).status_code for each in (viewer, admin)] == [403, 201]
    assert viewer.get("/configdocs").ok
    assert admin.get("/audit", headers={"X-Service-Token": viewer.token}).status_code == 403


def with_policy(api_with, tmp_path, text):
    (tmp_path / "policy.yaml").write_text(text)
    return api_with(auth={"policy_file": tmp_path / "policy.yaml"})


def test_a_policy_file_overrides_rules(api_with, tmp_path):
    api = with_policy(
        api_with,
        tmp_path,
        """
        operator: role:operator or rule:admin_required
        workflow_orchestrator:list_actions: "@"
        workflow_orchestrator:create_action: rule:operator
        workflow_orchestrator:action_test_site: rule:operator
        workflow_orchestrator:action_redeploy_server: rule:operator
        workflow_orchestrator:list_audit: user_id:olga
        workflow_orchestrator:list_users: rule:deny_all
        workflow_orchestrator:list_workflows: user_id:%(broken
        """,
    )
    api.admin.commit(site())
    operator = api.user("olga", "operator")
    assert api.caller().get("/actions").ok and operator.get("/audit").ok and operator.start("test_site")
    assert api.admin.get("/users").status_code == api.admin.get("/audit").status_code == 403
    assert api.admin.get("/workflows").status_code == 417
    assert operator.post("/actions", json={"name": "deploy_site"}).status_code == 403
    override = next(rule for rule in policy.ADMIN_RULES if rule.startswith("override_"))
    parameters = {"target_nodes": "n1", "override": override.removeprefix("override_")}
    refused = operator.post("/actions", json={"name": "redeploy_server", "parameters": parameters})
    assert refused.status_code == 403 and override in refused.text
    action = api.admin.start("redeploy_server", **parameters)
    api.finish(action, "it broke")
    assert operator.post(f"/actions/{action}/retry").status_code == 403


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("workflow_orchestrator:list_action: '!'", "no rule workflow_orchestrator:list_action"),
        ("list_actions: '!'", "no rule list_actions"),
        ("admin_required: rule:missing", "admin_required"),
        ("admin_required: rule:admin_create", "admin_required"),
        ("admin_required: role:admin or", "not in oslo.policy's language"),
        ("admin_required: [a]", "must be text"),
        ("a: [", "not valid YAML"),
    ],
)
def test_a_faulty_policy_file_stops_the_start(api_with, tmp_path, text, cause):
    with pytest.raises(ShipyardError, match=cause):
        with_policy(api_with, tmp_path, text).caller().get("/health")


def test_login_gives_a_catalog_and_a_token_that_can_be_revoked(api):
    api.accounts.create("bob", PASSWORD, ["viewer"])
    reply = api.caller().log_in("bob")
    token = reply.headers["X-Subject-Token"]
    (service,) = reply.json()["token"]["catalog"]
    assert (reply.status_code, service["type"]) == (201, "shipyard")
    assert {"interface": "public", "url": "http://127.0.0.1:9000/api/v1.0"} in service["endpoints"]
    by_token = {"auth": {"identity": {"methods": ["token"], "token": {"id": token}}}}
    assert api.caller(token).post("/v3/auth/tokens", json=by_token).json() == reply.json()
    assert api.caller(token).get("/actions").ok
    assert api.caller(token).delete("/v3/auth/tokens", headers={"X-Subject-Token": token}).status_code == 204
    assert api.caller(token).get("/actions").status_code == 401
    assert api.caller().post("/v3/auth/tokens", json=by_token).status_code == 401
    assert api.caller().post("/v3/auth/tokens", json={"auth": {"identity": {}}}).status_code == 400
    assert api.caller().log_in("bob", "wrong").json() == api.caller().log_in("nobody").json()
    assert api.caller(api.accounts.issue_token("bob", -1)).get("/actions").status_code == 401


def test_failed_logins_are_throttled_without_locking_the_user_out(api, monkeypatch):
    api.accounts.create("bob", PASSWORD, [])
    stranger = api.caller()
    for _ in range(accounts.FAILURES_OF_USER_AT_ADDRESS):
        assert stranger.log_in("bob", "guess", remote_addr="192.0.2.1").status_code == 401
    throttled = stranger.log_in("bob", remote_addr="192.0.2.1")
    assert throttled.status_code == 429 and 0 < int(throttled.headers["Retry-After"]) <= 300
    assert stranger.log_in("bob", remote_addr="192.0.2.2").status_code == 201

    monkeypatch.setattr(accounts, "FAILURES_AT_ADDRESS", 10)
    assert stranger.log_in("carol", remote_addr="192.0.2.1").status_code == 429
    monkeypatch.setattr(accounts, "FAILURES_OF_USER", 10)
    assert stranger.log_in("bob", remote_addr="192.0.2.3").status_code == 429
    with api.runtime.database.writing() as connection:
        connection.execute(tables.failed_logins.update().values(at=tables.now() - timedelta(minutes=6)))
    assert stranger.log_in("bob", remote_addr="192.0.2.1").status_code == 201


def test_managing_users(api):
    def log_in(password):
        return api.caller(api.caller().log_in("bob", password).headers["X-Subject-Token"])

    bob = {"name": "bob", "password": "first password", "roles": ["viewer"]}
    assert [api.admin.post("/users", json=bob).status_code for _ in range(2)] == [201, 409]
    for change in {"name": "a/b"}, {"password": "short"}, {"roles": ["a b"]}, {"roles": "admin"}, {"role": []}:
        reply = api.admin.post("/users", json=bob | {"name": "eve"} | change)
        assert reply.status_code == 400 and "first password" not in reply.text
    session = log_in("first password")
    assert session.get("/users").status_code == 403
    assert api.admin.patch("/users/bob", json={"roles": ["admin"]}).json() == {"name": "bob", "roles": ["admin"]}
    assert [each["name"] for each in session.get("/users").json()] == ["alice", "bob"]
    for method, path, options in (
        ("PATCH", "/users/bob", {"json": {"password": "second password"}}),
        ("DELETE", "/users/bob/tokens", {}),
        ("DELETE", "/users/bob", {}),
    ):
        assert api.admin.request(method, path.replace("bob", "eve"), **options).status_code == 404
        assert api.admin.request(method, path, **options).ok
        assert session.get("/actions").status_code == 401
        session = api.accounts.exists("bob") and log_in("second password")
    audit = api.admin.get("/audit")
    commands = ["delete_user", "revoke_tokens", "change_user", "change_user", "create_user"]
    assert [each["command"] for each in audit.json()] == commands
    assert "second password" not in audit.text
