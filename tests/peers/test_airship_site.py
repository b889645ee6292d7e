"""Seaworthy through the CLI, the API and Airflow, on real Kubernetes and fakes of Drydock, Armada and Promenade."""

import re

import yaml

from tests.backends.fakes.armada import FakeArmada
from tests.backends.fakes.drydock import FakeDrydock
from tests.backends.fakes.promenade import FakePromenade
from tests.peers.kube import kube_cluster
from tests.stack import Standalone

WORKER, FAILING = "cab23-r720-16", "cab23-r720-17"


def quickened(source, target):
    """The same site, looked at every second."""
    text = re.sub(
        r"^(    (verify|prepare_\w+|deploy|destroy)_interval): \d+$", r"\1: 1", source.read_text(), flags=re.M
    )
    # The site's own schema for this document is older than the relabel keys.
    text = text.replace("name: shipyard/DeploymentConfiguration/v1", "name: shipyard/Unused/v1")
    target.write_text(text.replace("    join_wait: 0\n", "    join_wait: 0\n    relabel_nodes_interval: 1\n"))
    return target


def test_every_action_on_airships_services(shared, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    stack = Standalone(home)

    def token():
        return stack.env["OS_AUTH_TOKEN"]

    with (
        kube_cluster(tmp_path / "kube") as kube,
        FakeDrydock(token, tick_s=0.05) as drydock,
        FakeArmada(token) as armada,
        FakePromenade(token) as promenade,
    ):
        services = {"drydock": drydock, "armada": armada, "promenade": promenade}
        settings = {"provisioner": "drydock", "software": "armada", "kubernetes": {"kubeconfig": str(kube.kubeconfig)}}
        (home / "shipyard.yaml").write_text(
            yaml.safe_dump(settings | {name: {"url": each.url} for name, each in services.items()})
        )
        drydock.site.on_deployed = kube.add_node
        drydock.site.script["apply_node_storage", FAILING] = "fail"

        def run(name, *parameters, expect=0):
            return stack.cli("create", "action", name, *parameters, "--wait", expect=expect)

        with stack:
            stack.cli(
                "create",
                "configdocs",
                "site",
                "--filename",
                quickened(shared / "sites/seaworthy.yaml", tmp_path / "site.yaml"),
            )
            stack.cli("commit", "configdocs")
            assert "knows no machines" in run("update_site", expect=1)
            assert drydock.asked == []

            assert f"{FAILING} failed in deploy" in run("deploy_site")
            assert len(drydock.asked) == len(set(drydock.asked)) == 10
            assert armada.applies == ["full-site"]

            drydock.site.script.clear()
            drydock.asked.clear()
            assert "5 of 5 nodes deployed" in run("update_site")
            assert {node for _, node in drydock.asked} == {FAILING}

            run("update_software")
            run("relabel_nodes", f"--param=target_nodes={WORKER}")
            assert drydock.asked[-1] == ("relabel_nodes", WORKER)
            armada.failing_tests.add("airship-keystone")
            assert "airship-keystone" in run("test_site", "--param=release=airship-keystone", expect=1)
            assert "Deployed" in stack.cli("get", "site-statuses")
