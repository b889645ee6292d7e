"""Under real gunicorn workers."""

import json
import socket
import uuid
from collections import Counter

import pytest
import requests
from keystoneauth1.identity import v3
from keystoneauth1.session import Session
from prometheus_client.parser import text_string_to_metric_families

from shipyard_api.request import MAX_JSON_BYTES
from shipyard_design.limits import MAX_BODY_BYTES
from shipyard_store import schema
from tests.api.harness import API, PASSWORD, Gunicorn, at_once, gunicorn
from tests.api.sites import GATES, SECRET, site, widget
from tests.peers.tls import self_signed
from tests.support import wait_until


@pytest.fixture
def server(tmp_path, airflow):
    with gunicorn(tmp_path, f"sqlite:///{tmp_path}/shipyard.db", airflow) as service:
        yield service


def codes(replies):
    return Counter(reply.status_code for reply in replies)


def log_lines(server):
    return [json.loads(line) for line in server.log.read_text().splitlines()]


def test_workers_that_race_agree(tmp_path, database_url, airflow):
    with gunicorn(tmp_path, database_url, airflow, api={"workers": 3}) as server:
        admin = server.admin
        assert codes(at_once(12, lambda n: admin.upload("site", site(n)))) == {201: 1, 409: 11}
        assert codes(at_once(12, lambda n: admin.upload(f"c{n}", widget(f"w{n}"), buffermode="append"))) == {201: 12}
        same_document = at_once(12, lambda n: admin.upload(f"d{n}", widget("same"), buffermode="append"))
        assert codes(same_document) == {201: 1, 409: 11}
        assert codes(at_once(12, lambda n: admin.post("/commitconfigdocs"))) == {200: 1, 409: 11}
        assert [each["base_revision"] for each in admin.get("/configdocs").json()] == [14] * 14

        replies = at_once(12, lambda n: admin.post("/actions", json={"name": ("deploy_site", "update_site")[n % 2]}))
        assert codes(replies) == {201: 1, 409: 11}
        (first,) = airflow.runs
        assert all(first in reply.text for reply in replies)
        assert codes(at_once(12, lambda n: admin.post(f"/actions/{first}/control/stop"))) == {202: 1, 409: 11}
        options = {"json": {"name": "deploy_site"}, "headers": {"Idempotency-Key": "one"}}
        replies = at_once(12, lambda n: admin.post("/actions", **options))
        assert codes(replies) == {201: 12}
        (second,) = {reply.json()["id"] for reply in replies}

        wait_until(lambda: airflow.runs[first] == "failed", "a worker's reconciler to end the stopped run")
        assert [each["id"] for each in admin.get("/actions").json()] == [second, first]


def test_logs_and_metrics_cover_every_worker_and_hold_no_secret(server):
    admin, marker = server.admin, str(uuid.uuid4())
    admin.commit(site(policy=GATES))
    url = admin.get(f"/actions/{admin.start()}/signal-urls").json()["ready"]["url"]
    for each, status in (url, 200), (url + "/", 404):
        assert requests.post(each, json={"status": "SUCCESS"}, timeout=60).status_code == status
    assert server.caller().log_in("alice").ok
    marked = admin.get("/renderedconfigdocs?version=committed&cleartext-secrets=true", {"X-Context-Marker": marker})

    def answered():
        at_once(16, lambda n: admin.get("/workflows"))
        lines = [line for line in log_lines(server) if line.get("path") == f"{API}/workflows"]
        return len({line["process"] for line in lines}) == 2 and len(lines)

    count = wait_until(answered, "both workers to answer")
    for reply in at_once(8, lambda n: admin.get("/metrics")):
        samples = [sample for family in text_string_to_metric_families(reply.text) for sample in family.samples]
        values = {each.name: each.value for each in samples if each.labels.get("route") == f"{API}/workflows"}
        assert values["shipyard_http_requests_total"] == values["shipyard_http_request_duration_seconds_count"] == count

    (line,) = (line for line in log_lines(server) if line.get("context_marker") == marker)
    assert (line["request_id"], line["user"], line["status"]) == (marked.headers["X-Shipyard-Req"], "alice", 200)
    for secret in SECRET, PASSWORD, admin.token, url.rpartition("/")[2]:
        assert secret not in server.log.read_text() + reply.text

    server.process.terminate()
    assert server.process.wait(60) == 0
    assert not list(server.folder.glob("shipyard-metrics-*"))


