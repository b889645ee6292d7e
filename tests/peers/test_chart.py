"""The chart under the real Helm and API server. No pod runs here; test_celery.py runs their commands."""

import concurrent.futures
import json
import re
import tomllib

import pytest
import yaml

from deployment_strategies.errors import Refused
from shipyard_backends.kubernetes import Kubernetes, api
from shipyard_backends.settings import KubernetesSettings
from shipyard_runtime.settings import Settings
from tests.conftest import ROOT
from tests.peers import chart
from tests.peers.chart import CHART, NAMESPACE, REQUIRED, helm, render
from tests.peers.kube import kube_cluster
from tests.support import wait_until

JOBS = api.Resource("/apis/batch/v1", "jobs")
DEPLOYMENTS = api.Resource("/apis/apps/v1", "deployments")
ACCOUNTS = api.Resource("/api/v1", "serviceaccounts")
CLUSTER_BINDINGS = api.Resource("/apis/rbac.authorization.k8s.io/v1", "clusterrolebindings")
DOCUMENTED = yaml.safe_load(re.search(r"```yaml\n(.*?)```", (ROOT / "docs/production.md").read_text(), re.DOTALL)[1])
EVERYTHING = DOCUMENTED | {
    "api": DOCUMENTED["api"] | {"tlsSecret": "certificate", "service": {"type": "NodePort", "nodePort": 31901}},
    "airflow": {"ingress": {"enabled": True, "host": "airflow.example.test"}},
    "worker": {"replicas": 3, "tolerations": [{"operator": "Exists"}]},
    "networkPolicy": {"enabled": True, "apiFrom": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]},
}


def pod_specs(manifests):
    return {
        name.removeprefix("shipyard-"): manifest["spec"]["template"]["spec"]
        for (kind, name), manifest in manifests.items()
        if kind in ("Deployment", "Job")
    }


def variables(spec):
    return {each["name"]: each.get("value") or each["valueFrom"] for each in spec["containers"][0]["env"]}


def settings_file(manifests):
    return yaml.safe_load(manifests["ConfigMap", "shipyard-settings"]["data"]["shipyard.yaml"])


@pytest.fixture
def kube(tmp_path):
    with kube_cluster(tmp_path) as kube:
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        kube.patch(f"/api/v1/namespaces/{NAMESPACE}", {"metadata": {"labels": labels}})
        yield kube


def assert_admitted(kube, template):
    """Pod Security judges pods, and no controller here makes any."""
    pod = {"metadata": template["metadata"] | {"name": "trial"}, "spec": template["spec"]}
    kube.api.send("POST", api.PODS.path(namespace=NAMESPACE), pod, query={"dryRun": "All"}).result()


def with_migration(kube, *words, succeeds=True, **options):
    """Run Helm, and play the controller of the Job that it waits for."""
    path = JOBS.path("shipyard-migration", namespace=NAMESPACE)
    with concurrent.futures.ThreadPoolExecutor() as threads:
        done = threads.submit(helm, *words, "--timeout=60s", kube=kube, expect=0 if succeeds else 1, **options)
        wait_until(lambda: done.done() or (kube.api.find(path) or {}).get("status") == {}, "the migration")
        assert not done.done(), done.result()
        assert_admitted(kube, kube.api.find(path)["spec"]["template"])
        now = "2027-01-01T00:00:00Z"
        kinds = ["SuccessCriteriaMet", "Complete"] if succeeds else ["FailureTarget", "Failed"]
        status = {"startTime": now, "conditions": [{"type": kind, "status": "True"} for kind in kinds]}
        kube.patch(f"{path}/status", {"status": status | ({"completionTime": now} if succeeds else {})})
        return done.result()


def may(kube, component, verb, resource, **attributes):
    asked = {"verb": verb, "resource": resource, **attributes}
    spec = {"user": f"system:serviceaccount:{NAMESPACE}:shipyard-{component}", "resourceAttributes": asked}
    return kube.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})["status"]["allowed"]


