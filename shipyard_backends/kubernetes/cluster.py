"""Nodes, pods, volumes and the deployment status, through the API server."""

import re
from collections.abc import Mapping, Sequence, Set
from datetime import UTC, datetime
from functools import cache

from deployment_strategies.protocols.cluster import ClusterNode, Pod, Volume
from shipyard_backends.kubernetes import api, objects
from shipyard_backends.settings import KubernetesSettings

# Verb, API group, resource and subresource.
_CLUSTER_PERMISSIONS = (
    ("get", "", "nodes", ""),
    ("patch", "", "nodes", ""),
    ("delete", "", "nodes", ""),
    ("get", "", "pods", ""),
    ("list", "", "pods", ""),
    ("create", "", "pods", "eviction"),
    ("get", "", "persistentvolumes", ""),
    ("list", "", "persistentvolumes", ""),
    ("get", "apps", "daemonsets", ""),
    ("list", "policy", "poddisruptionbudgets", ""),
    ("list", "storage.k8s.io", "volumeattachments", ""),
)


class Kubernetes:
    def __init__(self, settings: KubernetesSettings) -> None:
        self._settings = settings
        self._api = api.Api(settings)

    def check(self) -> str:
        # The version is public, so only the list proves the credentials.
        self._api.send("GET", api.NODES.path(), query={"limit": 1}).result()
        answer = f"Kubernetes {self._api.send('GET', '/version').result()['gitVersion']}"
        # A site that never redeploys may withhold some of these, so they are told and not required.
        missing = self._missing_permissions()
        return f"{answer}; this account may not {', '.join(missing)}" if missing else answer

    def nodes(self) -> Mapping[str, ClusterNode]:
        return {node.name: node for node in map(objects.read_node, self._api.each(api.NODES.path()))}

    def in_service(self) -> Set[str]:
        return {name for name, node in self.nodes().items() if node.in_service}

    def node(self, name: str) -> ClusterNode | None:
        found = self._api.find(api.NODES.path(name))
        return None if found is None else objects.read_node(found)

    def set_labels(self, name: str, changes: Mapping[str, str | None]) -> None:
        self._api.send("PATCH", api.NODES.path(name), {"metadata": {"labels": dict(changes)}}).result()

    def set_cordon(self, name: str, cordoned: bool) -> None:
        self._api.send("PATCH", api.NODES.path(name), {"spec": {"unschedulable": cordoned}}).result()

    def pods_on(self, name: str) -> Sequence[Pod]:
        @cache
        def budgets_in(namespace: str) -> list[api.Object]:
            return list(self._api.each(api.BUDGETS.path(namespace=namespace)))

        literal_name = re.sub(r"[\\,=]", r"\\\g<0>", api.checked_name(name))
        pods = []
        for pod in self._api.each(api.PODS.path(), fieldSelector=f"spec.nodeName={literal_name}"):
            namespace, daemon_set = pod["metadata"]["namespace"], objects.daemon_set_of(pod)
            exists = bool(daemon_set and self._api.find(api.DAEMON_SETS.path(daemon_set, namespace=namespace)))
            pods.append(objects.read_pod(pod, exists, budgets_in(namespace), datetime.now(UTC)))
        return pods

    def evict(self, pod: Pod, grace_s: int) -> str | None:
        path = api.PODS.path(pod.name, namespace=pod.namespace)
        # The server charges a budget before it compares UIDs, so a namesake must not even be asked about.
        if self._api.is_gone(path, pod.uid):
            return None
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {"gracePeriodSeconds": grace_s, "preconditions": {"uid": pod.uid}},
        }
        reply = self._api.send("POST", f"{path}/eviction", eviction)
        if reply.ok or reply.not_found or (reply.status == 409 and self._api.is_gone(path, pod.uid)):
            return None
        if "DisruptionBudget" in reply.causes:
            return f"{reply.message} {reply.causes['DisruptionBudget']}"
        if "NamespaceTerminating" in reply.causes or "more than one PodDisruptionBudget" in reply.message:
            return reply.message
        raise reply.error()

    def attached_volumes(self, name: str) -> Sequence[Volume]:
        node = self._api.find(api.NODES.path(name))
        if node is None:
            return ()  # its attachments outlive it, but no kubelet is left to release them
        reported = {entry["name"] for entry in node["status"].get("volumesAttached", ())}
        volumes = []
        # The server cannot select attachments by node.
        for attachment in self._api.each(api.ATTACHMENTS.path()):
            if attachment["spec"]["nodeName"] == name and attachment.get("status", {}).get("attached"):
                volume = self._volume_of(attachment)
                volumes.append(objects.read_volume(volume))
                reported.discard(objects.name_on_node(volume["spec"]))
        # Listing every volume is costly, and is needed only for those that no attachment accounts for.
        for volume in self._api.each(api.VOLUMES.path()) if reported else ():
            if (name_on_node := objects.name_on_node(volume["spec"])) in reported:
                volumes.append(objects.read_volume(volume))
                reported.discard(name_on_node)
        return sorted({*volumes, *map(Volume, reported)}, key=lambda volume: volume.name)

    def delete_node(self, name: str, uid: str) -> None:
        self._api.delete(api.NODES.path(name), uid)

    def publish_status(self, release: str) -> None:
        name, namespace = self._settings.status_name, self._settings.status_namespace
        content = {"data": {"release": release}}
        path = api.CONFIG_MAPS.path(name, namespace=namespace)
        reply = self._api.send("PATCH", path, content)
        if reply.not_found:
            created = {"metadata": {"name": name}, **content}
            reply = self._api.send("POST", api.CONFIG_MAPS.path(namespace=namespace), created)
        if reply.status == 409:  # someone else created it meanwhile
            reply = self._api.send("PATCH", path, content)
        reply.result()

    def _volume_of(self, attachment: api.Object) -> api.Object:
        """The PersistentVolume, or as much of one as the attachment itself tells."""
        source = attachment["spec"]["source"]
        name = source.get("persistentVolumeName")
        found = self._api.find(api.VOLUMES.path(name)) if name else None
        return found or {
            "metadata": {"name": name or attachment["metadata"]["name"]},
            "spec": source.get("inlineVolumeSpec", {}),
        }

    def _missing_permissions(self) -> list[str]:
        status = {"resource": "configmaps", "namespace": self._settings.status_namespace}
        wanted = [
            *(
                dict(zip(("verb", "group", "resource", "subresource"), row, strict=True))
                for row in _CLUSTER_PERMISSIONS
            ),
            {"verb": "create", **status},
            {"verb": "patch", "name": self._settings.status_name, **status},
        ]
        return [
            f"{access['verb']} {access['resource']}/{access.get('subresource', '')}".rstrip("/")
            for access in wanted
            if not self._is_allowed(access)
        ]

    def _is_allowed(self, access: Mapping[str, str]) -> bool:
        review = {"spec": {"resourceAttributes": access}}
        reply = self._api.send("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
        return bool(reply.result()["status"]["allowed"])
