"""The chart, rendered by the real Helm."""

import json
import os
import subprocess
import tempfile

import yaml

from shipyard_backends.kubernetes import api
from shipyard_backends.settings import KubernetesSettings
from tests.conftest import ROOT
from tests.support import peer_program, wait_until

CHART = ROOT / "charts/shipyard"
NAMESPACE = "ucp"
REQUIRED = {"image": {"repository": "example.test/shipyard"}, "secrets": {"name": "credentials"}}


def helm(*words, values=REQUIRED, kube=None, expect=0):
    """With `values=None`, for a command that takes none. Without `kube`, Helm knows of no cluster."""
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home, "KUBECONFIG": str(kube.kubeconfig) if kube else os.devnull}
        command = [peer_program("kube", "helm"), *words, "--namespace", NAMESPACE]
        command += [] if values is None else ["--values", "-"]
        done = subprocess.run(command, input=json.dumps(values), env=env, capture_output=True, text=True, timeout=180)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stderr if expect else done.stdout


def render(**values):
    """The manifests of a release named shipyard, by kind and name."""
    manifests = yaml.safe_load_all(helm("template", "shipyard", CHART, values=REQUIRED | values))
    return {(each["kind"], each["metadata"]["name"]): each for each in manifests if each}


def service_account_settings(kube, **values):
    """Create the chart's workers' account and its RBAC, and act as that account. Once for each cluster."""
    for (kind, _), manifest in render(**values).items():
        if "Role" in kind:
            kube.add_rbac(manifest)
    settings = KubernetesSettings(kubeconfig=kube.service_account_kubeconfig("shipyard-worker", NAMESPACE))
    wait_until(lambda: api.Api(settings).send("GET", api.NODES.path()).status == 200, "the RBAC to take effect")
    return settings