def test_install_upgrade_roll_back_and_uninstall_under_restricted_pod_security(kube):
    def deployments():
        return {each["metadata"]["name"]: each["spec"] for each in kube.api.each(DEPLOYMENTS.path(namespace=NAMESPACE))}

    with pytest.raises(Refused, match="violates PodSecurity"):
        assert_admitted(kube, {"metadata": {}, "spec": {"containers": [{"name": "root", "image": "none"}]}})

    assert "settings.provisioner" in with_migration(kube, "install", "shipyard", CHART)
    first = deployments()
    assert set(first) == {"shipyard-api", "shipyard-airflow", "shipyard-scheduler", "shipyard-worker"}
    wait_until(lambda: may(kube, "worker", "delete", "nodes"), "the workers' role")
    wait_until(lambda: may(kube, "api", "patch", "configmaps", namespace=NAMESPACE, name="deployment-status"), "a role")
    assert not may(kube, "api", "list", "nodes")
    assert not may(kube, "worker", "get", "secrets", namespace=NAMESPACE)
    assert not may(kube, "worker", "patch", "configmaps", namespace=NAMESPACE, name="shipyard-settings")

    with_migration(kube, "upgrade", "shipyard", CHART, values=EVERYTHING, succeeds=False)
    assert deployments() == first

    with_migration(kube, "upgrade", "shipyard", CHART, values=EVERYTHING)
    assert deployments()["shipyard-worker"]["replicas"] == 3
    for deployment in *first.values(), *deployments().values():
        assert_admitted(kube, deployment["template"])
    wait_until(lambda: may(kube, "worker", "get", "secrets"), "cluster-admin")
    assert not may(kube, "api", "get", "secrets")

    with_migration(kube, "rollback", "shipyard", "1", values=None)
    assert deployments() == first
    wait_until(lambda: not may(kube, "worker", "get", "secrets"), "cluster-admin to go")

    helm("uninstall", "shipyard", values=None, kube=kube)
    ours = {"labelSelector": "app.kubernetes.io/name=shipyard"}
    for resource in DEPLOYMENTS, JOBS, ACCOUNTS, CLUSTER_BINDINGS:
        assert not kube.api.send("GET", resource.path(), query=ours).result()["items"]


@pytest.mark.parametrize("redeploy", [True, False])
def test_the_workers_account_has_what_the_back_end_needs(kube, redeploy):
    settings = chart.service_account_settings(kube, rbac={"redeploy": redeploy})
    cluster = Kubernetes(settings)
    missing = cluster.check().partition("may not ")[2]
    assert ("delete nodes" in missing and "patch nodes" not in missing) if not redeploy else not missing
    cluster.publish_status("first")
    cluster.publish_status("second")
    assert kube.core.read_namespaced_config_map("deployment-status", NAMESPACE).data == {"release": "second"}


@pytest.mark.parametrize("values", [REQUIRED, EVERYTHING], ids=["least", "everything"])
def test_lint(values):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values=values)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"secrets": {}}, "no default password or key"),
        ({"image": {}}, "image.repository must name an image"),
        ({"workers": {"replicas": 2}}, "workers"),
        ({"worker": {"concurrency": 0}}, "/worker/concurrency"),
        ({"api": {"replicas": "two"}}, "/api/replicas"),
        ({"api": {"ingress": {"enabled": True}}}, "api.ingress.host is needed"),
        ({"settings": {"database_url": "postgresql://db"}}, "database_url"),
        ({"settings": {"webhooks": []}}, "webhooks"),
        ({"settings": {"ironic": {"password": "x"}}}, "/settings/ironic/password"),
        ({"settings": {"heat": {"keystone": {"password": "x"}}}}, "/settings/heat/keystone/password"),
        ({"settings": {"provisioner": "maas"}}, "/settings/provisioner"),
        ({"settings": {"kubernetes": {"kubeconfig": "/etc/site"}}}, "/settings/kubernetes/in_cluster"),
        ({"airflowConfig": {"core": {"fernet_key": "x"}}}, "give it through secrets.airflowFernetKey"),
    ],
)
def test_bad_values_are_refused(values, words):
    assert words in helm("template", "shipyard", CHART, values=REQUIRED | values, expect=1)


def test_the_schema_knows_every_setting():
    allowed = json.loads((CHART / "values.schema.json").read_text())["properties"]["settings"]["properties"]
    assert Settings.model_fields.keys() ^ allowed == {
        "database_url",
        "encryption_keys",
        "airflow",
        "webhooks",
        "host_name",
    }


