"""What the engine relies on in every provisioner.

A test class inherits ProvisionerContract and supplies a `bench` fixture with:

    connect()               a new provisioner object for the same site, as after a crash
    good                    names of two nodes that no other test has touched
    failing, hanging        names of nodes that prepare well, then fail their deploy or never end it
    let_time_pass()         called between looks
    times_started(op, node) how often the far side has really begun that work
"""

import uuid

from deployment_strategies.protocols.provisioner import Job, JobState, MachineState, Operation


def job(operation, *nodes):
    return Job(uuid.uuid4().hex, operation, nodes, timeout_s=3600)


def follow(bench, provisioner, work, until=lambda report: report.state is JobState.ENDED):
    for _ in range(600):
        report = provisioner.look([work]).get(work.key)
        if report and until(report):
            return report
        bench.let_time_pass()
    raise AssertionError(f"{work} never got there: {report}")


def run(bench, operation, *nodes):
    provisioner, work = bench.connect(), job(operation, *nodes)
    provisioner.start(work)
    return follow(bench, provisioner, work)


def state_of(bench, node):
    machine = bench.connect().machines().get(node)
    return machine.state if machine else MachineState.NEW


class ProvisionerContract:
    def test_site_operations_end_well_and_touch_no_node(self, bench):
        assert bench.connect().check()
        assert run(bench, Operation.VERIFY_SITE).error is None
        assert run(bench, Operation.PREPARE_SITE).error is None
        assert state_of(bench, bench.good[0]) is MachineState.NEW

    def test_a_node_goes_through_its_life_and_its_neighbour_is_left_alone(self, bench):
        node, neighbour = bench.good
        for operation, state in (Operation.PREPARE, MachineState.PREPARED), (Operation.DEPLOY, MachineState.DEPLOYED):
            report = run(bench, operation, node)
            assert (set(report.succeeded), dict(report.failed)) == ({node}, {})
            assert state_of(bench, node) is state
        assert set(run(bench, Operation.DESTROY, node).succeeded) == {node}
        assert state_of(bench, node) in (MachineState.NEW, MachineState.PREPARED)
        assert state_of(bench, neighbour) is MachineState.NEW

    def test_a_repeated_start_repeats_no_work_even_from_another_process(self, bench):
        for operation in Operation.PREPARE, Operation.DEPLOY, Operation.DESTROY:
            work = job(operation, *bench.good)
            bench.connect().start(work)
            bench.connect().start(work)
            assert set(follow(bench, bench.connect(), work).succeeded) == set(bench.good)
            bench.connect().start(work)
            follow(bench, bench.connect(), work)
            assert [bench.times_started(operation, node) for node in bench.good] == [1, 1]

    def test_a_job_that_was_never_started_is_left_out_and_looking_starts_nothing(self, bench):
        assert not bench.connect().look([job(Operation.PREPARE, *bench.good)])
        assert bench.times_started(Operation.PREPARE, bench.good[0]) == 0

    def test_a_peek_gives_the_verdicts_and_starts_nothing(self, bench):
        work, unsent = job(Operation.PREPARE, *bench.good), job(Operation.DEPLOY, bench.good[0])
        bench.connect().start(work)
        follow(bench, bench.connect(), work)
        reports = bench.connect().peek([work, unsent])
        assert (reports[work.key].state, set(reports[work.key].succeeded)) == (JobState.ENDED, set(bench.good))
        assert unsent.key not in reports or reports[unsent.key].idle == {bench.good[0]}
        assert bench.times_started(Operation.DEPLOY, bench.good[0]) == 0

    def test_one_failure_has_a_reason_and_spares_the_rest(self, bench):
        run(bench, Operation.PREPARE, bench.good[0], bench.failing)
        report = run(bench, Operation.DEPLOY, bench.good[0], bench.failing)
        assert set(report.succeeded) == {bench.good[0]}
        assert report.failed[bench.failing].strip()
        assert state_of(bench, bench.failing) is not MachineState.DEPLOYED

    def test_preparing_or_deploying_a_deployed_node_does_not_reinstall_it(self, bench):
        node = bench.good[0]
        for operation in Operation.PREPARE, Operation.DEPLOY, Operation.PREPARE, Operation.DEPLOY:
            assert set(run(bench, operation, node).succeeded) == {node}
        assert bench.times_started(Operation.PREPARE, node) == bench.times_started(Operation.DEPLOY, node) == 1
        assert state_of(bench, node) is MachineState.DEPLOYED

    def test_a_hanging_node_has_no_verdict(self, bench):
        run(bench, Operation.PREPARE, bench.hanging)
        provisioner, work = bench.connect(), job(Operation.DEPLOY, bench.hanging)
        provisioner.start(work)
        follow(bench, provisioner, work, until=lambda report: report.state is JobState.RUNNING)
        for _ in range(10):
            bench.let_time_pass()
            report = provisioner.look([work])[work.key]
            assert (report.state, set(report.succeeded), dict(report.failed)) == (JobState.RUNNING, set(), {})
