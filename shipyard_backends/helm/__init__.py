"""Applies Armada's documents with the Helm CLI."""

from shipyard_backends.helm.software import Helm

__all__ = ["Helm"]
