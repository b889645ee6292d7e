"""One site through the CLI, the API, Airflow, real Ironic, real Kubernetes, real Helm and real Heat."""

import json
import subprocess

import yaml

from shipyard_backends.kubernetes import Kubernetes, api
from tests.design.building import document
from tests.design.chart_documents import chart, group, write_chart
from tests.peers import real_site
from tests.peers.heat import heat
from tests.peers.ironic import ironic
from tests.peers.kube import kube_cluster
from tests.stack import Standalone, shipyard
from tests.support import peer_program

CONFIG_MAP = "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {greeting: {{ .Values.greeting }} }}"
CONTROL, WORKERS = ["cp1", "cp2", "cp3"], [f"w{number:02}" for number in range(1, 48)]
STACK = {
    "template": {
        "heat_template_version": "2018-08-31",
        "resources": {"value": {"type": "OS::Heat::Value", "properties": {"value": "it works"}}},
        "outputs": {"answer": {"value": {"get_attr": ["value", "value"]}}},
    },
    "delete_afterwards": True,
}


def site_file(path, provisioner, greeting):
    groups = [
        {"name": "control", "critical": True, "depends_on": [], "selectors": [{"node_tags": ["control"]}]},
        {
            "name": "workers",
            "critical": True,
            "depends_on": ["control"],
            "selectors": [{"node_tags": ["workers"]}],
            "success_criteria": {"maximum_failed_nodes": 1},
        },
    ]
    policy = {
        "groups": {"control": {"after": [{"wait_condition": {"name": "up", "count": 3, "timeout": 120}}]}},
        "after_software": [{"stack": "smoke"}],
    }
    documents = [
        document("shipyard/DeploymentStrategy/v1", "strategy", {"groups": groups}),
        document("shipyard/RolloutPolicy/v1", "policy", policy),
        document("shipyard/Stack/v1", "smoke", STACK),
        document("armada/Manifest/v1", "main", {"release_prefix": "site", "chart_groups": ["all"]}),
        group("all", "app"),
        chart("app", write_chart(path.parent / "app", config=CONFIG_MAP), values={"greeting": greeting}),
        *(real_site.node(name, tag="control") for name in CONTROL),
        *(real_site.node(name, "failing" if name == "w13" else "good", {"role": "worker"}) for name in WORKERS),
    ]
    user_data = {"runcmd": ["<<gate.up.curl>>"]}
    strategy = {"deployment_strategy": "strategy"}
    path.write_text(
        yaml.safe_dump_all(
            real_site.site_documents(provisioner, documents, {"user_data": user_data}, physical_provisioner=strategy)
        )
    )
    return path


def test_fifty_nodes_with_a_tolerated_failure(tmp_path):
    with (
        kube_cluster(tmp_path / "kube") as kube,
        ironic(tmp_path / "ironic") as provisioner,
        heat(tmp_path / "heat") as heat_url,
    ):

        def boot(name):
            kube.add_node(name)
            if name in CONTROL:
                (command,) = yaml.safe_load(provisioner.config_drive(name)["user_data"])["runcmd"]
                subprocess.run(command, shell=True, check=True, capture_output=True, timeout=60)

        home = tmp_path / "home"
        home.mkdir()
        settings = {
            "provisioner": "ironic",
            "software": "helm",
            "ironic": {"url": provisioner.url},
            "heat": {"url": heat_url},
            "kubernetes": {"kubeconfig": str(kube.kubeconfig)},
            "helm": {"binary": str(peer_program("kube", "helm"))},
        }
        (home / "shipyard.yaml").write_text(yaml.safe_dump(settings))
        site = site_file(tmp_path / "site.yaml", provisioner, "hello")
        with Standalone(home) as stack, real_site.machines(provisioner, boot):
            assert "FAIL" not in shipyard("doctor", "--home", home, site)
            output = stack.cli("deploy", site, timeout=400)
            assert "49 of 50 nodes deployed" in output
            assert "w13 failed in deploy" in output
            assert "imulated" not in output

            def greeting():
                return kube.api.find(api.CONFIG_MAPS.path("app", namespace="apps"))["data"]["greeting"]

            nodes = Kubernetes(kube.settings).nodes()
            assert (len(nodes), nodes["w01"].labels, greeting()) == (49, {"role": "worker"}, "hello")
            assert {provisioner.times_started("deploy", name) for name in CONTROL + WORKERS} == {1}
            status = kube.api.find(api.CONFIG_MAPS.path("deployment-status", namespace="ucp"))["data"]["release"]
            assert yaml.safe_load(status)["deployment"]["results"] == "successful"
            (action,) = stack.get("/actions")
            assert stack.get(f"/actions/{action['id']}/outputs") == {"smoke": {"answer": "it works"}}
            assert "deploy failed" in json.dumps(stack.get("/site_statuses"))

            site_file(site, provisioner, "goodbye")
            site.write_text(site.read_text().replace("role: worker", "role: compute"))
            stack.cli("create", "configdocs", "site", "--filename", site)
            stack.cli("commit", "configdocs")
            for name, *parameters in ["update_software"], ["relabel_nodes", "--param=target_nodes=w01"], ["test_site"]:
                stack.cli("create", "action", name, *parameters, "--wait")
            nodes = Kubernetes(kube.settings).nodes()
            assert (nodes["w01"].labels, nodes["w02"].labels, greeting()) == (
                {"role": "compute"},
                {"role": "worker"},
                "goodbye",
            )
