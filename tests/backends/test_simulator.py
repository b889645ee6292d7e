from types import SimpleNamespace

import pytest

from deployment_strategies.errors import ShipyardError
from deployment_strategies.nodes import Node
from deployment_strategies.protocols.provisioner import JobState, Operation
from shipyard_backends.clocks import VirtualClock
from shipyard_backends.simulator.hardware import SimulatedProvisioner, SimulatedSite
from shipyard_backends.simulator.history import History
from shipyard_backends.simulator.home import open_clock
from shipyard_backends.simulator.scenario import Scenario, load_scenario
from tests.backends.provisioner_contract import ProvisionerContract, job


@pytest.fixture
def bench(tmp_path):
    clock, log = VirtualClock(), tmp_path / "requests.jsonl"
    scenario = Scenario(nodes={"bad": {"fail": "deploy"}, "stuck": {"hang": "deploy"}}, provisioner={"max_tasks": 1})
    nodes = {name: Node(name) for name in ("a", "b", "bad", "stuck")}

    def times_started(op, node):
        history = History(log)
        history.refresh()
        return sum(request["op"] == op and not request["skipped"] for request in history.of(node))

    return SimpleNamespace(
        connect=lambda: SimulatedProvisioner(
            SimulatedSite(scenario, clock, nodes, History(log), History(tmp_path / "site"))
        ),
        good=("a", "b"),
        failing="bad",
        hanging="stuck",
        let_time_pass=lambda: clock.sleep_until(clock.now() + 100),
        times_started=times_started,
        log=log,
    )


class TestSimulator(ProvisionerContract):
    def test_a_hanging_task_holds_its_slot_until_its_timeout(self, bench):
        provisioner, last = bench.connect(), job(Operation.PREPARE, "a")
        for work in job(Operation.PREPARE, "stuck"), job(Operation.DEPLOY, "stuck"), last:
            provisioner.start(work)
        for _ in range((600 + 3600) // 100):
            assert provisioner.look([last])[last.key].state is JobState.QUEUED
            bench.let_time_pass()
        assert provisioner.look([last])[last.key].state is JobState.RUNNING

    def test_a_request_cut_short_by_a_kill_is_completed_when_repeated(self, bench):
        work = job(Operation.PREPARE, "a", "b")
        bench.connect().start(work)
        bench.log.write_bytes(bench.log.read_bytes()[:-20])
        bench.connect().start(work)
        assert [bench.times_started("prepare", name) for name in "ab"] == [1, 1]


def test_a_change_of_speed_does_not_move_the_clock(tmp_path):
    before = open_clock(tmp_path, 1000)
    after = open_clock(tmp_path, 1)
    assert before.origin <= after.origin <= before.now()
    assert open_clock(tmp_path, 1) == after


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nodes: {a: {fails: deploy}}", "nodes.a.fails: unknown key"),
        ("defaults: {deploy: -1}", "defaults.deploy"),
        ("nodes: [", "not valid YAML"),
        ("- a", "one YAML map"),
    ],
)
def test_a_bad_scenario_names_the_place(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(ShipyardError, match=f"s.yaml: .*{message}"):
        load_scenario(tmp_path / "s.yaml")
