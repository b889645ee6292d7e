"""How to reach each outside system. Kept apart from the back ends, so that reading settings imports none of them."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, SecretStr


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class KeystoneSettings(Section):
    """Shipyard's own service account."""

    auth_url: str
    username: str
    password: SecretStr
    project_name: str
    user_domain_name: str = "Default"
    project_domain_name: str = "Default"
    interface: str = "internal"
    region_name: str | None = None
    ca_file: Path | None = None


class ServiceSettings(Section):
    """An HTTP service. With no `url`, the Keystone catalog is asked for `service_type`."""

    url: str | None = None
    service_type: str | None = None  # default: the type that the service usually registers
    # HTTP Basic credentials. Without them a Keystone token is sent, if Keystone is configured.
    username: str | None = None
    password: SecretStr | None = None
    ca_file: Path | None = None
    timeout_s: PositiveFloat = 30


class HeatSettings(ServiceSettings):
    # The deployed cloud usually has a Keystone of its own.
    keystone: KeystoneSettings | None = None


class KubernetesSettings(Section):
    kubeconfig: Path | None = None
    context: str | None = None
    in_cluster: bool = False
    status_namespace: str = "ucp"
    status_name: str = "deployment-status"
    timeout_s: PositiveFloat = 30


class EtcdSettings(Section):
    name: str
    endpoints: list[str] = Field(min_length=1)
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    anchor_label: str | None = None
    timeout_s: PositiveFloat = 10


class HelmSettings(Section):
    binary: str = "helm"
    ca_file: Path | None = None  # for the servers of tar and git sources
    ssh_key_file: Path | None = None  # for git sources
