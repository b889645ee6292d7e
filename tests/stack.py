"""`shipyard standalone` as an operator runs it, and the CLI pointed at it."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import requests

from tests.support import free_port, wait_until

SHIPYARD = Path(sys.executable).parent / "shipyard"


def shipyard(*words, env=None, expect=0, timeout=240):
    done = subprocess.run(
        [SHIPYARD, *map(str, words)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=timeout,
        stdin=subprocess.DEVNULL,
    )
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


class Standalone(contextlib.AbstractContextManager):
    def __init__(self, home, *options):
        self.home, self.options, self.port = Path(home), options, free_port()
        self.output = self.home.with_suffix(".out")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        (self.home / "env").unlink(missing_ok=True)
        with self.output.open("ab") as output:
            command = [SHIPYARD, "standalone", "--home", self.home, "--port", self.port, *self.options]
            self.process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=subprocess.STDOUT)
        wait_until(lambda: (self.home / "env").exists() or self.process.poll() is not None, "the stack", timeout=240)
        assert self.process.poll() is None, self.output.read_text()
        lines = (self.home / "env").read_text().splitlines()
        self.env = dict(shlex.split(line)[1].split("=", 1) for line in lines)
        return self

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)

    def servers(self):
        return json.loads((self.home / "run/servers.json").read_text())

    def processes(self):
        """Every live process that works in this stack's home."""
        return [each for each in psutil.process_iter(["cwd"]) if (each.info["cwd"] or "").startswith(str(self.home))]

    def kill(self):
        """kill -9 of the whole stack."""
        for process in psutil.Process(self.process.pid), *self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def cli(self, *words, **options):
        return shipyard(*words, env=self.env, **options)

    def call(self, method, path, **options):
        headers = {"X-Auth-Token": self.env["OS_AUTH_TOKEN"]}
        return requests.request(method, self.env["SHIPYARD_URL"] + path, headers=headers, timeout=60, **options)

    def get(self, path):
        reply = self.call("GET", path)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def commit(self, *folders):
        self.cli("create", "configdocs", "site", "--replace", "--recurse", *(f"--directory={each}" for each in folders))
        self.cli("commit", "configdocs")

    def start_action(self, name, **parameters):
        reply = self.call(
            "POST", "/actions?allow-intermediate-commits=true", json={"name": name, "parameters": parameters}
        )
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    def rollout(self, action_id):
        return self.get(f"/actions/{action_id}/rollout")

    def finish(self, action_id, timeout=240):
        wait_until(lambda: self.rollout(action_id)["result"] != "running", "the action to end", timeout, interval=0.3)
        return self.get(f"/actions/{action_id}")

    def requested(self, op):
        """How often the simulator was asked for this, by node."""
        lines = (self.home / "simulator/requests.jsonl").read_text().split("\n")[:-1]
        return Counter(request["node"] for request in map(json.loads, lines) if request["op"] == op)
