"""Plays the kubelet for rendered manifests: runs each pod's command here, with its variables and mounted files.

Only addresses and paths change. A mount becomes a folder, and a container's port a free one on loopback.
"""

import contextlib
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import requests

from tests.support import free_port, running, wait_until

PROGRAMS = f"{Path(sys.executable).parent}:{os.defpath}"


class Release(contextlib.AbstractContextManager):
    """`secrets` maps each Secret's name to its text by key. `claims` maps each volume claim to a folder."""

    def __init__(self, manifests, folder, secrets, claims):
        self.manifests, self.folder, self.secrets, self.claims = manifests, folder, secrets, claims
        self.pods = []
        # A Service leads to the first pod of its Deployment.
        self.service_ports = {name: free_port() for kind, name in manifests if kind == "Service"}

    def __exit__(self, failed, *_):
        for pod in self.pods:
            pod.kill()
        if failed:
            self.print_logs()

    def print_logs(self):
        for pod in self.pods:
            print(f"==== {pod.name}\n{pod.output()[-4000:]}")

    def run_job(self, name):
        pod = self._add(self.manifests["Job", name])
        with running(pod.command, pod.log, env=pod.env, cwd=pod.folder, stdin=subprocess.DEVNULL) as process:
            return process.wait(240), pod.output()

    def start(self, name):
        deployment = self.manifests["Deployment", name]
        ports = [self.service_ports.get(name), *[None] * (deployment["spec"]["replicas"] - 1)]
        return [self._add(deployment, port).start() for port in ports]

    def _add(self, owner, port=None):
        name = f"{owner['metadata']['name']}-{len(self.pods)}"
        self.pods.append(Pod(self, name, owner["spec"]["template"]["spec"], port or free_port()))
        return self.pods[-1]


class Pod:
    def __init__(self, release, name, spec, port):
        self._release, self.name, self.port = release, name, port
        self.folder, self.log = release.folder / name, release.folder / f"{name}.log"
        (self._container,) = spec["containers"]
        self._stopped, self._keeper, self.exits = threading.Event(), None, 0
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in self._container["volumeMounts"]}

        self._changes = {path: str(self._folder_of(volume)) for path, volume in mounts.items()}
        self._changes |= {str(each["containerPort"]): str(port) for each in self._container.get("ports", [])}
        self._changes["0.0.0.0"] = "127.0.0.1"
        for service, local in release.service_ports.items():
            manifest = release.manifests["Service", service]
            address = f"{service}.{manifest['metadata']['namespace']}.svc:{manifest['spec']['ports'][0]['port']}"
            self._changes[address] = f"127.0.0.1:{local}"

        for volume in mounts.values():
            self._fill(volume)
        self.env = {"PATH": PROGRAMS, "TMPDIR": self._changes["/tmp"]}
        for variable in self._container["env"]:
            self.env[variable["name"]] = self._value(variable)
        self.command = [self._expand(word) for word in self._container["command"]]
        # Airflow's log server has no setting for its address, and would listen on every interface.
        assert "--skip-serve-logs" in self.command or not {"worker", "scheduler"} & set(self.command)

    def _folder_of(self, volume):
        claim = volume.get("persistentVolumeClaim")
        return self._release.claims[claim["claimName"]] if claim else self.folder / volume["name"]

    def _fill(self, volume):
        folder, files = self._folder_of(volume), {}
        folder.mkdir(parents=True, exist_ok=True)
        if "configMap" in volume:
            data = self._release.manifests["ConfigMap", volume["configMap"]["name"]]["data"]
            files = {name: self._localise(text) for name, text in data.items()}
        elif "secret" in volume:
            files = self._release.secrets[volume["secret"]["secretName"]]
        for name, text in files.items():
            (folder / name).write_text(text)

    def _localise(self, text):
        pattern = "|".join(map(re.escape, self._changes))
        return re.sub(rf"(?<!\w)(?:{pattern})(?![\w-])", lambda found: self._changes[found[0]], text)

    def _expand(self, text):
        return re.sub(r"\$\((\w+)\)", lambda found: self.env[found[1]], self._localise(text))

    def _value(self, variable):
        if "value" in variable:
            return self._expand(variable["value"])
        if key := variable["valueFrom"].get("secretKeyRef"):
            return self._release.secrets[key["name"]][key["key"]]
        fields = {"metadata.name": self.name, "spec.nodeName": "engine-node"}
        return fields[variable["valueFrom"]["fieldRef"]["fieldPath"]]

    def start(self):
        self._keeper = threading.Thread(target=self._keep_running)
        self._keeper.start()
        return self

    def _keep_running(self):
        while not self._stopped.is_set():
            with running(self.command, self.log, env=self.env, cwd=self.folder, stdin=subprocess.DEVNULL) as process:
                while not self._stopped.wait(0.1) and process.poll() is None:
                    pass
                self.exits += process.poll() is not None
                # Tasks leave the process group, but not the container.
                for each in self.processes():
                    with contextlib.suppress(psutil.NoSuchProcess):
                        each.kill()

    def kill(self):
        """kill -9 of every process, for good."""
        self._stopped.set()
        if self._keeper:
            self._keeper.join()

    def processes(self):
        return [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(self.folder)]

    def output(self):
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def run(self, *command):
        """As `kubectl exec` does."""
        return subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True, timeout=120)

    def request(self, method, path, **options):
        certificate = self.env.get("SHIPYARD_API__CERT_FILE")
        url = f"http{'s' if certificate else ''}://127.0.0.1:{self.port}{path}"
        return requests.request(method, url, verify=certificate or True, timeout=60, **options)

    def passes(self, kind):
        probe = self._container[f"{kind}Probe"]
        if "exec" in probe:
            return self.run(*probe["exec"]["command"]).returncode == 0
        assert (probe["httpGet"].get("scheme") == "HTTPS") == ("SHIPYARD_API__CERT_FILE" in self.env)
        return self.request("GET", probe["httpGet"]["path"]).ok

    def wait_until_ready(self):
        def ready():
            assert not self.exits, f"{self.name} exited"
            return self.passes("readiness")

        wait_until(ready, self.name, timeout=180, interval=1)