def test_the_documented_values_are_valid_settings():
    values = settings_file(render(**DOCUMENTED))
    airflow = {"url": "http://airflow", "username": "shipyard", "password": "x"}
    settings = Settings(database_url="x", encryption_keys=["x"], airflow=airflow, **values)
    assert settings.public_url == "https://shipyard.example.org"
    assert settings.internal_url == "http://shipyard-api.ucp.svc:9000"
    assert settings.kubernetes == KubernetesSettings(in_cluster=True, status_namespace=NAMESPACE)


def test_only_the_api_and_the_workers_get_the_back_ends_credentials():
    manifests = render(**DOCUMENTED)
    assert "Secret" not in {kind for kind, _ in manifests}
    for name, spec in pod_specs(manifests).items():
        given = {
            spec["automountServiceAccountToken"],
            "SHIPYARD_IRONIC__PASSWORD" in variables(spec),
            "etcd" in [volume["name"] for volume in spec["volumes"]],
        }
        assert given == {name in ("api", "worker")}, name
        assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


def test_the_migration_needs_nothing_that_the_release_creates():
    spec = pod_specs(render(**EVERYTHING))["migration"]
    assert "serviceAccountName" not in spec
    assert not [volume for volume in spec["volumes"] if "configMap" in volume]


def test_an_entry_can_come_from_another_secret_and_keystone_needs_no_administrator():
    secrets = {"name": "credentials", "databaseUrl": {"name": "postgres-app", "key": "uri"}}
    spec = pod_specs(render(secrets=secrets, settings={"auth": {"mode": "keystone"}}))["migration"]
    assert variables(spec)["SHIPYARD_DATABASE_URL"] == {"secretKeyRef": {"name": "postgres-app", "key": "uri"}}
    assert "ADMIN_PASSWORD" not in variables(spec)
    assert "bootstrap" not in spec["containers"][0]["command"][-1]


def test_a_site_in_another_cluster_gets_no_rights_in_this_one():
    manifests = render(settings={"kubernetes": {"in_cluster": False, "kubeconfig": "/etc/site/kubeconfig"}})
    assert not [kind for kind, _ in manifests if "Role" in kind]
    assert not any(spec["automountServiceAccountToken"] for spec in pod_specs(manifests).values())
    assert settings_file(manifests)["kubernetes"] == {"in_cluster": False, "kubeconfig": "/etc/site/kubeconfig"}


def test_the_engines_own_nodes_are_marked():
    manifests = render(settings={"engine_nodes": ["db1", "db2"]})
    assert settings_file(manifests)["engine_nodes"] == ["db1", "db2"]
    own_node = {"name": "SHIPYARD_HOST_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    assert own_node in pod_specs(manifests)["worker"]["containers"][0]["env"]
    templates = [each["spec"]["template"] for (kind, _), each in manifests.items() if kind == "Deployment"]
    assert {template["metadata"]["labels"]["app.kubernetes.io/name"] for template in templates} == {"shipyard"}


def test_new_settings_restart_the_pods_that_read_them():
    before, after = render(), render(settings={"provisioner": "ironic"})
    assert {name for kind, name in before if before[kind, name] != after[kind, name]} == {
        "shipyard-settings",
        "shipyard-api",
        "shipyard-worker",
    }


def test_a_network_policy_with_no_peers_admits_only_the_releases_own_traffic():
    admitted = {
        name: [
            peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"]
            for rule in policy["spec"].get("ingress", [])
            for peer in rule["from"] or ["everyone"]
        ]
        for (kind, name), policy in render(networkPolicy={"enabled": True}).items()
        if kind == "NetworkPolicy"
    }
    assert admitted == {
        "shipyard-api": [],
        "shipyard-airflow": ["api", "worker"],
        "shipyard-scheduler": [],
        "shipyard-worker": ["airflow"],
    }


def test_the_image_and_the_chart_follow_the_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    kept = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert {*wheel["packages"], *wheel["force-include"]} <= set(kept)
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["project"]["version"]
    tested_helm = re.search(r"kubernetes-helm=\S+", (ROOT / "tests/peers/install.sh").read_text())[0]
    assert tested_helm in (ROOT / "Dockerfile").read_text().split()
