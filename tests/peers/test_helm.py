import contextlib
import json
import os
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from deployment_strategies.errors import Refused, Superseded, Unavailable
from deployment_strategies.protocols.software import Applied, Release
from shipyard_backends.helm import Helm, control, records
from shipyard_backends.kubernetes import api
from shipyard_backends.settings import HelmSettings
from tests.backends.test_helm_sources import commit, serving
from tests.design.building import document
from tests.design.chart_documents import chart, group, site, write_chart
from tests.peers.kube import CONTAINERS, kube_cluster
from tests.support import peer_program, running, wait_until

CONFIG = """
{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-{{ .Chart.Name }}"},
 data: {values: {{ toJson .Values | quote }} }}
"""
POD_SPEC = json.dumps({"containers": CONTAINERS, "restartPolicy": "Never"})
POD = f"{{apiVersion: v1, kind: Pod, metadata: {{name: web, labels: {{app: web}}}}, spec: {POD_SPEC}}}"
TEST_POD = f"""
{{apiVersion: v1, kind: Pod, spec: {POD_SPEC},
  metadata: {{name: probe, annotations: {{helm.sh/hook: test, helm.sh/hook-delete-policy: hook-succeeded}}}}}}
"""
JOB = f"""
{{apiVersion: batch/v1, kind: Job, metadata: {{name: migrate, labels: {{app: db}}}},
  spec: {{template: {{metadata: {{labels: {{version: "{{{{ .Values.version }}}}"}}}}, spec: {POD_SPEC}}}}}}}
"""
INSTALL_HOOK = "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: post-install}}}"


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    with kube_cluster(tmp_path_factory.mktemp("kube"), controllers=["garbagecollector"]) as kube:
        yield kube


class Bench:
    """One namespace, and a chart `app` to put in it."""

    def __init__(self, kube, folder):
        self.kube, self.namespace = kube, folder.name.replace("_", "-").lower()
        self.binary = os.environ.get("SHIPYARD_TEST_HELM") or str(peer_program("kube", "helm"))
        self.folder = write_chart(folder / "app", config=CONFIG)
        self.release = Release(self.namespace, "t-app")
        self.lines = []

    def chart(self, name="app", **data):
        return chart(name, self.folder, namespace=self.namespace, **data)

    def helm(self, *documents, before_change=lambda: None):
        rendered = site(*documents) if documents else None
        return Helm(HelmSettings(binary=self.binary), self.kube.settings, rendered, before_change, self.lines.append)

    def apply(self, **data):
        return self.helm(self.chart(**data)).apply("main", 60)

    def by_hand(self, *words):
        return [self.binary, f"--kubeconfig={self.kube.kubeconfig}", f"--namespace={self.namespace}", *words]

    def find(self, resource, name):
        return self.kube.api.find(resource.path(name, namespace=self.namespace))

    def values(self, name="t-app-app"):
        return json.loads(self.find(api.CONFIG_MAPS, name)["data"]["values"])

    def record(self):
        return records.latest(self.kube.api, self.release)

    def run_pod(self, name, phase):
        wait_until(lambda: (pod := self.find(api.PODS, name)) and pod["status"]["phase"] == "Pending", f"pod {name}")
        self.kube.set_phase(name, phase, self.namespace)

    @contextlib.contextmanager
    def running_pod(self, name, phase):
        with ThreadPoolExecutor() as pool:
            kubelet = pool.submit(self.run_pod, name, phase)
            yield
            kubelet.result()


@pytest.fixture
def bench(kube, tmp_path, monkeypatch):
    monkeypatch.setattr(control, "POLL_S", 0.2)
    for kind in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"HELM_{kind}_HOME", str(tmp_path / "helm"))
    return Bench(kube, tmp_path)


