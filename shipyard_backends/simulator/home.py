"""The folder in which a simulated site lives on while the engine is down."""

import json
import os
import time
from collections.abc import Mapping
from pathlib import Path

from deployment_strategies.nodes import Node
from shipyard_backends.clocks import WallClock
from shipyard_backends.simulator.hardware import SimulatedSite
from shipyard_backends.simulator.history import History
from shipyard_backends.simulator.scenario import load_scenario


def open_clock(home: Path, speed: float) -> WallClock:
    """A new speed takes over from the present moment, so that simulated time never jumps."""
    file = home / "clock.json"
    clock = WallClock(**json.loads(file.read_bytes())) if file.exists() else None
    if clock is None or clock.speed != speed:
        clock = WallClock(speed, since=time.time(), origin=clock.now() if clock else time.time())
        home.mkdir(parents=True, exist_ok=True)
        draft = home / f"clock.{os.getpid()}"
        draft.write_text(json.dumps(vars(clock)))
        draft.replace(file)
    return clock


def open_site(home: Path, scenario: Path | None, speed: float, nodes: Mapping[str, Node]) -> SimulatedSite:
    clock = open_clock(home, speed)
    return SimulatedSite(
        load_scenario(scenario), clock, nodes, History(home / "requests.jsonl"), History(home / "site.jsonl")
    )
