"""The site's Kubernetes cluster."""

from shipyard_backends.kubernetes.cluster import Kubernetes

__all__ = ["Kubernetes"]
