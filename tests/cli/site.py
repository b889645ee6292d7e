"""The real API on loopback, with the real steps run by a thread in place of Airflow's scheduler."""

import contextlib
import socketserver
import threading
from wsgiref import simple_server

import yaml

from shipyard_cli.client import Client
from shipyard_design.parsing import join_for_upload
from shipyard_runtime.steps.context import StepFailed
from shipyard_runtime.steps.runner import run_step
from tests.api.fake_airflow import fake_airflow
from tests.api.harness import API, in_process
from tests.conftest import ROOT
from tests.support import wait_until

EXAMPLE, GATES = ROOT / "examples/site", ROOT / "examples/gates"
SPEED = 20_000


class _Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
    pass


class _Quiet(simple_server.WSGIRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(app, port=0, tls=None):
    with simple_server.make_server("127.0.0.1", port, app, _Server, _Quiet) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Site:
    def __init__(self, stack, folder):
        self.folder, self.airflow = folder, stack.enter_context(fake_airflow())
        self.requests = []  # the WSGI environment of each
        self.lost_replies = 0  # of the next POSTs, which a gateway loses after the API has acted
        self.held = False  # while it is, no action is run
        self._stack, self._listening, self._runs = stack, stack.enter_context(contextlib.ExitStack()), {}
        self.port = 0
        self.listen()
        self.root = f"http://127.0.0.1:{self.port}"
        self.url = self.root + API
        self.scenario()
        simulator = {"home": str(folder / "simulator"), "scenario": str(folder / "scenario.yaml"), "speed": SPEED}
        self.service = stack.enter_context(
            in_process(folder, f"sqlite:///{folder}/store.db", self.airflow, simulator=simulator, public_url=self.root)
        )
        self.token = self.service.admin.token
        self.client = stack.enter_context(Client(self.url, self.token))
        self._closing = threading.Event()
        self._scheduler = threading.Thread(target=self._schedule)
        self._scheduler.start()
        stack.callback(self._close)

    def listen(self):
        self.port = self._listening.enter_context(serving(self.app, self.port)).server_port

    def stop_listening(self):
        self._listening.close()

    def app(self, environ, start_response):
        self.requests.append(environ)
        if self.lost_replies and environ["REQUEST_METHOD"] == "POST":
            self.lost_replies -= 1
            self.service.app(environ, lambda *_: None)
            start_response("504 Gateway Timeout", [])
            return [b"<html>timed out</html>"]
        return self.service.app(environ, start_response)

    def scenario(self, **values):
        (self.folder / "scenario.yaml").write_text(yaml.safe_dump(values))

    def simulated_requests(self):
        path = self.folder / "simulator/requests.jsonl"
        return path.read_text().splitlines() if path.exists() else []

    def commit(self, *paths):
        self.client.upload("site", join_for_upload(paths or [EXAMPLE]), "replace")
        self.client.commit()

    def start(self, name="deploy_site", **parameters):
        return self.client.create_action(name, parameters, allow_intermediate_commits=True)["id"]

    def finish(self, action_id):
        wait_until(lambda: self.service.runtime.history.action(action_id).ended_at, "the action's end", interval=0.02)
        return action_id

    def reach_approval(self):
        """Deploy the example with its gates, as far as go-rack02."""
        self.commit(EXAMPLE, GATES)
        action_id = self.start()

        def waits():
            gates = self.client.rollout(action_id)["gates"]
            return any(gate["name"] == "go-rack02" and gate["state"] == "WAITING" for gate in gates)

        wait_until(waits, "the approval")
        return action_id

    def _schedule(self):
        while not self._closing.wait(0.01):
            for action_id in [] if self.held else self.airflow.runs.keys() - self._runs.keys():
                self._runs[action_id] = threading.Thread(target=self._run, args=(action_id,))
                self._runs[action_id].start()

    def _run(self, action_id):
        action = self.service.runtime.history.action(action_id)
        for step in action.steps:
            with contextlib.suppress(StepFailed):
                run_step(self.service.runtime, action.name, action_id, step.name, lambda _: None)

    def _close(self):
        self._closing.set()
        self._scheduler.join()
        closer = self.service.user("closer", "admin") if any(run.is_alive() for run in self._runs.values()) else None
        for action_id, run in self._runs.items():
            if closer:
                closer.post(f"/actions/{action_id}/control/stop")
            run.join()


@contextlib.contextmanager
def running_site(folder):
    with contextlib.ExitStack() as stack:
        yield Site(stack, folder)
