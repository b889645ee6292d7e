"""The few routes of Airflow's REST API that Shipyard calls, on loopback. It runs no task."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USERNAME, PASSWORD, TOKEN = "shipyard", "airflow-password", "airflow-token"


class FakeAirflow:
    def __init__(self):
        self.url = None
        self.runs = {}  # state by run id
        self.calls = []  # method and path
        self.down = False
        self.scheduler = "healthy"

    def settings(self):
        return {"url": self.url, "username": USERNAME, "password": PASSWORD}

    def answer(self, method, path, authorization, body):
        self.calls.append((method, path))
        if self.down:
            return 503, {}
        if path == "/api/v2/monitor/health":
            return 200, {"scheduler": {"status": self.scheduler}}
        if path == "/auth/token":
            return (201, {"access_token": TOKEN}) if body == {"username": USERNAME, "password": PASSWORD} else (401, {})
        if authorization != f"Bearer {TOKEN}":
            return 401, {}
        match method, path.removeprefix("/api/v2/dags/").split("/"):
            case "GET", [_]:
                return 200, {"is_paused": False}
            case "POST", [_, "dagRuns"]:
                if body["dag_run_id"] in self.runs:
                    return 409, {}
                self.runs[body["dag_run_id"]] = "queued"
                return 200, {"state": "queued"}
            case "GET" | "PATCH", [_, "dagRuns", run] if run in self.runs:
                if method == "PATCH":
                    self.runs[run] = body["state"]
                return 200, {"state": self.runs[run]}
        return 404, {}


@contextlib.contextmanager
def fake_airflow():
    airflow = FakeAirflow()
    with json_server(airflow.answer) as airflow.url:
        yield airflow


@contextlib.contextmanager
def json_server(answer):
    """Yields its URL. `answer(method, path, authorization, body)` gives the status and the body of each reply."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
            status, reply = answer(self.command, self.path, self.headers["Authorization"], sent)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST = do_PATCH = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
