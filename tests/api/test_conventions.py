import json
import logging
import uuid

import pytest
import sqlalchemy as sa

from deployment_strategies.errors import ShipyardError
from deployment_strategies.progress import StackOutputs
from shipyard_api import logs
from shipyard_api.request import MAX_JSON_BYTES
from shipyard_store import rotation, tables
from shipyard_store.sealing import new_key
from tests.api.harness import PASSWORD, in_process
from tests.api.sites import GATES, SECRET, site
from tests.databases import KEY


def test_open_routes_and_framework_errors(api_with):
    anyone = api_with().caller()
    assert anyone.get("/versions").json() == {"v1.0": {"path": "/api/v1.0", "status": "stable"}}
    health = anyone.get("/health?unknown=1&verbosity=5")
    assert health.status_code == 204 and uuid.UUID(health.headers["X-Shipyard-Req"]).version == 4
    options = anyone.request("OPTIONS", "/actions")
    assert (options.status_code, options.headers["Allow"]) == (200, "GET, POST")
    wrong = anyone.delete("/actions")
    assert (wrong.json()["reason"], wrong.headers["Allow"]) == ("405 Method Not Allowed", "GET, POST, OPTIONS")
    missing = anyone.get("/health/").json()
    assert (missing["kind"], missing["code"], missing["details"]["errorCount"]) == ("status", "404 Not Found", 1)
    assert anyone.get("/versions/").json()["apiVersion"] == "N/A"
    for verbosity in "6", "-1", "x", "":
        assert anyone.get(f"/health?verbosity={verbosity}").status_code == 400


def test_a_trailing_slash_names_nothing(api_with):
    admin = api_with().admin
    for path in "/configdocs/", "/actions/", "/workflows/", "/notedetails/":
        assert admin.get(path).status_code == 404
    assert admin.upload("", site()).status_code == 404


def test_booleans_are_airships(api_with):
    admin = api_with().admin
    admin.upload("site", site())
    for word, shown in ("t", True), ("on", True), ("", True), ("n", False), ("0", False), ("off", False):
        assert (SECRET in admin.get(f"/configdocs/site?cleartext-secrets={word}").text) is shown
    assert admin.get("/configdocs/site?cleartext-secrets=TRUE").status_code == 400


def test_a_malformed_context_marker_gives_way_to_the_request_id(api_with):
    reply = api_with().admin.post("/actions", json={"name": "test_site"}, headers={"X-Context-Marker": "mine"})
    assert reply.json()["context_marker"] == reply.headers["X-Shipyard-Req"]


def test_bad_json_and_text_that_cannot_be_stored_are_refused(api):
    values = (
        '"\\u0000"',
        '{"\\u0000": 1}',
        '"\\ud800"',
        "NaN",
        "1e999",
        "9" * 5000,
        "[" * 30 + "]" * 30,
        "[" * 100_000,
    )
    bodies = [b"", b"{", b"\xff\xfe\xfd", b"[]", b"{}", b'{"name": 1}', b'{"name": "test_site", "parameters": []}']
    for body in bodies + [f'{{"name": "test_site", "parameters": {{"a": {value}}}}}' for value in values]:
        reply = api.admin.post("/actions", data=body)
        assert (reply.status_code, reply.json()["details"]["errorType"]) == (400, "InvalidFormatError"), body[:60]
    assert api.admin.post("/actions", data=b" " * (MAX_JSON_BYTES + 1)).status_code == 413
    assert api.admin.get("/actions").json() == []
    for name in "a\0", "a" * 5000:
        assert api.caller().log_in(name).status_code == 400
    for path in "/actions/%00", "/workflows/a%00__2001-01-01", "/configdocs/a%00":
        assert api.admin.get(path).status_code == 400
    assert api.admin.get("/actions/%ED%A0%80%FF").status_code == 404
    assert api.admin.post("/actions", json={"name": "test_site"}, headers={"Idempotency-Key": "\0"}).status_code == 400


