"""Airflow's REST API. A run has its action's id, and carries nothing else."""

from typing import Any

import requests

from deployment_strategies.errors import BackendError, Refused, Unavailable
from shipyard_runtime.settings import AirflowSettings

TIMEOUT_S = 15


class AirflowClient:
    def __init__(self, settings: AirflowSettings) -> None:
        self._settings = settings
        self._token = ""

    def _send(self, method: str, path: str, body: Any = None, token: str = "") -> requests.Response:
        try:
            return requests.request(
                method,
                self._settings.url.rstrip("/") + path,
                json=body,
                headers={"Authorization": f"Bearer {token}"} if token else {},
                verify=str(self._settings.ca_file) if self._settings.ca_file else True,
                timeout=TIMEOUT_S,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise Unavailable(f"Airflow at {self._settings.url} did not answer ({type(error).__name__})") from None

    def _call(self, method: str, path: str, body: Any = None, accept: tuple[int, ...] = ()) -> requests.Response:
        reply = self._send(method, path, body, self._token) if self._token else None
        # An expired token gives 401, and one signed with another secret 403.
        if reply is None or reply.status_code in (401, 403):
            login = {"username": self._settings.username, "password": self._settings.password.get_secret_value()}
            self._token = _json(self._send("POST", "/auth/token", login))["access_token"]
            reply = self._send(method, path, body, self._token)
        if reply.status_code not in accept:
            _json(reply)
        return reply

    def scheduler_is_healthy(self) -> bool:
        return bool(_json(self._send("GET", "/api/v2/monitor/health"))["scheduler"]["status"] == "healthy")

    def check_dag(self, dag_id: str) -> None:
        reply = self._call("GET", f"/api/v2/dags/{dag_id}", accept=(404,))
        if reply.status_code == 404 or _json(reply)["is_paused"]:
            raise Refused(f"Airflow has no DAG {dag_id}, or it is paused")

    def trigger(self, dag_id: str, run_id: str) -> None:
        # 409: the run exists, because an earlier call got through.
        self._call(
            "POST", f"/api/v2/dags/{dag_id}/dagRuns", {"dag_run_id": run_id, "logical_date": None}, accept=(409,)
        )

    def run_is_alive(self, dag_id: str, run_id: str) -> bool:
        reply = self._call("GET", f"/api/v2/dags/{dag_id}/dagRuns/{run_id}", accept=(404,))
        return reply.status_code != 404 and _json(reply)["state"] in ("queued", "running")

    def fail_run(self, dag_id: str, run_id: str) -> None:
        self._call("PATCH", f"/api/v2/dags/{dag_id}/dagRuns/{run_id}", {"state": "failed"}, accept=(404,))


def _json(reply: requests.Response) -> Any:
    kind: type[BackendError] = Unavailable if reply.status_code >= 500 or reply.status_code == 429 else Refused
    if not 200 <= reply.status_code < 300:
        # The body of a refused login may repeat the password.
        raise kind(f"Airflow answered {reply.request.method} {reply.request.path_url} with {reply.status_code}")
    try:
        return reply.json()
    except ValueError:
        raise Refused(f"what answers at {reply.url} is not Airflow's API") from None
