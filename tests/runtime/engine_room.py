"""Actions on a real store and the simulator, with a virtual clock and with a loop in place of Airflow."""

import contextlib
import copy
import json
from collections import Counter

import yaml

from shipyard_backends.clocks import VirtualClock
from shipyard_design.documents import dump_documents
from shipyard_design.parsing import parse_stream
from shipyard_runtime import actions, rollouts
from shipyard_runtime.runtime import Runtime
from shipyard_runtime.settings import Settings
from shipyard_runtime.steps.context import StepFailed
from shipyard_runtime.steps.runner import run_step
from shipyard_store import revisions, schema
from shipyard_store.sealing import new_key
from tests.conftest import ROOT
from tests.design.building import document

EXAMPLE = [
    document
    for path in sorted((ROOT / "examples/site").rglob("*.yaml"))
    for document in yaml.safe_load_all(path.read_text())
    if document
]


def example(policy=None, extra=(), edit=None, **sections):
    """The example site, with these values in its configuration."""
    documents = copy.deepcopy(EXAMPLE)
    by_name = {each["metadata"]["name"]: each["data"] for each in documents}
    for section, values in sections.items():
        by_name["deployment-configuration"].setdefault(section, {}).update(values)
    if edit:
        edit(by_name)
    return [*documents, *extra, *([document("shipyard/RolloutPolicy/v1", "policy", policy)] if policy else [])]


class FakeAirflow:
    def __init__(self):
        self.runs, self.outage = {}, None

    def check_dag(self, dag_id):
        pass

    def trigger(self, dag_id, run_id):
        if self.outage:
            raise self.outage
        self.runs.setdefault(run_id, True)

    def run_is_alive(self, dag_id, run_id):
        return self.runs.get(run_id, False)

    def fail_run(self, dag_id, run_id):
        self.runs[run_id] = False


class SteeredClock(VirtualClock):
    """Runs `meanwhile` whenever the engine sleeps, as an operator acts while it does."""

    def meanwhile(self):
        pass

    def sleep_until(self, moment):
        self.meanwhile()
        super().sleep_until(min(moment, self.time + 600))


class EngineRoom:
    def __init__(self, folder, database_url=None, clock=None, **settings):
        self.folder, self.clock = folder, clock
        (folder / "simulator").mkdir(exist_ok=True)
        self.script()
        simulator = {"home": folder / "simulator", "scenario": folder / "scenario.yaml"}
        self.runtime = Runtime(
            Settings(
                database_url=database_url or f"sqlite:///{folder}/store.db",
                encryption_keys=[new_key()],
                airflow={"url": "unused", "username": "", "password": ""},
                **({"simulator": simulator} if clock else {}) | settings,
            )
        )
        self.runtime.airflow = FakeAirflow()
        schema.migrate(self.runtime.database)

    def script(self, **scenario):
        (self.folder / "scenario.yaml").write_text(json.dumps(scenario))

    def commit(self, documents):
        content = dump_documents(parse_stream(yaml.dump_all(documents, Dumper=yaml.CSafeDumper).encode(), "site.yaml"))
        with revisions.writing(self.runtime.database) as view:
            view.tag(view.add_revision({"site": view.add_content(content)}, "ops"), revisions.Tag.COMMITTED)

    def create(self, name, **parameters):
        return actions.create(self.runtime, actions.Request(name, "ops", "marker", parameters, True))

    def step(self, action, name):
        run_step(self.runtime, action.name, action.id, name, echo=lambda line: None)

    def finish(self, action, until=None):
        for step in action.steps:
            if step.name == until:
                break
            with contextlib.suppress(StepFailed):
                self.step(action, step.name)
        return self.reread(action)

    def run(self, name, **parameters):
        return self.finish(self.create(name, **parameters))

    def retry(self, action):
        return self.finish(actions.create(self.runtime, actions.retry_request(self.reread(action), "ops", "marker")))

    def reread(self, action):
        return self.runtime.history.action(action.id)

    def rollout(self, action):
        return json.loads(rollouts.rollout_json(self.runtime, self.reread(action)))

    def notes(self, action):
        return [
            f"{note.sub_type}:{note.subject}: {note.text}"
            for note in self.runtime.history.notes(action.id, action.id, 5)
        ]

    def requests(self, file="requests.jsonl"):
        path = self.folder / "simulator" / file
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def counts(self, op):
        return Counter(request["node"] for request in self.requests() if request["op"] == op)


def states(action):
    return {step.name: step.state for step in action.steps}


def failure(action):
    return "\n".join(step.failure for step in action.steps if step.failure)
