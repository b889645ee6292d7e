import pytest

from deployment_strategies.errors import Refused, Unavailable
from deployment_strategies.protocols.provisioner import JobState, MachineState, Operation
from shipyard_backends.drydock import LOOKS_BETWEEN_LISTS, Drydock
from tests.backends.fakes.design import TOKEN, DesignServer, node
from tests.backends.fakes.drydock import FakeDrydock
from tests.backends.fakes.keystone import FakeKeystone
from tests.backends.provisioner_contract import ProvisionerContract, follow, job, run

LONG_NAME = "n" * 33
LISTING = "GET .*/tasks$"
CREATING = "POST .*/tasks$"
STEPS = {Operation.PREPARE: "configure_hardware", Operation.DEPLOY: "deploy_node", Operation.DESTROY: "destroy_node"}


class Bench:
    good, failing, hanging = ("a", "b"), "failing", "hanging"

    def __init__(self, fake, designs):
        self.fake, self.designs, self.script = fake, designs, fake.site.script
        self.design_ref = designs.publish("1", [node(name) for name in ("a", "b", "failing", "hanging", LONG_NAME)])
        self.script |= {("deploy_node", "failing"): "fail", ("deploy_node", "hanging"): "hang"}

    def connect(self, keystone=None):
        return Drydock(self.fake.service("Drydock", keystone), self.design_ref)

    def let_time_pass(self):
        self.fake.tick()

    def times_started(self, operation, name):
        return self.fake.site.begun[STEPS[operation], name]

    def begin(self, operation, *names, ticks=0):
        drydock, work = self.connect(), job(operation, *names)
        drydock.start(work)
        self.fake.tick(ticks)
        return drydock, work

    def set_status(self, status, *names):
        self.fake.site.machines |= dict.fromkeys(names, status)


@pytest.fixture
def bench():
    with DesignServer() as designs, FakeDrydock(TOKEN) as fake:
        yield Bench(fake, designs)


def look(drydock, work):
    return drydock.look([work])[work.key]


class TestDrydock(ProvisionerContract):
    pass


def test_no_task_has_a_filter_that_could_match_every_node(bench):
    run(bench, Operation.VERIFY_SITE)
    run(bench, Operation.DESTROY, "a")
    filters = [
        request.json["node_filter"]
        for request in bench.fake.requests
        if request.path.endswith("/tasks") and request.body
    ]
    assert [found["filter_set"] for found in filters] == [
        [{"filter_type": "union", "node_names": names}] for names in ([], ["a"])
    ]
    assert bench.fake.asked == [("destroy_nodes", "a")]


def test_a_second_job_is_queued_until_the_first_ends(bench):
    bench.set_status("Ready", "hanging")
    bench.begin(Operation.DEPLOY, "hanging")
    assert look(*bench.begin(Operation.PREPARE, "a", ticks=50)).state is JobState.QUEUED


def test_a_storage_failure_is_found_although_the_task_says_success(bench):
    bench.set_status("Ready", "a", "b")
    bench.script["apply_node_storage", "b"] = "fail"
    report = run(bench, Operation.DEPLOY, "a", "b")
    assert bench.fake.site.tasks[report.reference].result == "success"
    assert report.succeeded == {"a"}
    assert report.failed == {"b": "apply_node_storage failed: scripted apply_node_storage failed"}


def test_a_node_that_the_design_lacks_has_failed(bench):
    assert "BaremetalNode" in run(bench, Operation.DESTROY, "stranger").failed["stranger"]


@pytest.mark.parametrize("operation", [Operation.PREPARE, Operation.DESTROY])
def test_a_node_succeeds_while_its_neighbour_is_still_at_work(bench, operation):
    bench.script[STEPS[operation], "b"] = "hang"
    report = look(*bench.begin(operation, "a", "b", ticks=50))
    assert (report.state, report.succeeded, report.failed) == (JobState.RUNNING, {"a"}, {})


def test_a_deploy_fails_early_but_succeeds_only_after_the_boot_actions(bench):
    bench.set_status("Ready", "a", "b", "hanging")
    bench.script |= {("apply_node_networking", "b"): "fail", ("bootaction_report", "a"): "fail"}
    drydock, work = bench.begin(Operation.DEPLOY, "a", "b", "hanging", ticks=50)
    report = look(drydock, work)
    assert (report.state, report.succeeded, set(report.failed)) == (JobState.RUNNING, set(), {"b"})
    del bench.script["deploy_node", "hanging"]
    report = follow(bench, drydock, work)
    assert report.succeeded == {"hanging"}
    assert "boot action failed" in report.failed["a"]


