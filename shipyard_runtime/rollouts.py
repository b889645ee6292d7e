"""An action's rollout as the API and the Airflow UI show it."""

import functools
import json
import statistics
import threading
from collections import defaultdict
from typing import Any

from deployment_strategies import report
from deployment_strategies.progress import NodeProgress, StackOutputs, Stage
from shipyard_runtime.backends import Backends
from shipyard_runtime.runtime import Runtime
from shipyard_store.history import progress_version
from shipyard_store.journal import StoredRecords
from shipyard_store.records import Action

RESULTS = {None: "running", True: "success", False: "failed"}
# The stages between which each phase runs.
SPANS = {
    "drain": (Stage.DRAINING, Stage.DETACHING),
    "destroy": (Stage.DESTROYING, Stage.DELETING),
    "prepare": (Stage.PREPARING, Stage.PREPARED),
    "deploy": (Stage.DEPLOYING, Stage.JOINING),
    "join": (Stage.JOINING, Stage.DEPLOYED),
}
LEARN_FROM = 10

_Rendering = tuple[float | None, dict[str, Any], bytes]  # the start, the moving parts, and the rest as JSON


def rollout_json(runtime: Runtime, action: Action) -> bytes:
    """Many readers of a large rollout share one rendering of each version; only the moving parts are made anew."""
    started_at, moving, fixed = _renderer(runtime, action.id).at_least(action.progress_version)
    if action.ended_at is None and started_at is not None:
        elapsed = round(Backends(runtime, None, None).clock.now() - started_at)
        moving = moving | {"elapsed_s": elapsed}
    elapsed = moving["elapsed_s"] or 0
    moving = {"elapsed_s": elapsed, "makespan_s": elapsed if moving["makespan_s"] is None else moving["makespan_s"]}
    speed = runtime.settings.simulator.speed if runtime.settings.simulator else 1
    head = {"result": RESULTS[action.succeeded], "action": action.name, "paused": action.paused, "speed": speed}
    return json.dumps(head | moving).encode()[:-1] + b"," + fixed[1:]


class _Renderer:
    """Readers that come while it works wait, and then share one rendering of whatever is newest."""

    def __init__(self, runtime: Runtime, action_id: str) -> None:
        self._runtime, self._action_id = runtime, action_id
        self._lock, self._version = threading.Lock(), -1
        self._rendering: _Rendering

    def at_least(self, version: int) -> _Rendering:
        with self._lock:
            if self._version < version:
                self._version, self._rendering = self._render()
            return self._rendering

    def _render(self) -> tuple[int, _Rendering]:
        database, outline = self._runtime.database, self._runtime.history.outline(self._action_id)
        with database.reading() as connection:
            version = progress_version(connection, self._action_id)
            filled = report.fill_in(outline, StoredRecords(database, self._action_id, connection))
        moving = {key: filled.pop(key) for key in ("makespan_s", "elapsed_s")}
        return version, (filled.pop("started_at"), moving, json.dumps(filled, separators=(",", ":")).encode())


_renderer = functools.lru_cache(maxsize=8)(_Renderer)


def stack_outputs(runtime: Runtime, action: Action) -> dict[str, dict[str, Any]]:
    """In clear, by stack."""
    return {name: each.values for name, each in StoredRecords(runtime.database, action.id).load(StackOutputs).items()}


def learnt_durations(runtime: Runtime) -> dict[str, Any]:
    """A scenario from this site's latest rollouts: each node's last time for each phase, and the medians."""
    nodes: defaultdict[str, dict[str, int]] = defaultdict(dict)
    names = ("deploy_site", "update_site", "redeploy_site", "redeploy_server")
    for action in runtime.history.latest(names, LEARN_FROM):
        for node in StoredRecords(runtime.database, action.id).load(NodeProgress).values():
            entered = {Stage.JOINING: node.entered.get(Stage.DEPLOYED), **node.entered}
            for phase, (begin, end) in SPANS.items():
                # A node that was adopted, or found installed, began its phase before this action could time it.
                if begin in node.entered and (ended := entered.get(end)) is not None and begin != node.found_in:
                    nodes[node.name].setdefault(phase, round(ended - node.entered[begin]))
    samples = {phase: [times[phase] for times in nodes.values() if phase in times] for phase in SPANS}
    defaults = {phase: round(statistics.median(times)) for phase, times in samples.items() if times}
    return {"defaults": defaults, "nodes": dict(nodes)}
