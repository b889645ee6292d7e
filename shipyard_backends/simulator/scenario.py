"""What the simulated site does. Every duration is in seconds, and every default is assumed, not measured."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from deployment_strategies.errors import ShipyardError
from deployment_strategies.protocols.cluster import Owner
from deployment_strategies.wording import near_miss
from shipyard_backends import yaml_models

Seconds = Annotated[float, Field(ge=0, le=1e9)]
Failure = Literal["prepare", "deploy", "join", "destroy", "relabel", "signal"]
Hang = Literal[Failure, "drain", "volumes", "labels", "etcd", "rejoin"]
SiteWork = Literal["verify", "prepare", "apply", "test", "stack"]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Durations(Part):
    prepare: Seconds = 600
    deploy: Seconds = 1200
    join: Seconds = 180
    drain: Seconds = 30
    destroy: Seconds = 300
    relabel: Seconds = 0


class PodScript(Part):
    name: str
    owner: Owner = Owner.CONTROLLER
    budgets: tuple[str, ...] = ()


class NodeScript(Durations):
    fail: Failure | None = None
    hang: Hang | None = None
    dead: bool = False  # its kubelet and etcd members are down until it is reinstalled
    pods: tuple[PodScript, ...] = (PodScript(name="workload"), PodScript(name="agent", owner=Owner.DAEMON_SET))


class Limits(Part):
    max_tasks: PositiveInt | None = None
    max_nodes: PositiveInt | None = None


class SiteScript(Part):
    verify: Seconds = 0
    prepare: Seconds = 0
    apply: Seconds = 0
    stack: Seconds = 60
    fail: SiteWork | None = None
    hang: SiteWork | None = None


class Scenario(Part):
    defaults: Durations = Durations()
    provisioner: Limits = Limits()
    nodes: dict[str, NodeScript] = {}
    site: SiteScript = SiteScript()
    deployed: bool = False  # the site is live from the start
    budgets: dict[str, int] = {}  # the disruptions that each allows; one that is not listed allows none
    etcd: dict[str, tuple[str, ...]] | None = None  # members by cluster; default: from the nodes' labels

    @property
    def gives_durations(self) -> bool:
        return any(
            part.model_fields_set & Durations.model_fields.keys() for part in (self.defaults, *self.nodes.values())
        )

    def script(self, node: str) -> NodeScript:
        return self.nodes.get(node, _PLAIN)

    def seconds(self, node: str, phase: str) -> float:
        script = self.script(node)
        return float(getattr(script if phase in script.model_fields_set else self.defaults, phase))

    def check_names(self, inventory: Collection[str], place: object) -> None:
        if unknown := [name for name in self.nodes if name not in inventory]:
            near = near_miss(unknown[0], inventory)
            hint = f" (did you mean {near}?)" if near else ""
            raise ShipyardError(f"{place}: the site has no node {unknown[0]}{hint}")


_PLAIN = NodeScript()


def load_scenario(path: Path | None) -> Scenario:
    return yaml_models.build(Scenario, yaml_models.read(path), path) if path else Scenario()