def test_install_skip_and_upgrade(bench):
    values = {"text": ["y", "n", "1e3", "007", "null", "\U0001f6a2\u2028\n---\n"], "other": [1, 2.5, True, {}]}
    assert bench.apply(values=values) == Applied(installed=(bench.release,))
    assert bench.values() == values
    assert bench.apply(values=values) == Applied()
    assert f"{bench.release}: unchanged" in bench.lines

    assert bench.apply(upgrade={"options": {"force": True, "no_hooks": True}}) == Applied(upgraded=(bench.release,))
    assert bench.values() == {}

    subprocess.run(bench.by_hand("upgrade", "t-app", bench.folder, "--set=by=hand"), check=True, timeout=60)
    assert bench.apply() == Applied(upgraded=(bench.release,))
    assert bench.values() == {}
    assert bench.release in bench.helm().releases(30)
    assert bench.helm().check(30).startswith("Helm v")


def test_git_and_tar_sources_with_a_subchart(bench, tmp_path):
    repository = tmp_path / "repository"
    write_chart(repository / "charts/app", config=CONFIG)
    commit(repository)

    def apply(url, extra):
        with tarfile.open(tmp_path / "lib.tgz", "w:gz") as tar:
            tar.add(write_chart(tmp_path / "lib", config=CONFIG + extra), "lib")
        source = {"type": "git", "location": str(repository), "subpath": "charts/app"}
        parent = bench.chart(source=source, dependencies=["toolkit"], values={"lib": {"from": "parent"}})
        subchart = chart("toolkit", source={"type": "tar", "location": f"{url}/lib.tgz", "subpath": "lib"})
        return bench.helm(parent, subchart).apply("main", 60)

    with serving(tmp_path) as url:
        assert apply(url, "") == Applied(installed=(bench.release,))
        assert bench.values("t-app-lib")["from"] == "parent"
        assert apply(url, "") == Applied()
        assert apply(url, "# only the subchart changes") == Applied(upgraded=(bench.release,))


def test_nothing_starts_until_all_is_fetched(bench, tmp_path):
    late = bench.chart("late", source={"type": "git", "location": str(tmp_path / "absent")})
    with pytest.raises(Refused, match="git source of chart late"):
        bench.helm(bench.chart(), late, group("first", "app"), group("second", "late")).apply("main", 60)
    assert bench.record() is None


@pytest.mark.parametrize("sequenced", [True, False])
def test_a_failure_ends_its_group(bench, tmp_path, sequenced):
    secret = "correct-horse-battery"
    broken = write_chart(tmp_path / "broken", failing='{{ fail (print "bad password " .Values.password) }}')
    helm = bench.helm(
        chart("broken", broken, namespace=bench.namespace, values={"password": secret}),
        document("deckhand/Passphrase/v1", "password", secret),
        bench.chart(),
        bench.chart("later"),
        group("first", "broken", "app", sequenced=sequenced),
        group("second", "later"),
    )
    with pytest.raises(Refused, match=r"chart broken .* bad password") as refusal:
        helm.apply("main", 60)
    assert secret not in str([refusal.value, bench.lines])
    assert (bench.record() is None) is sequenced
    assert bench.find(api.CONFIG_MAPS, "t-later-app") is None


def test_parallel_charts_may_need_each_other(bench, tmp_path):
    waiting = bench.chart(wait={"resources": [{"type": "pod", "labels": {"app": "web"}}]})
    awaited = chart("web", write_chart(tmp_path / "web", pod=POD), namespace=bench.namespace)
    with bench.running_pod("web", "Running"):
        applied = bench.helm(waiting, awaited, group("both", "app", "web")).apply("main", 60)
    assert [release.name for release in applied.installed] == ["t-app", "t-web"]


def test_an_unchanged_chart_is_still_awaited(bench):
    write_chart(bench.folder, pod=POD)
    for _ in range(2):
        with pytest.raises(Refused, match="not ready after 2 s: pod web is Pending"):
            bench.apply(wait={"timeout": 2})
    bench.run_pod("web", "Running")
    assert bench.apply() == Applied()


@pytest.mark.parametrize("hook", [INSTALL_HOOK, ""], ids=["hook", "plain"])
def test_a_failed_install_keeps_its_objects(bench, hook):
    write_chart(bench.folder, pod=POD, hook=hook)
    with pytest.raises(Refused, match="helm install failed"):
        bench.apply(version="v1", wait={"timeout": 1})
    assert bench.record().status == "failed"
    uid = bench.find(api.PODS, "web")["metadata"]["uid"]
    bench.run_pod("web", "Running")
    assert bench.apply(version="v1") == Applied(installed=(bench.release,))
    assert bench.find(api.PODS, "web")["metadata"]["uid"] == uid
    assert bool(bench.find(api.CONFIG_MAPS, "hook")) is bool(hook)
    assert bench.apply(version="v1") == Applied()


