"""Settings: the YAML file that SHIPYARD_CONFIG names, under variables such as SHIPYARD_IRONIC__PASSWORD."""

import os
import socket
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr, model_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from deployment_strategies.errors import ShipyardError
from shipyard_backends import settings as backends
from shipyard_backends import yaml_models
from shipyard_backends.settings import Section

CONFIG_VARIABLE = "SHIPYARD_CONFIG"


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _require_http(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().lower().startswith(("http://", "https://")):
        raise ValueError("it must begin with https:// or http://")
    return url


class AirflowSettings(Section):
    url: str
    username: str
    password: SecretStr
    ca_file: Path | None = None


class AuthSettings(Section):
    mode: Literal["builtin", "keystone"] = "builtin"
    policy_file: Path | None = None
    token_lifetime_s: PositiveInt = 24 * 3600
    keystone_cache_s: PositiveInt = 60  # how long a token that Keystone has revoked may still pass


class ApiSettings(Section):
    bind: str = "127.0.0.1:9000"
    workers: PositiveInt = 2
    threads: PositiveInt = 8
    cert_file: Path | None = None
    key_file: Path | None = None


class SimulatorSettings(Section):
    home: Path  # the simulated site lives here
    scenario: Path | None = None
    speed: PositiveFloat = 1


class WebhookSettings(Section):
    url: Annotated[SecretStr, AfterValidator(_require_http)]  # such URLs often hold a token
    secret: SecretStr | None = None
    ca_file: Path | None = None


class Settings(BaseSettings):
    """No back end has a default."""

    model_config = SettingsConfigDict(
        env_prefix="SHIPYARD_", env_nested_delimiter="__", extra="forbid", frozen=True, hide_input_in_errors=True
    )

    database_url: SecretStr
    encryption_keys: Annotated[list[SecretStr], NoDecode, BeforeValidator(_split_commas)]
    airflow: AirflowSettings
    # Where clients, nodes and Airship's services reach the API, without /api/v1.0.
    public_url: str = "http://127.0.0.1:9000"
    # Where Drydock, Armada and Promenade fetch the design, if not there. They speak only plain HTTP for this.
    internal_url: str | None = None
    api: ApiSettings = ApiSettings()
    auth: AuthSettings = AuthSettings()
    # Whether a missing deployment-version document is reported at upload and at commit.
    deployment_version_create: Literal["Skip", "Info", "Warning", "Error"] = "Skip"
    deployment_version_commit: Literal["Skip", "Info", "Warning", "Error"] = "Skip"
    host_name: str = Field(default_factory=socket.gethostname)
    engine_nodes: Annotated[list[str], NoDecode, BeforeValidator(_split_commas)] = Field(default_factory=list)
    webhooks: list[WebhookSettings] = Field(default_factory=list)

    provisioner: Literal["drydock", "ironic"] | None = None
    software: Literal["armada", "helm"] | None = None
    simulator: SimulatorSettings | None = None  # stands in for every back end

    keystone: backends.KeystoneSettings | None = None
    drydock: backends.ServiceSettings = backends.ServiceSettings()
    armada: backends.ServiceSettings = backends.ServiceSettings()
    promenade: backends.ServiceSettings | None = None
    ironic: backends.ServiceSettings = backends.ServiceSettings()
    heat: backends.HeatSettings | None = None
    kubernetes: backends.KubernetesSettings | None = None
    etcd: list[backends.EtcdSettings] = Field(default_factory=list)
    helm: backends.HelmSettings = backends.HelmSettings()

    @model_validator(mode="after")
    def _simulates_all_or_nothing(self) -> Self:
        if self.simulator and (self.provisioner or self.software or self.promenade):
            raise ValueError("the simulator stands in for every back end; remove provisioner, software and promenade")
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(path: Path | None = None) -> Settings:
    path = path or (Path(name) if (name := os.environ.get(CONFIG_VARIABLE)) else None)
    if not path and "SHIPYARD_DATABASE_URL" not in map(str.upper, os.environ):
        raise ShipyardError(f"there are no settings: give --home DIR or --config FILE, or set {CONFIG_VARIABLE}")
    try:
        return yaml_models.build(Settings, yaml_models.read(path) if path else {}, path or "settings")
    except SettingsError as error:
        raise ShipyardError(str(error)) from None