def test_keystoneauth_logs_in_as_airships_client_has_it_do(server):
    url, project = f"{server.url}/v3", {"project_name": "service", "project_domain_name": "default"}
    by_password = v3.Password(url, username="alice", password=PASSWORD, user_domain_name="default", **project)
    for plugin in v3.Token(url, server.admin.token), by_password:
        session = Session(plugin, timeout=60)
        endpoint = session.get_endpoint(service_type="shipyard", interface="public")
        assert endpoint == server.url + API
        assert session.get(f"{endpoint}/actions", params={"verbosity": 1}).json() == []


def raw_upload(server, framing, body):
    head = (
        f"POST {API}/configdocs/raw HTTP/1.1\r\nHost: test\r\nX-Auth-Token: {server.admin.token}\r\n{framing}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(head.encode() + body)
        connection.shutdown(socket.SHUT_WR)
        return int(connection.makefile("rb").readline().split()[1])


def test_bodies_that_are_chunked_cut_short_or_too_large(server):
    admin, body = server.admin, site()
    chunk = f"{len(body):x}\r\n".encode() + body + b"\r\n"
    assert raw_upload(server, f"Content-Length: {len(body) + 1}", body) == 400
    assert raw_upload(server, "Transfer-Encoding: chunked", chunk) == 400
    assert raw_upload(server, "Transfer-Encoding: chunked", chunk + b"nonsense\r\n") == 400
    assert raw_upload(server, f"Content-Length: {MAX_BODY_BYTES + 1}", b"") == 413
    assert admin.post("/actions", data=iter([b" " * MAX_JSON_BYTES, b"{}"])).status_code == 413
    # A client that sends its whole body before it reads must still get the answer.
    assert server.viewer.upload("site", b" " * 20_000_000).status_code == 403
    assert admin.upload("site", b" " * (MAX_BODY_BYTES + 1)).status_code == 413
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    for hostile in bomb, "[" * 100_000:
        reply = admin.upload("site", hostile)
        assert reply.status_code == 400 and "site:" in reply.text
    assert admin.get("/configdocs").json() == []
    assert admin.upload("site", iter([body[:50], body[50:]])).status_code == 201
    assert sum("Booting worker" in line["message"] for line in log_lines(server)) == 2


def test_tls(tmp_path, airflow):
    certificate, key = self_signed(tmp_path)
    api = {"cert_file": str(certificate), "key_file": str(key), "workers": 1}
    with gunicorn(tmp_path, f"sqlite:///{tmp_path}/shipyard.db", airflow, api=api) as server:
        assert server.admin.upload("site", site()).status_code == 201
        assert f"https://127.0.0.1:{server.port}{API}" in server.caller().log_in("alice").text
        with pytest.raises(requests.ConnectionError):
            requests.get(f"http://127.0.0.1:{server.port}/versions", timeout=60)


@pytest.mark.parametrize(("migrated", "cause"), [(False, "shipyard migrate"), (True, "api.cert_file")])
def test_it_refuses_to_start(tmp_path, airflow, migrated, cause):
    server = Gunicorn(tmp_path, f"sqlite:///{tmp_path}/shipyard.db", airflow, api={"cert_file": f"{tmp_path}/none"})
    if migrated:
        schema.migrate(server.runtime.database)
    with server.launch() as process:
        assert process.wait(120) == 1
    (line,) = server.log.read_text().splitlines()
    assert line.startswith("Error: ") and cause in line
