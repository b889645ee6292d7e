"""The Helm command line, for Helm 3 and 4."""

import json
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from deployment_strategies.errors import Refused
from deployment_strategies.protocols.software import Release
from shipyard_backends.helm.control import Control, Deadline
from shipyard_backends.helm.records import FINGERPRINT_LABEL, Change
from shipyard_backends.settings import HelmSettings, KubernetesSettings
from shipyard_design.charts import Chart

OLDEST = (3, 13)  # the first with release labels
MAX_RELEASES = 1_000_000  # Helm lists only 256 unless told otherwise
OVERRUN_S = 15  # lets Helm report its own timeout, which names what was not ready


class _ValuesDumper(yaml.CSafeDumper):
    """Quotes all text: Helm reads plain y, n and 1e3 as something else, and cannot read all of JSON's escapes."""


_ValuesDumper.add_representer(str, lambda _, text: yaml.ScalarNode("tag:yaml.org,2002:str", text, style='"'))


def values_text(values: Mapping[str, Any]) -> str:
    plain = json.loads(json.dumps(values))  # shares no parts, so the text has no aliases
    return yaml.dump(plain, Dumper=_ValuesDumper)


class Cli:
    def __init__(
        self, settings: HelmSettings, kubernetes: KubernetesSettings, control: Control, deadline: Deadline
    ) -> None:
        self._binary, self._control = settings.binary, control
        # Nothing in the environment may point Helm at another cluster or store, or make it print values.
        overridden = ("HELM_KUBE", "HELM_DEBUG", "HELM_NAMESPACE", "KUBERNETES_MASTER")
        self._environment = {key: value for key, value in os.environ.items() if not key.startswith(overridden)}
        self._environment |= {
            "KUBECONFIG": str(kubernetes.kubeconfig or os.devnull),  # an empty one means the pod's service account
            "HELM_KUBECONTEXT": kubernetes.context or "",
            "HELM_DRIVER": "secret",
        }
        self.version = self._run("helm version", ["version", "--template={{.Version}}"], deadline).strip()
        found = re.match(r"v?(\d+)\.(\d+)", self.version)
        if not found or (int(found[1]), int(found[2])) < OLDEST:
            raise Refused(f"{self._binary} is not Helm {OLDEST[0]}.{OLDEST[1]} or later")
        self._is_v3 = found[1] == "3"

    def releases(self, deadline: Deadline) -> list[Release]:
        states = ["--deployed", "--failed", "--pending"]
        listing = self._run(
            "helm list", ["list", "--all-namespaces", *states, f"--max={MAX_RELEASES}", "--output=json"], deadline
        )
        return sorted(Release(entry["namespace"], entry["name"]) for entry in json.loads(listing))

    def deploy(
        self, change: Change, chart: Chart, folder: Path, values: str, fingerprint: str, deadline: Deadline
    ) -> None:
        if change is Change.INSTALL:
            # --replace takes over the name of a failed or uninstalled release, and deletes nothing.
            words = ["install", "--create-namespace", "--replace"]
        else:
            # Without --reset-values, a chart with no values would inherit those of the last revision.
            words = ["upgrade", "--reset-values"]
            if not chart.upgrade_hooks:
                words.append("--no-hooks")
            if chart.force_upgrade:
                words.append("--force" if self._is_v3 else "--force-replace")
        # Armada's documents are written for the way that Helm 3 merges and waits.
        if not self._is_v3:
            words.append("--server-side=false")
        if chart.native_wait:
            words.append("--wait" if self._is_v3 else "--wait=legacy")
        words += ["--disable-openapi-validation", "--values=-", f"--labels={FINGERPRINT_LABEL}={fingerprint}"]
        self._change(words, chart.release, [str(folder)], deadline, values)

    def test(self, release: Release, deadline: Deadline) -> None:
        self._change(["test"], release, [], deadline)

    def _change(
        self, words: list[str], release: Release, operands: list[str], deadline: Deadline, stdin: str = ""
    ) -> None:
        options = [f"--namespace={release.namespace}", f"--timeout={max(1, math.ceil(deadline.left_s))}s"]
        self._control.confirm()
        arguments = [*words, *options, "--", release.name, *operands]
        self._run(f"helm {words[0]}", arguments, Deadline(deadline.left_s + OVERRUN_S), stdin)

    def _run(self, what: str, arguments: list[str], deadline: Deadline, stdin: str = "") -> str:
        return self._control.run(what, [self._binary, *arguments], self._environment, deadline, stdin)
