"""`shipyard/DeploymentConfiguration/v1`: one class for each section, one field for each key. Times are seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PhysicalProvisioner:
    deployment_strategy: str | None = None
    verify_interval: int = 10
    verify_timeout: int = 60
    prepare_site_interval: int = 10
    prepare_site_timeout: int = 300
    prepare_node_interval: int = 30
    prepare_node_timeout: int = 1800
    deploy_interval: int = 30
    deploy_timeout: int = 3600
    destroy_interval: int = 30
    destroy_timeout: int = 900
    relabel_nodes_interval: int = 30
    relabel_nodes_timeout: int = 900
    join_wait: int = 120


@dataclass(frozen=True)
class Kubernetes:
    node_status_interval: int = 30
    node_status_timeout: int = 1800


@dataclass(frozen=True)
class KubernetesProvisioner:
    drain_timeout: int = 3600
    drain_grace_period: int = 1800
    clear_labels_timeout: int = 1800
    remove_etcd_timeout: int = 1800
    etcd_ready_timeout: int = 600


@dataclass(frozen=True)
class Armada:
    manifest: str = ""  # empty only on a site that declares it has no software
    update_manifest: str | None = None
    get_releases_timeout: int = 300
    get_status_timeout: int = 300
    post_apply_timeout: int = 2700
    validate_design_timeout: int = 600


@dataclass(frozen=True)
class Configuration:
    physical_provisioner: PhysicalProvisioner = PhysicalProvisioner()
    kubernetes: Kubernetes = Kubernetes()
    kubernetes_provisioner: KubernetesProvisioner = KubernetesProvisioner()
    armada: Armada = Armada()