@pytest.mark.parametrize("earlier", [False, True], ids=["install", "upgrade"])
def test_a_killed_helm_is_taken_over(bench, tmp_path, earlier):
    if earlier:
        bench.apply()
    write_chart(bench.folder, pod=POD)
    command = bench.by_hand("upgrade", "--install", "--create-namespace", "--wait", "t-app", bench.folder)
    with running(command, tmp_path / "helm.log"):
        bench.run_pod("web", "Pending")
    assert bench.record().pending
    with pytest.raises(Unavailable, match="can be taken over in"):
        bench.helm(bench.chart()).apply("main", 2)

    uid = bench.find(api.PODS, "web")["metadata"]["uid"]
    bench.run_pod("web", "Running")
    applied = bench.apply(wait={"timeout": 5})
    assert (applied.upgraded if earlier else applied.installed) == (bench.release,)
    assert (bench.record().status, bench.find(api.PODS, "web")["metadata"]["uid"]) == ("deployed", uid)


def test_jobs_are_deleted_before_upgrades(bench):
    write_chart(bench.folder, job=JOB)
    settings = {"wait": {"resources": []}, "upgrade": {"pre": {"delete": [{"type": "job", "labels": {"app": "db"}}]}}}
    bench.apply(values={"version": "1"}, **settings)
    first = bench.find(api.JOBS, "migrate")
    unrelated = {"metadata": {"name": "unrelated"}, "spec": {"template": {"spec": json.loads(POD_SPEC)}}}
    bench.kube.create(api.JOBS.path(namespace=bench.namespace), unrelated)
    bench.apply(values={"version": "1"}, **settings)
    assert bench.find(api.JOBS, "migrate") == first

    with pytest.raises(Refused, match="immutable"):
        bench.apply(values={"version": "2"}, wait={"resources": []})
    assert bench.apply(values={"version": "2"}, **settings) == Applied(upgraded=(bench.release,))
    assert bench.find(api.JOBS, "migrate")["spec"]["template"]["metadata"]["labels"]["version"] == "2"
    assert bench.find(api.JOBS, "unrelated")


def test_tests_run_until_they_pass(bench):
    write_chart(bench.folder, probe=TEST_POD)
    bench.apply(test={"enabled": False})
    assert bench.find(api.PODS, "probe") is None
    with bench.running_pod("probe", "Failed"), pytest.raises(Refused, match=r"helm test failed.*probe"):
        bench.apply()
    with bench.running_pod("probe", "Succeeded"):
        assert bench.apply() == Applied()
    bench.apply()
    assert bench.lines.count(f"{bench.release}: testing") == 2

    absent = Release(bench.namespace, "absent")
    with bench.running_pod("probe", "Succeeded"):
        assert bench.helm().test([bench.release, absent]) == {absent: "there is no such release"}
    assert "helm test failed" in bench.helm(bench.chart(test={"timeout": 1})).test([bench.release])[bench.release]


def test_a_superseded_copy_stops(bench):
    def refuse():
        raise Superseded("by a newer copy")

    with pytest.raises(Superseded):
        bench.helm(bench.chart(), before_change=refuse).apply("main", 60)
    assert bench.record() is None

    def refuse_once_helm_waits():
        if bench.find(api.PODS, "web"):
            refuse()

    write_chart(bench.folder, pod=POD)
    with pytest.raises(Superseded):
        bench.helm(bench.chart(version="v1"), before_change=refuse_once_helm_waits).apply("main", 60)
    assert bench.record().status == "failed"


def test_a_missing_helm_is_named(bench, tmp_path):
    bench.binary = str(tmp_path / "absent")
    with pytest.raises(Refused, match=r"cannot run .*absent"):
        bench.helm().check(30)
