"""The folder that holds an embedded stack: its secrets, settings, databases and logs."""

import importlib.resources
import json
import os
import secrets
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deployment_strategies.errors import ShipyardError
from shipyard_backends import yaml_models
from shipyard_backends.simulator.scenario import load_scenario
from shipyard_runtime.settings import CONFIG_VARIABLE, Settings
from shipyard_store.sealing import new_key

LOOPBACK = "127.0.0.1"
ADMIN = "admin"
# The settings that a variable may give. The rest are the stack's own, whatever the shell was set up for.
BACKEND_SECTIONS = (
    "PROVISIONER",
    "SOFTWARE",
    "KEYSTONE",
    "DRYDOCK",
    "ARMADA",
    "PROMENADE",
    "IRONIC",
    "HEAT",
    "KUBERNETES",
    "ETCD",
    "HELM",
)


def write_private(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.new")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _password() -> str:
    return secrets.token_hex(16)


@dataclass
class State:
    """What a home remembers, in stack.json."""

    simulated: bool
    speed: float = 1
    port: int = 0
    airflow_port: int = 0
    encryption_keys: list[str] = field(default_factory=lambda: [new_key()], repr=False)
    admin_password: str = field(default_factory=_password, repr=False)
    airflow_password: str = field(default_factory=_password, repr=False)
    airflow_secret: str = field(default_factory=lambda: secrets.token_hex(64), repr=False)


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.run, self.logs, self.airflow = self.folder / "run", self.folder / "logs", self.folder / "airflow"
        self.env_file, self.own_settings = self.folder / "env", self.folder / "shipyard.yaml"
        self.scenario = self.folder / "simulator" / "scenario.yaml"
        self._state_file = self.folder / "stack.json"

    def stored_state(self) -> State | None:
        return State(**json.loads(self._state_file.read_bytes())) if self._state_file.exists() else None

    def state_for(self, simulate: bool) -> State:
        state = self.stored_state()
        if state is None and (self.folder / "shipyard.db").exists():
            raise ShipyardError(
                f"{self._state_file} is missing, and it held the key to the store beside it; put it back"
            )
        if state and state.simulated != simulate:
            kind, advice = ("a simulated", "add --simulate") if state.simulated else ("a real", "leave out --simulate")
            raise ShipyardError(f"{self.folder} holds {kind} site; {advice}, or use another --home")
        return state or State(simulate)

    def save(self, state: State, scenario: Path | None) -> None:
        for folder in self.logs, self.airflow, self.run / "tmp":
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if state.simulated:
            self.scenario.parent.mkdir(exist_ok=True)
            (self.scenario.parent / "requests.jsonl").touch()
        if scenario:
            load_scenario(scenario)
            self.scenario.write_bytes(scenario.read_bytes())
        write_private(self._state_file, json.dumps(vars(state), indent=2))
        write_private(self.run / "settings.yaml", json.dumps(self._values(state), default=str))
        write_private(self.airflow / "passwords.json", json.dumps({ADMIN: state.airflow_password}))

    def _values(self, state: State) -> dict[str, Any]:
        own = yaml_models.read(self.own_settings) if self.own_settings.exists() else {}
        if fixed := own.keys() & {"airflow", "api", "simulator"}:
            raise ShipyardError(f"{self.own_settings}: the embedded stack sets {', '.join(sorted(fixed))} itself")
        scenario = self.scenario if self.scenario.exists() else None
        simulator = {"home": self.scenario.parent, "scenario": scenario, "speed": state.speed}
        return {
            "database_url": f"sqlite:///{self.folder / 'shipyard.db'}",
            "encryption_keys": state.encryption_keys,
            "public_url": f"http://{LOOPBACK}:{state.port}",
            **own,
            "api": {"bind": f"{LOOPBACK}:{state.port}"},
            "airflow": {"url": airflow_url(state), "username": ADMIN, "password": state.airflow_password},
            **({"simulator": simulator} if state.simulated else {}),
        }

    def settings(self, state: State) -> Settings:
        """Drops the variables that do not apply from this process's environment, which its children inherit."""
        for name in list(os.environ):
            section = name.upper().removeprefix("SHIPYARD_").partition("__")[0]
            if name.upper().startswith("SHIPYARD_") and (state.simulated or section not in BACKEND_SECTIONS):
                del os.environ[name]
        return yaml_models.build(Settings, self._values(state), self.own_settings)

    def environment(self, state: State) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
        direct = ",".join(filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK)))
        airflow = {f"AIRFLOW__{key.upper()}": str(value) for key, value in self._airflow_options(state).items()}
        return (
            inherited
            | airflow
            | {
                "AIRFLOW_HOME": str(self.airflow),
                CONFIG_VARIABLE: str(self.run / "settings.yaml"),
                "TMPDIR": str(self.run / "tmp"),
                "no_proxy": direct,
                "NO_PROXY": direct,
            }
        )

    def _airflow_options(self, state: State) -> dict[str, object]:
        bundle = {
            "name": "shipyard",
            "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle",
            "kwargs": {"path": str(importlib.resources.files("dags"))},
        }
        return {
            "core__load_examples": False,
            # A finished task holds its worker until its next heartbeat, so there are more than can be busy.
            "core__parallelism": 8,
            "core__simple_auth_manager_passwords_file": self.airflow / "passwords.json",
            "core__hostname_callable": "shipyard_runtime.stack.launcher.loopback",
            "api__host": LOOPBACK,
            "api__port": state.airflow_port,
            "api__base_url": airflow_url(state),
            "api__secret_key": state.airflow_secret[:32],
            "api_auth__jwt_secret": state.airflow_secret[32:],
            "dag_processor__dag_bundle_config_list": json.dumps([bundle]),
            "scheduler__scheduler_idle_sleep_time": 0.25,
            "scheduler__scheduler_heartbeat_sec": 2,
            "scheduler__job_heartbeat_sec": 2,
            "scheduler__scheduler_health_check_threshold": 15,
            "scheduler__orphaned_tasks_check_interval": 5,
            "scheduler__task_instance_heartbeat_timeout": 30,
            "scheduler__task_instance_heartbeat_timeout_detection_interval": 2,
            "workers__min_heartbeat_interval": 2,
            "workers__execution_api_timeout": 30,
        }

    def write_env_file(self, state: State, token: str) -> None:
        base = f"http://{LOOPBACK}:{state.port}"
        variables = {
            "SHIPYARD_URL": f"{base}/api/v1.0",
            "OS_AUTH_URL": f"{base}/v3",
            "OS_USERNAME": ADMIN,
            "OS_PASSWORD": state.admin_password,
            "OS_PROJECT_NAME": "shipyard",
            "OS_AUTH_TOKEN": token,
            "AIRFLOW_UI_URL": airflow_url(state),
            "AIRFLOW_UI_PASSWORD": state.airflow_password,
        }
        write_private(
            self.env_file, "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        )


def airflow_url(state: State) -> str:
    return f"http://{LOOPBACK}:{state.airflow_port}"
