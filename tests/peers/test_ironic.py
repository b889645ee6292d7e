"""The provisioner against a real Ironic, which wants HTTP Basic credentials and sends 20 nodes a page."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from deployment_strategies.errors import Refused, Unavailable
from deployment_strategies.protocols.provisioner import JobState, MachineState, Operation
from shipyard_backends.http import Service
from shipyard_backends.ironic import api, turns
from tests.backends.provisioner_contract import ProvisionerContract, follow, job, run, state_of
from tests.peers.ironic import CHECKSUM, ironic, redfish_bmc
from tests.peers.ironic_bench import Bench

PREPARE, DEPLOY, DESTROY = Operation.PREPARE, Operation.DEPLOY, Operation.DESTROY


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    with ironic(tmp_path_factory.mktemp("ironic"), page_size=20, basic_auth=True) as running:
        yield running


@pytest.fixture
def bench(peer):
    return Bench(peer)


def succeed(bench, node, *operations):
    for operation in operations:
        report = run(bench, operation, node)
        assert (set(report.succeeded), dict(report.failed)) == ({node}, {}), operation


def failure(bench, operation, node):
    return run(bench, operation, node).failed[node]


def hang(bench, operation, node, state):
    provisioner, work = bench.connect(), job(operation, node)
    provisioner.start(work)
    follow(bench, provisioner, work, until=lambda _: bench.peer.node(node)["provision_state"] == state)
    bench.peer.wait_for(node, state)
    return work


def watched(on_request):
    """A Service that calls `on_request(method, path, body, send)` in place of each request."""

    class Watched(Service):
        def request(self, method, path, **options):
            return on_request(method, path, options.get("json"), lambda: Service.request(self, method, path, **options))

    return Watched


class TestContract(ProvisionerContract):
    pass


def test_a_node_gets_its_port_image_and_config_drive(bench, peer):
    bench.nodes.clear()
    addressing = [{"network": "oam", "address": "192.0.2.7"}]
    node = bench.add(addressing=addressing, metadata={"boot_mac": "52-54-00-AB-00-07"})
    files = [{"path": "/token", "content": "<<gate.join.data.first>>"}]
    bench.image = {
        "user_data": {"write_files": files, "runcmd": ["join <<node.addresses.oam>>"]},
        "network_data": {"networks": [{"ip_address": "<<node.addresses.oam>>"}]},
        "root_device": {"name": "/dev/sda"},
    }
    succeed(bench, node, PREPARE)
    assert "<<gate.join.data.first>> has no value" in failure(bench, DEPLOY, node)
    bench.gates = {"join": {"data": {"first": "a\nruncmd: [b]"}}}
    succeed(bench, node, DEPLOY)

    drive, info = peer.config_drive(node), peer.node(node)["instance_info"]
    assert yaml.safe_load(drive["user_data"]) == {
        "write_files": [{"path": "/token", "content": "a\nruncmd: [b]"}],
        "runcmd": ["join 192.0.2.7"],
    }
    assert (drive["meta_data"]["hostname"], drive["network_data"]) == (
        node,
        {"networks": [{"ip_address": "192.0.2.7"}]},
    )
    assert (info["image_checksum"], info["root_device"]) == (CHECKSUM, {"name": "/dev/sda"})
    assert [port["address"] for port in peer.call("GET", f"/ports?node={node}")["ports"]] == ["52:54:00:ab:00:07"]


def test_a_look_is_one_paged_list(bench):
    nodes, calls = [bench.add() for _ in range(25)], []
    work = job(PREPARE, *nodes)
    bench.connect().start(work)
    assert set(follow(bench, bench.connect(), work).succeeded) == set(nodes)
    provisioner = bench.connect(watched(lambda method, path, body, send: calls.append((method, path)) or send()))
    assert set(provisioner.look([work])[work.key].succeeded) == set(nodes)
    assert calls == [("GET", "/v1/nodes")] * (len(bench.connect().machines()) // 20 + 1)


def test_a_wrong_password_or_version_is_refused_at_once(bench, monkeypatch):
    with pytest.raises(Refused, match="401"):
        bench.connect(password="wrong").check()
    monkeypatch.setattr(api, "VERSION", "1.999")
    with pytest.raises(Refused, match=r"needs version 1\.999"):
        bench.connect().check()


def test_a_hardware_type_that_is_not_enabled_fails_the_site_check_and_only_its_own_node(bench):
    oob = {"type": "ipmi", "ipmi_address": "127.0.0.1", "ipmi_port": "1", "account": "root", "credential": "s3cret"}
    node = bench.add(oob=oob)
    assert "serves ipmi" in run(bench, Operation.VERIFY_SITE).error
    report = run(bench, PREPARE, node, bench.good[0])
    assert set(report.succeeded) == {bench.good[0]}
    assert "ipmi" in report.failed[node]
    assert "s3cret" not in report.failed[node]


def test_a_failed_deploy_is_tried_again_only_under_a_new_key(bench):
    node, work = bench.failing, job(DEPLOY, bench.failing)
    succeed(bench, node, PREPARE)
    for _ in range(2):
        bench.connect().start(work)
        assert "404" in follow(bench, bench.connect(), work).failed[node]
    assert bench.times_started(DEPLOY, node) == 1
    assert "404" in failure(bench, DEPLOY, node)
    bench.connect().start(work)
    assert bench.times_started(DEPLOY, node) == 2


def test_a_verdict_outlives_later_jobs(bench):
    node, wipe = bench.good[0], job(DESTROY, bench.good[0])
    succeed(bench, node, PREPARE, DEPLOY)
    bench.connect().start(wipe)
    follow(bench, bench.connect(), wipe)
    succeed(bench, node, DEPLOY)
    bench.connect().start(wipe)
    assert set(follow(bench, bench.connect(), wipe).succeeded) == {node}
    assert (state_of(bench, node), bench.times_started(DESTROY, node)) == (MachineState.DEPLOYED, 1)


def test_a_new_job_frees_a_node_that_our_deploy_left_hanging(bench, peer):
    node = bench.hanging
    succeed(bench, node, PREPARE)
    first = hang(bench, DEPLOY, node, "wait call-back")
    assert state_of(bench, node) is MachineState.PREPARED
    retry = job(DEPLOY, node)
    bench.connect().start(retry)
    follow(bench, bench.connect(), retry, until=lambda _: bench.times_started(DEPLOY, node) == 2)
    peer.wait_for(node, "wait call-back")
    bench.connect().start(retry)
    reports = bench.connect().look([first, retry])
    assert (reports[retry.key].state, set(reports[first.key].failed)) == (JobState.RUNNING, {node})
    assert (bench.times_started(DESTROY, node), peer.node(node)["provision_state"]) == (1, "wait call-back")
    succeed(bench, node, DESTROY)
    assert peer.node(node)["traits"] == []


def test_a_new_job_frees_a_node_whose_cleaning_never_began(bench):
    node = bench.add("hanging", oob={"automated_clean": "true"})
    hang(bench, PREPARE, node, "clean wait")
    bench.add("hanging", node, oob={"automated_clean": "false"})
    succeed(bench, node, PREPARE)
    assert bench.connect().machines()[node].status == "available (cleaning off)"


def test_a_failed_wipe_is_never_deployed_over_but_can_be_tried_again(bench, peer):
    node = bench.failing
    succeed(bench, node, PREPARE)
    failure(bench, DEPLOY, node)
    bench.add("failing", node, oob={"automated_clean": "true"})
    wipe = hang(bench, DESTROY, node, "clean wait")
    peer.move(node, "abort", "clean failed")
    peer.force(node, maintenance=True, fault="clean failure")  # as after a clean step that failed
    assert "aborted" in follow(bench, bench.connect(), wipe).failed[node]
    assert state_of(bench, node) is MachineState.WIPE_FAILED
    for operation in PREPARE, DEPLOY:
        assert "must be destroyed again" in failure(bench, operation, node)
    bench.add("failing", node, oob={"automated_clean": "false"})
    succeed(bench, node, DESTROY)
    assert state_of(bench, node) is MachineState.PREPARED


def test_nodes_that_exist_are_adopted_and_an_active_one_is_not_even_written_to(bench, peer):
    active, available, new = (bench.add(oob={"type": "manual"}) for _ in range(3))
    bench.enroll_by_hand(active, "manage", "provide", "active")
    bench.enroll_by_hand(available, "manage", "provide")
    bench.enroll_by_hand(new)
    before = peer.node(active)
    for operation in PREPARE, DEPLOY:
        assert set(run(bench, operation, active, available, new).succeeded) == {active, available, new}
    assert peer.node(active) == before
    assert bench.times_started(PREPARE, available) == 1
    peer.call("PATCH", f"/nodes/{active}", [{"op": "add", "path": "/protected", "value": True}])
    assert "is protected" in failure(bench, DESTROY, active)
    assert state_of(bench, active) is MachineState.DEPLOYED


def test_a_machine_that_ironic_knows_by_another_name_is_left_alone(bench, peer):
    bench.enroll_by_hand("old-name", driver_info={"ipmi_address": "127.0.0.9"})
    peer.call("POST", "/ports", {"node_uuid": peer.node("old-name")["uuid"], "address": "52:54:00:ab:00:09"})
    oob = {"type": "redfish", "redfish_address": "https://127.0.0.9", "account": "a", "credential": "b"}
    twins = bench.add(oob=oob), bench.add(metadata={"boot_mac": "52:54:00:AB:00:09"})
    for operation in PREPARE, DESTROY:
        report = run(bench, operation, *twins)
        assert all("also that of old-name" in report.failed[twin] for twin in twins)
    assert not set(twins) & set(bench.connect().machines())


def test_maintenance_and_other_peoples_work_fail_with_a_reason(bench, peer):
    resting, busy = bench.good[0], bench.hanging
    run(bench, PREPARE, resting, busy)
    peer.call("PUT", f"/nodes/{resting}/maintenance", {"reason": "new fans"})
    info = {"image_source": f"{peer.images}/image.raw", "image_checksum": CHECKSUM, "image_disk_format": "raw"}
    peer.call("PATCH", f"/nodes/{busy}", [{"op": "add", "path": "/instance_info", "value": info}])
    peer.move(busy, "active", "wait call-back")
    for operation in PREPARE, DEPLOY, DESTROY:
        failed = run(bench, operation, resting, busy).failed
        assert "new fans" in failed[resting]
        assert "not Shipyard's" in failed[busy]
    assert peer.node(busy)["provision_state"] == "wait call-back"


def test_a_locked_node_holds_up_no_other_and_a_job_that_is_only_looked_at_still_ends(bench, peer):
    free, locked = bench.good
    run(bench, PREPARE, free, locked)
    peer.force(locked, reservation="another-conductor")
    provisioner, work = bench.connect(), job(DEPLOY, free, locked)
    with pytest.raises(Unavailable, match="locked"):
        provisioner.start(job(DEPLOY, locked))
    provisioner.start(work)
    assert follow(bench, provisioner, work, until=lambda report: report.succeeded).state is JobState.RUNNING
    peer.force(locked, reservation=None)
    assert "cut short" in follow(bench, bench.connect(), work).failed[locked]
    assert bench.times_started(DEPLOY, locked) == 0
    assert set(follow(bench, provisioner, work).succeeded) == {free, locked}


@pytest.mark.parametrize("reply_lost", [False, True], ids=["before each write", "after each write"])
def test_a_crash_at_each_write_repeats_nothing(bench, reply_lost, monkeypatch):
    good, failing = bench.add(metadata={"boot_mac": f"52:54:00:ab:01:0{reply_lost:d}"}), bench.failing
    crashed_at = set()
    # Each restart takes longer than a dead sender's flag stays up.
    monkeypatch.setattr(turns, "time", lambda: time.time() + 100 * len(crashed_at))

    class Crash(BaseException):
        pass

    def crash(method, path, body, send):
        write = method, re.sub(r"(TURN_\w{24})\w+", r"\1", path), str(body)
        if "/states/" in path:  # the same request is sent again in a later job
            write += (bench.peer.node(path.split("/")[3])["provision_updated_at"],)
        if method == "GET" or write in crashed_at:
            return send()
        if reply_lost:
            send()
        crashed_at.add(write)
        raise Crash

    def survive(work, until=lambda report: report.state is JobState.ENDED):
        for _ in range(200):
            try:
                provisioner = bench.connect(watched(crash))
                provisioner.start(work)
                if until(report := provisioner.look([work])[work.key]):
                    return report
            except (Crash, Unavailable):
                pass
            bench.let_time_pass()
        raise AssertionError(f"{work} never ended")

    nodes = good, failing, bench.hanging
    assert set(survive(job(PREPARE, *nodes)).succeeded) == set(nodes)
    report = survive(job(DEPLOY, *nodes), until=lambda report: report.succeeded and report.failed)
    assert (set(report.succeeded), set(report.failed)) == ({good}, {failing})
    bench.peer.wait_for(bench.hanging, "wait call-back")
    assert set(survive(job(DESTROY, *nodes)).succeeded) == set(nodes)
    counts = {bench.times_started(step, node) for step in ("verify", PREPARE, DEPLOY, DESTROY) for node in nodes}
    assert counts == {1}
    assert {write[0] for write in crashed_at} == {"POST", "PATCH", "PUT", "DELETE"}


def test_two_copies_at_once_repeat_nothing(bench):
    together = threading.Barrier(2)

    def copy(work):
        provisioner = bench.connect()
        together.wait()
        provisioner.start(work)
        return set(follow(bench, provisioner, work).succeeded)

    nodes = bench.failing, bench.good[0]
    with ThreadPoolExecutor(2) as pool:
        for operation, succeeding in (PREPARE, nodes), (DEPLOY, nodes[1:]), (DESTROY, nodes):
            assert list(pool.map(copy, [job(operation, *nodes)] * 2)) == [set(succeeding)] * 2
            assert [bench.times_started(operation, node) for node in nodes] == [1, 1]


def test_no_copy_sends_a_transition_that_another_is_about_to_send(bench):
    node, work = bench.failing, job(DEPLOY, bench.failing)
    succeed(bench, node, PREPARE)

    def let_the_other_copy_in(method, path, body, send):
        if "/states/" in path:
            for _ in range(5):
                bench.connect().start(work)
                bench.let_time_pass()
        return send()

    bench.connect(watched(let_the_other_copy_in)).start(work)
    assert set(follow(bench, bench.connect(), work).failed) == {node}
    assert bench.times_started(DEPLOY, node) == 1


def test_redfish_is_verified_and_a_mistyped_system_can_be_corrected(bench, tmp_path):
    with redfish_bmc(tmp_path) as bmc:
        oob = {"type": "redfish", "account": "root", "credential": "s3cret", "deploy_interface": "direct", **bmc}
        node = bench.add(oob={**oob, "redfish_system_id": "/redfish/v1/Systems/none"})
        assert "left it 'enroll': Failed to get power state" in failure(bench, PREPARE, node)
        assert bench.times_started("verify", node) == 1
        bench.add(name=node, oob=oob)
        succeed(bench, node, PREPARE)
        assert bench.connect().machines()[node].power == "power on"
        bench.add(name=node, oob={**oob, "redfish_address": "http://127.0.0.2:1"})
        assert "different BMCs" in failure(bench, DESTROY, node)
