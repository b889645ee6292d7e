"""Small sites for the engine, on the simulator and a virtual clock."""

import copy
from collections import Counter
from dataclasses import replace

from deployment_strategies import report
from deployment_strategies.configuration import Armada, Configuration
from deployment_strategies.errors import Superseded
from deployment_strategies.groups import Criteria, Group, NodeIndex, Selector
from deployment_strategies.nodes import Node
from deployment_strategies.policy import Policy
from deployment_strategies.rollout import Rollout
from deployment_strategies.scope import Scope
from shipyard_backends.simulator.scenario import Scenario
from shipyard_runtime.prediction import MemoryJournal, simulated_world


def group(name, nodes, after=(), critical=False, **criteria):
    return Group(name, critical, tuple(after), (Selector(node_names=tuple(nodes.split())),), Criteria(**criteria))


def configured(**values):
    sections = vars(Configuration(armada=Armada("full-site")))
    return Configuration(
        **{
            name: replace(section, **{key: value for key, value in values.items() if hasattr(section, key)})
            for name, section in sections.items()
        }
    )


def scope_of(*groups, policy=None, nodes=None, labels=None, **values):
    names = sorted({name for each in groups for selector in each.selectors for name in selector.node_names})
    nodes = nodes or {name: Node(name, labels=(labels or {}).get(name, {})) for name in names}
    index = NodeIndex(nodes.values())
    members = {each.name: index.members(each) for each in groups}
    return Scope(configured(**values), groups, members, nodes, policy or Policy())


class Killed(BaseException):
    pass


class DurableJournal(MemoryJournal):
    """Like the store: it keeps copies, so what was changed but never saved is lost with its process."""

    def __init__(self, clock):
        super().__init__()
        self.clock, self.story = clock, []
        self.pause_between, self.stop_at = (0, 0), None

    def load(self, kind):
        return copy.deepcopy(super().load(kind))

    def save(self, changed, dropped, story):
        self.paused()
        super().save(copy.deepcopy(changed), dropped, story)
        self.story += story

    def paused(self):
        if self.stop_at is not None and self.clock.now() >= self.stop_at:
            raise Superseded("stopped")
        return self.pause_between[0] <= self.clock.now() < self.pause_between[1]


class Spy:
    """Calls `hook(name, when)` around each call to the object that it wraps."""

    def __init__(self, target, hook):
        self._target, self._hook = target, hook

    def __getattr__(self, name):
        value = getattr(self._target, name)
        if not callable(value):
            return value

        def call(*arguments, **options):
            self._hook(name, "before")
            result = value(*arguments, **options)
            self._hook(name, "after")
            return result

        return call


class Napping:
    """A virtual clock that wakes now and then, as a real one does to notice a pause or a stop."""

    def __init__(self, clock):
        self.now, self._clock = clock.now, clock

    def sleep_until(self, moment):
        self._clock.sleep_until(min(moment, (self.now() // 50 + 1) * 50))


class Trial:
    """One simulated site, and the actions run on it."""

    def __init__(self, scope, **scenario):
        self.scope = scope
        world, self.site = simulated_world(scope, Scenario(**scenario))
        self.world, self.clock = replace(world, clock=Napping(world.clock)), world.clock
        self.journal, self.actions = DurableJournal(self.clock), 1

    def spied(self, hook):
        world = self.world
        return replace(
            world,
            provisioner=Spy(world.provisioner, hook),
            cluster=world.cluster and Spy(world.cluster, hook),
            etcd=[Spy(etcd, hook) for etcd in world.etcd],
            orchestrator=Spy(world.orchestrator, hook),
        )

    def run(self, hook=None, retry=None, through=None):
        world, journal = (self.spied(hook), Spy(self.journal, hook)) if hook else (self.world, self.journal)
        rollout = Rollout(f"action{self.actions}", self.scope, world, journal, retry)
        rollout.run(through)
        self.report = report.fill_in(report.outline(self.scope, software_gates=False), self.journal)
        self.failure = rollout.failure
        return self

    def next_action(self, scope=None, **scenario):
        """Only the site-wide records carry over. A scenario replaces what the hardware does from now on."""
        earlier, self.journal = self.journal, DurableJournal(self.clock)
        self.journal.records.update({kind: earlier.records[kind] for kind in ("job", "withdrawal", "wipe")})
        self.actions += 1
        self.scope = scope or self.scope
        if scenario:
            self.site.scenario = self.site.scenario.model_copy(
                update=dict(Scenario(**scenario)) | {"deployed": self.site.scenario.deployed}
            )
        return self

    def stages(self, kind="nodes"):
        return {name: entry["stage"] for name, entry in self.report[kind].items()}

    def requests(self, op=None):
        found = [request for requests in self.site.requests.of_subject.values() for request in requests]
        return [request for request in found if op in (None, request["op"])]

    def counts(self, op):
        return dict(Counter(request["node"] for request in self.requests(op)))

    def started(self, op, node):
        return next(request["start"] for request in self.requests(op) if request["node"] == node)