@pytest.mark.parametrize("operation", STEPS)
def test_an_attempt_that_drydock_repeats_is_no_verdict(bench, operation):
    bench.set_status("Ready" if operation is Operation.DEPLOY else "New", "a", "b", "failing")
    bench.script |= {(STEPS[operation], "a"): "fail once", (STEPS[operation], "failing"): "fail"}
    drydock, work = bench.begin(operation, "a", "b", "failing")
    reports = []
    follow(bench, drydock, work, until=lambda report: reports.append(report) or report.state is JobState.ENDED)
    assert not any("a" in report.failed for report in reports)
    assert reports[-1].succeeded == {"a", "b"}
    assert "after 4 attempts: scripted" in reports[-1].failed["failing"]


@pytest.mark.parametrize(
    ("operation", "before", "after"),
    [(Operation.PREPARE, "New", "Commissioning"), (Operation.DEPLOY, "Ready", "Deploying")],
)
def test_a_retry_that_takes_a_busy_machine_for_done_is_not_believed(bench, operation, before, after):
    bench.set_status(before, "a")
    bench.script[STEPS[operation], "a"] = "time out"
    report = run(bench, operation, "a")
    assert bench.fake.site.tasks[report.reference].successes == ["a"]
    assert not report.succeeded
    assert after in report.failed["a"]


def test_a_failed_site_check_gives_the_reason(bench):
    bench.script["validate_node_services", None] = "fail"
    assert "scripted validate_node_services failed" in run(bench, Operation.VERIFY_SITE).error


def test_a_partly_prepared_site_passes_with_a_warning(bench, caplog):
    bench.script["configure_user_credentials", None] = "fail"
    assert run(bench, Operation.PREPARE_SITE).error is None
    assert "configure_user_credentials failed" in caplog.text


def test_relabelling_reports_each_node(bench):
    bench.script["relabel_node", "b"] = "fail"
    report = run(bench, Operation.RELABEL, "a", "b")
    assert (report.succeeded, set(report.failed)) == ({"a"}, {"b"})


def test_a_task_stranded_by_a_restart_ends_once_a_later_one_has_started(bench):
    bench.script["configure_hardware", "b"] = "hang"
    drydock, work = bench.begin(Operation.PREPARE, "a", "b", ticks=50)
    bench.fake.restart()
    assert {look(drydock, work).state for _ in range(LOOKS_BETWEEN_LISTS)} == {JobState.RUNNING}
    run(bench, Operation.VERIFY_SITE)
    report = follow(bench, drydock, work)
    assert report.succeeded == {"a"}
    assert "abandoned" in report.failed["b"]


def test_steps_and_health_checks_without_a_parent_are_not_later_tasks(bench):
    bench.set_status("Ready", "hanging")
    _, work = bench.begin(Operation.DEPLOY, "hanging", ticks=50)
    bench.fake.service("Drydock").request("GET", "/health")
    report = look(bench.connect(), work)
    assert (report.state, bench.fake.site.tasks[report.reference].action) == (JobState.RUNNING, "deploy_nodes")


def test_a_lost_reply_does_not_wipe_twice(bench):
    drydock, work = bench.connect(), job(Operation.DESTROY, "a")
    bench.fake.lose_reply(CREATING)
    with pytest.raises(Unavailable):
        drydock.start(work)
    drydock.start(work)
    assert follow(bench, drydock, work).succeeded == {"a"}
    assert bench.fake.count(CREATING) == 1


@pytest.mark.parametrize("health_check_notices", [True, False])
def test_a_database_error_is_not_taken_for_no_such_task(bench, health_check_notices):
    drydock, work = bench.begin(Operation.DESTROY, "a")
    bench.fake.database_up = False
    if not health_check_notices:
        bench.fake.outage("/health", times=9, status=204, body="")
    for call in lambda: drydock.look([work]), lambda: bench.connect().look([work]), lambda: bench.connect().start(work):
        with pytest.raises(Unavailable):
            call()
    assert bench.fake.count(CREATING) == 1


def test_a_passing_404_is_an_outage_and_a_purged_task_has_failed(bench):
    drydock, work = bench.begin(Operation.DESTROY, "a")
    bench.fake.outage("GET .*/tasks/", status=404)
    with pytest.raises(Unavailable, match="could not read it"):
        drydock.look([work])
    bench.fake.site.tasks.clear()
    report = look(drydock, work)
    assert (report.state, report.succeeded) == (JobState.ENDED, set())
    assert "no longer has" in report.error


def test_a_known_task_is_followed_by_its_id(bench):
    bench.set_status("Ready", "hanging")
    drydock, work = bench.begin(Operation.DEPLOY, "hanging", ticks=50)
    bench.fake.requests.clear()
    for _ in range(2 * LOOKS_BETWEEN_LISTS):
        drydock.look([work])
    assert (bench.fake.count(LISTING), len(bench.fake.requests)) == (2, 2 * LOOKS_BETWEEN_LISTS + 2)


