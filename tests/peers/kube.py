"""A real API server on loopback, with a thread that plays the kubelets.

with kube_cluster(tmp_path, controllers=["disruption"]) as kube:
    kube.add_node("n1")
    kube.add_pod("web", "n1", labels={"app": "web"})
    backend = Kubernetes(kube.settings)

Objects are plain dictionaries. `kube.api` is the product's own JSON client; `kube.core` is the library's.
"""

import contextlib
import functools
import json
import threading
import uuid

from deployment_strategies.errors import BackendError
from shipyard_backends.kubernetes import api
from shipyard_backends.settings import KubernetesSettings
from tests.peers.tls import self_signed
from tests.support import free_port, peer_program, running, wait_until

TOKEN = "throw-away-admin-token"
CONTAINERS = [{"name": "main", "image": "none"}]


@contextlib.contextmanager
def kube_cluster(folder, controllers=()):
    """`controllers` are names for kube-controller-manager, such as disruption; with none, it is not started."""
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        kube = Kube(folder, stack)
        kube.start_etcd()
        kube.start_api_server()
        kube.add_namespace(kube.settings.status_namespace)
        if controllers:
            kube.start_controllers(controllers)
        stopped = threading.Event()
        kubelet = threading.Thread(target=kube.play_kubelets, args=[stopped], daemon=True)
        kubelet.start()
        stack.callback(kubelet.join)
        stack.callback(stopped.set)
        yield kube


