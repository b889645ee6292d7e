"""OpenStack Ironic as the provisioner."""

from shipyard_backends.ironic.api import SERVICE_TYPE
from shipyard_backends.ironic.provisioner import Ironic

__all__ = ["SERVICE_TYPE", "Ironic"]