@pytest.mark.parametrize(("name", "status", "words"), [(LONG_NAME, "New", "32 characters"), ("b", "Broken", "Broken")])
def test_a_node_that_is_unsafe_to_send_fails_untouched(bench, name, status, words):
    bench.set_status(status, name)
    with pytest.raises(Refused, match=words):
        bench.begin(Operation.PREPARE, name)
    _, work = bench.begin(Operation.PREPARE, "a", name)
    report = follow(bench, bench.connect(), work)
    assert report.succeeded == {"a"}
    assert words in report.failed[name]
    assert bench.fake.asked == [("prepare_nodes", "a")]


def test_no_node_is_prepared_while_maas_cannot_say_which_are_live(bench):
    bench.fake.maas_up = False
    with pytest.raises(Unavailable, match="MAAS"):
        bench.begin(Operation.PREPARE, "a")
    assert bench.fake.count(CREATING) == 0


def test_an_invalid_design_gets_findings_and_no_task(bench):
    address = [{"address": "192.0.2.1"}]
    bench.design_ref = bench.designs.publish("2", [node("a", addressing=address), node("b", addressing=address)])
    (finding,) = bench.connect().validate_design(10)
    assert (finding.level, finding.name, finding.source) == ("Error", "DD2005", "Drydock")
    assert [name for _, name in finding.documents] == ["a", "b"]
    with pytest.raises(Refused, match="Duplicate IP"):
        bench.begin(Operation.PREPARE, "a")
    assert bench.fake.count(CREATING) == 0


def test_a_failed_fetch_that_drydock_remembers_is_escaped(bench):
    bench.designs.outage(times=2)
    with pytest.raises(Unavailable, match="could not fetch"):
        bench.connect().validate_design(10)
    assert run(bench, Operation.PREPARE, "a").succeeded == {"a"}


def test_a_reference_that_stranded_a_task_is_not_used_again(bench):
    bench.begin(Operation.PREPARE, "a")
    bench.fake.restart()
    bench.designs.outage()
    bench.fake.tick(5)
    bench.fake.outage("/validatedesign", status=200, body={"status": "Success"})  # another process, with a good copy
    assert run(bench, Operation.PREPARE, "a").succeeded == {"a"}


@pytest.mark.parametrize(
    ("design_ref", "words"),
    [("deckhand+{url}/" + "x" * 128, "can store 128"), ("deckhand+https://127.0.0.1/1", "over https")],
)
def test_a_reference_that_drydock_would_answer_with_500_is_refused(bench, design_ref, words):
    bench.design_ref = design_ref.format(url=bench.designs.url)
    with pytest.raises(Refused, match=words):
        bench.begin(Operation.VERIFY_SITE)


def test_an_expired_token_is_renewed_and_a_long_user_name_is_refused(bench):
    with FakeKeystone() as keystone:
        bench.fake.authorise = keystone.is_valid
        drydock, work = bench.connect(keystone.settings()), job(Operation.PREPARE, "a")
        drydock.start(work)
        keystone.expire_tokens()
        assert follow(bench, drydock, work).succeeded == {"a"}
        with pytest.raises(Refused, match="16 characters"):
            bench.connect(keystone.settings("u" * 17)).start(job(Operation.VERIFY_SITE))


@pytest.mark.parametrize("body", [{}, [{"task_id": "x"}], "<html>"])
def test_a_list_of_the_wrong_shape_starts_nothing(bench, body):
    bench.fake.outage(LISTING, status=200, body=body)
    with pytest.raises(Unavailable, match="not what its API promises"):
        bench.begin(Operation.DESTROY, "a")


def test_a_machine_that_may_hold_a_system_counts_as_deployed(bench):
    expected = {
        MachineState.NEW: ["New", "Failed commissioning"],
        MachineState.PREPARED: ["Ready", "Deploying", "Failed deployment"],
        MachineState.DEPLOYED: ["Deployed", "Broken", "Rescue mode", "Failed testing", "Not invented yet"],
        MachineState.WIPE_FAILED: ["Releasing failed", "Failed disk erasing"],
    }
    bench.fake.site.machines |= {status: status for statuses in expected.values() for status in statuses}
    machines = bench.connect().machines()
    assert {state: [name for name in machines if machines[name].state is state] for state in expected} == expected


def test_the_fake_can_work_by_itself(bench):
    with FakeDrydock(TOKEN, tick_s=0.001) as bench.fake:
        bench.let_time_pass = lambda: None
        assert run(bench, Operation.PREPARE, "a").succeeded == {"a"}