def test_an_upload_that_broke_off_is_not_stored(api_with):
    api = api_with()
    reply = api.admin.post("/configdocs/site", data=site(), extras={"CONTENT_LENGTH": str(len(site()) + 100)})
    assert reply.status_code == 400 and "broke off" in reply.text
    assert api.admin.get("/configdocs").json() == []


def test_an_unexpected_exception_shows_its_text_to_neither_the_caller_nor_the_log(api_with, monkeypatch, caplog):
    api = api_with()
    monkeypatch.setattr(api.runtime.history, "actions", lambda *_: int(SECRET))
    caplog.handler.setFormatter(logs.JsonFormatter())
    with caplog.at_level(logging.ERROR):
        reply = api.admin.get("/actions")
    assert (reply.status_code, reply.json()["retry"]) == (500, True)
    line = json.loads(caplog.text)
    assert (line["error"], line["request_id"]) == ("ValueError", reply.headers["X-Shipyard-Req"])
    assert SECRET not in reply.text + caplog.text


def test_readiness_names_what_is_wrong(api_with, airflow):
    api = api_with()

    def trouble(service=api):
        reply = service.caller().get("/readiness")
        assert reply.status_code == 503
        return reply.json()["reason"]

    assert api.caller().get("/readiness").status_code == 204
    api.runtime.airflow._token = "expired"
    assert api.caller().get("/readiness").status_code == 204
    airflow.scheduler = "unhealthy"
    assert "scheduler" in trouble()
    airflow.down = True
    with api.runtime.database.writing() as connection:
        connection.exec_driver_sql("DELETE FROM shipyard_version")
    assert "shipyard migrate" in trouble() and "Airflow answered" in trouble()


def test_a_store_outage_is_a_503_and_ends_with_the_outage(tmp_path, postgresql, airflow):
    with in_process(tmp_path, postgresql.new_database(), airflow) as api:
        assert api.admin.get("/actions").ok
        postgresql.stop()
        try:
            down = api.admin.get("/actions")
            assert (down.status_code, down.json()["retry"]) == (503, True)
            assert "store cannot be reached" in api.caller().get("/readiness").text
            assert api.caller().get("/health").ok
        finally:
            postgresql.start()
        assert api.admin.get("/actions").ok


def test_nothing_secret_is_stored_in_clear_and_keys_can_be_rotated(api, tmp_path, database_url, airflow):
    api.admin.commit(site(policy=GATES))
    action = api.admin.start()
    api.journal(action, "after_software").save([StackOutputs("smoke", {"password": SECRET})], (), ())
    url = api.admin.get(f"/actions/{action}/signal-urls").json()["ready"]["url"]
    assert api.caller().post(url[url.index("/api/") :], json={"status": "SUCCESS", "data": SECRET}).ok
    with api.runtime.database.reading() as connection:
        rows = str([connection.execute(sa.select(table)).all() for table in tables.metadata.sorted_tables])
    assert not any(secret in rows for secret in (SECRET, PASSWORD, api.admin.token))

    key, path = new_key(), "/configdocs/site?version=committed&cleartext-secrets=true"
    with (
        in_process(tmp_path, database_url, airflow, encryption_keys=[key]) as after,
        in_process(tmp_path, database_url, airflow, encryption_keys=[key, KEY]) as during,
    ):
        assert "encryption_keys" in after.admin.get(path).json()["reason"]
        assert SECRET in during.admin.get(path).text
        assert rotation.reseal(during.runtime.database) == 3
        assert SECRET in after.admin.get(path).text
        assert SECRET in after.admin.get(f"/actions/{action}/outputs").text


def test_keystone_mode_needs_its_settings(api_with):
    with pytest.raises(ShipyardError, match="needs the keystone section"):
        api_with(auth={"mode": "keystone"}).caller().get("/health")