class Kube:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        self._certificate, self._key = self_signed(folder)
        self._etcd_url, self._port = f"http://127.0.0.1:{free_port()}", free_port()
        self.dead_nodes = set()  # their terminating pods never vanish
        self.kubeconfig = self.write_kubeconfig("admin", TOKEN)
        self.settings = KubernetesSettings(kubeconfig=self.kubeconfig)
        self.api = api.Api(self.settings)

    @functools.cached_property
    def core(self):
        from kubernetes import client, config

        return client.CoreV1Api(config.new_client_from_config(str(self.kubeconfig)))

    def _run(self, program, options):
        command = [peer_program("kube", program), *(f"--{option}={value}" for option, value in options.items())]
        return self._stack.enter_context(running(command, self._folder / f"{program}.log"))

    def start_etcd(self):
        peer_url = f"http://127.0.0.1:{free_port()}"
        options = dict.fromkeys(["listen-client-urls", "advertise-client-urls"], self._etcd_url)
        options |= dict.fromkeys(["listen-peer-urls", "initial-advertise-peer-urls"], peer_url)
        options |= {"data-dir": self._folder / "etcd", "initial-cluster": f"default={peer_url}"}
        self._run("etcd", options | {"unsafe-no-fsync": "true"})

    def start_api_server(self):
        tokens = self._folder / "tokens.csv"
        tokens.write_text(f"{TOKEN},admin,1,system:masters\n")
        options = {
            "etcd-servers": self._etcd_url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self._port,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": self._certificate,
            "tls-private-key-file": self._key,
            "token-auth-file": tokens,
            "authorization-mode": "RBAC",
            "service-account-issuer": "shipyard-test",
            "service-account-key-file": self._certificate,
            "service-account-signing-key-file": self._key,
            "service-cluster-ip-range": "10.96.0.0/24",
            "disable-admission-plugins": "ServiceAccount",
        }
        self._api_server = self._run("kube-apiserver", options)

        def ready():
            assert self._api_server.poll() is None, (self._folder / "kube-apiserver.log").read_text()[-2000:]
            with contextlib.suppress(BackendError):
                return self.api.send("GET", "/readyz").status == 200 and self.api.find("/api/v1/namespaces/default")

        wait_until(ready, "kube-apiserver", timeout=120, interval=0.2)

    def stop_api_server(self):
        """An outage. `start_api_server` ends it, with the same objects and address."""
        self._api_server.kill()
        self._api_server.wait()

    def start_controllers(self, controllers):
        options = {
            "kubeconfig": self.kubeconfig,
            "bind-address": "127.0.0.1",
            "secure-port": 0,
            "leader-elect": "false",
            "flex-volume-plugin-dir": self._folder / "flex",
            "controllers": ",".join(controllers),
        }
        self._run("kube-controller-manager", options)

    def play_kubelets(self, stopped):
        while not stopped.wait(0.2):
            with contextlib.suppress(BackendError):
                for pod in self.api.each(api.PODS.path()):
                    metadata = pod["metadata"]
                    if "deletionTimestamp" in metadata and pod["spec"].get("nodeName") not in self.dead_nodes:
                        self.remove_pod(metadata["name"], metadata["namespace"], metadata["uid"])

    def write_kubeconfig(self, user, token):
        cluster = {"server": f"https://127.0.0.1:{self._port}", "certificate-authority": str(self._certificate)}
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "users": [{"name": user, "user": {"token": token}}],
            "clusters": [{"name": "test", "cluster": cluster}],
        }
        path = self._folder / f"{user}.kubeconfig"
        path.touch(mode=0o600)
        path.write_text(json.dumps(content))
        return path

    def create(self, path, body):
        return self.api.send("POST", path, body).result()

    def patch(self, path, body):
        return self.api.send("PATCH", path, body).result()

    def add_namespace(self, name):
        self.create("/api/v1/namespaces", {"metadata": {"name": name}})

    def add_rbac(self, manifest):
        """Create a Role, a ClusterRole or a binding of either."""
        resource = api.Resource("/apis/rbac.authorization.k8s.io/v1", f"{manifest['kind'].lower()}s")
        self.create(resource.path(namespace=manifest["metadata"].get("namespace")), manifest)

    def service_account_kubeconfig(self, name, namespace="default"):
        """Create the account. It may do only what `add_rbac` grants it."""
        accounts = api.Resource("/api/v1", "serviceaccounts")
        self.create(accounts.path(namespace=namespace), {"metadata": {"name": name}})
        request = self.create(f"{accounts.path(name, namespace=namespace)}/token", {"spec": {}})
        return self.write_kubeconfig(name, request["status"]["token"])

    def add_node(self, name, labels=None, ready="True", address=None):
        """`ready` is True, False or Unknown as text, or None for a node whose kubelet has not reported."""
        status = {"conditions": _conditions(ready)}
        if address:
            status["addresses"] = [{"type": "InternalIP", "address": address}]
        return self.create(api.NODES.path(), {"metadata": {"name": name, "labels": labels}, "status": status})

    def set_ready(self, node, ready):
        self.patch(f"{api.NODES.path(node)}/status", {"status": {"conditions": _conditions(ready)}})

    def mark_dead(self, node):
        """The kubelet is gone: Ready turns Unknown and evicted pods stay."""
        self.dead_nodes.add(node)
        self.set_ready(node, "Unknown")

    def add_pod(
        self, name, node, namespace="default", owner="ReplicaSet", labels=None, phase="Running", claims=(), **spec
    ):
        """`owner` is a controller's kind, "mirror" or None. Only a DaemonSet is really created, under the pod's name.

        Other keywords go into the pod's spec, such as terminationGracePeriodSeconds.
        """
        metadata = {"name": name, "labels": labels}
        if owner == "mirror":
            metadata["annotations"] = {"kubernetes.io/config.mirror": "hash"}
        elif owner:
            uid = self._add_daemon_set(name, namespace) if owner == "DaemonSet" else str(uuid.uuid4())
            version = "batch/v1" if owner == "Job" else "apps/v1"
            reference = {"apiVersion": version, "kind": owner, "name": name, "uid": uid, "controller": True}
            metadata["ownerReferences"] = [reference]
        volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]
        spec = {"nodeName": node, "containers": CONTAINERS, "volumes": volumes, **spec}
        self.create(api.PODS.path(namespace=namespace), {"metadata": metadata, "spec": spec})
        return self.set_phase(name, phase, namespace)

    def _add_daemon_set(self, name, namespace):
        labels = {"daemon": name}
        template = {"metadata": {"labels": labels}, "spec": {"containers": CONTAINERS}}
        body = {"metadata": {"name": name}, "spec": {"selector": {"matchLabels": labels}, "template": template}}
        return self.create(api.DAEMON_SETS.path(namespace=namespace), body)["metadata"]["uid"]

    def set_phase(self, pod, phase, namespace="default", ready=True):
        status = {"phase": phase, "conditions": _conditions(str(ready and phase == "Running"))}
        return self.patch(f"{api.PODS.path(pod, namespace=namespace)}/status", {"status": status})

    def remove_pod(self, name, namespace="default", uid=None):
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}
        self.api.send("DELETE", api.PODS.path(name, namespace=namespace), options)

    def add_budget(self, name, labels, allowed=0, namespace="default", **spec):
        """With `allowed=None` the status is left to the disruption controller. Other keywords go into the spec."""
        spec = {"selector": {"matchLabels": labels}, "minAvailable": 1, **spec}
        self.create(api.BUDGETS.path(namespace=namespace), {"metadata": {"name": name}, "spec": spec})
        if allowed is not None:
            self.allow_disruptions(name, allowed, namespace)

    def allow_disruptions(self, budget, allowed, namespace="default"):
        counts = {"currentHealthy": 1 + allowed, "desiredHealthy": 1, "expectedPods": 1 + allowed}
        status = {"observedGeneration": 1, "disruptionsAllowed": allowed, **counts}
        self.patch(f"{api.BUDGETS.path(budget, namespace=namespace)}/status", {"status": status})

    def add_volume(self, name, claim, namespace="default"):
        """A CSI PersistentVolume, bound to that claim."""
        spec = {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "csi": {"driver": "csi.test", "volumeHandle": f"handle-{name}"},
            "claimRef": {"namespace": namespace, "name": claim},
        }
        self.create(api.VOLUMES.path(), {"metadata": {"name": name}, "spec": spec})

    def attach_volume(self, name, node, claim=None, namespace="default"):
        """A VolumeAttachment and, given a claim, the PersistentVolume behind it."""
        if claim:
            self.add_volume(name, claim, namespace)
        spec = {"attacher": "csi.test", "nodeName": node, "source": {"persistentVolumeName": name}}
        self.create(api.ATTACHMENTS.path(), {"metadata": {"name": name}, "spec": spec})
        self.patch(f"{api.ATTACHMENTS.path(name)}/status", {"status": {"attached": True}})

    def detach_volume(self, name):
        self.patch(f"{api.ATTACHMENTS.path(name)}/status", {"status": {"attached": False}})


def _conditions(ready):
    # Ready is neither first nor last, so that nothing can read it by position.
    others = [{"type": kind, "status": "False"} for kind in ("MemoryPressure", "DiskPressure")]
    return [] if ready is None else [others[0], {"type": "Ready", "status": ready}, others[1]]
