"""Seeded sites, each deployed and then reinstalled twice, through crashes, lost replies, outages and a failing disk.

SHIPYARD_SOAK_SITES says how many; `make soak` runs the long version.
"""

import contextlib
import os
import random
from collections import Counter

import pytest
import sqlalchemy as sa

from deployment_strategies.errors import Unavailable
from shipyard_backends.simulator.cluster import SimulatedCluster, SimulatedEtcd
from shipyard_backends.simulator.hardware import SimulatedProvisioner
from shipyard_runtime import actions
from shipyard_runtime.steps.context import StepFailed
from shipyard_store.database import Database
from tests.runtime.engine_room import example, failure
from tests.strategies.sites import Killed

CALLS = {
    SimulatedProvisioner: ["start", "look", "peek", "machines"],
    SimulatedCluster: [
        "nodes",
        "in_service",
        "pods_on",
        "set_cordon",
        "evict",
        "set_labels",
        "attached_volumes",
        "delete_node",
    ],
    SimulatedEtcd: ["members", "move_leader", "remove"],
}
COMPUTE = [f"cmp{rack}{number}" for rack in (1, 2) for number in range(1, 5)]
CONTROL = ["ctl01", "ctl02", "ctl03"]
DISK_ERROR = sa.exc.OperationalError("COMMIT", None, OSError("database or disk is full"))


class Weather:
    def __init__(self, seed, clock, monkeypatch):
        self.random, self.clock, self.outage_until, self.seen = random.Random(seed), clock, 0, Counter()
        for backend, names in CALLS.items():
            for name in names:
                monkeypatch.setattr(backend, name, self._unreliable(getattr(backend, name)))
        writing = Database.writing

        @contextlib.contextmanager
        def on_a_failing_disk(database):
            with writing(database) as connection:
                yield connection
                self._maybe(0.01, DISK_ERROR, "failed write")
                self._maybe(0.01, Killed(), "crash")
            self._maybe(0.01, Killed(), "crash")

        monkeypatch.setattr(Database, "writing", on_a_failing_disk)

    def _maybe(self, chance, error, kind):
        if self.random.random() < chance:
            self.seen[kind] += 1
            raise error

    def _unreliable(self, method):
        def call(*arguments, **options):
            if self.random.random() < 0.003:
                self.outage_until = self.clock.now() + self.random.uniform(1, 45)
            self._maybe(self.clock.now() < self.outage_until, Unavailable("outage"), "outage")
            result = method(*arguments, **options)
            self._maybe(0.02, Unavailable("the reply was lost"), "lost reply")
            self._maybe(0.01, Killed(), "crash")
            return result

        return call

    def persist(self, deed):
        """As Airflow retries a task, or a client its request."""
        for _ in range(1000):
            with contextlib.suppress(Killed, sa.exc.OperationalError):
                return deed()
            self.clock.time += self.random.choice([2, 2, 30, 5000])
        raise AssertionError("it never got through")


@pytest.mark.parametrize("seed", range(int(os.environ.get("SHIPYARD_SOAK_SITES", 5))))
def test_soak(room, monkeypatch, seed):
    dice = random.Random(seed)
    stuck, broken = dice.sample(COMPUTE, 2)
    limits = dice.choice([{}, {"max_tasks": 1, "max_nodes": 3}])
    room.script(
        defaults={phase: dice.randint(0, 200) for phase in ("prepare", "deploy", "join", "destroy")},
        provisioner=limits,
        nodes={
            stuck: {"hang": dice.choice(["drain", "volumes", "labels"])},
            broken: {"fail": dice.choice(["destroy", None])},
        },
    )
    policy = {"groups": {f"compute-nodes-{rack}": {"max_unavailable": dice.randint(1, 4)} for rack in (1, 2)}}
    room.commit(example(policy, kubernetes_provisioner={"drain_timeout": 200, "clear_labels_timeout": 200}))
    weather = Weather(seed, room.clock, monkeypatch)
    targets = [dice.choice(CONTROL), *dice.sample(COMPUTE, 2)]
    acknowledged = {}

    for name, parameters in ("deploy_site", {}), ("redeploy_server", {"target_nodes": targets}), ("redeploy_site", {}):
        before = len(room.requests())
        request = actions.Request(name, "ops", "marker", parameters, idempotency_key=name)
        action = weather.persist(lambda request=request: actions.create(room.runtime, request))
        for step in action.steps:
            with contextlib.suppress(StepFailed):
                weather.persist(lambda action=action, step=step: room.step(action, step.name))
        action = acknowledged[action.id] = room.reread(action)

        asked = Counter((each["op"], each["node"]) for each in room.requests()[before:] if "job" in each)
        assert set(asked.values()) <= {1}, "a node was acted on twice"
        assert ("destroy", stuck) not in asked, "a node was wiped past a failed guard"
        assert action.ended_at is not None
        assert room.runtime.history.lock_holder() is None
        if name == "deploy_site":
            assert len(asked) == 2 * 14, failure(action)
        elif name == "redeploy_server" and stuck in targets:
            assert (action.lifecycle, asked) == ("Failed", {})
        elif name == "redeploy_server" and broken not in targets:
            assert action.lifecycle == "Complete", failure(action)

    assert {action.id: action.lifecycle for action in room.runtime.history.actions()} == {
        action_id: action.lifecycle for action_id, action in acknowledged.items()
    }
    assert weather.seen["crash"] > 0
