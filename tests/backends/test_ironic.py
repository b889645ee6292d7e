"""The Ironic back end's decisions. tests/peers/test_ironic.py has what needs the real service."""

from dataclasses import asdict, replace

import pytest

from deployment_strategies.errors import Refused
from deployment_strategies.nodes import Bmc, Node
from deployment_strategies.protocols.provisioner import Job, MachineState, Operation
from shipyard_backends.http import Service
from shipyard_backends.ironic import SERVICE_TYPE, Ironic, decisions, enrollment, records, validation
from shipyard_backends.ironic.decisions import Send, Verdict
from shipyard_backends.ironic.records import Claim, Record
from shipyard_backends.settings import ServiceSettings
from tests.backends.ironic_sites import image_document, rendered_of

PREPARE, DEPLOY, DESTROY = Operation.PREPARE, Operation.DEPLOY, Operation.DESTROY
LOGIN = {"account": "root", "credential": "s3cret"}


def record(state, *claims, **fields):
    extra = {records.claim_field(claim.key): asdict(claim) for claim in claims}
    return Record("uuid", "n1", state, "now", extra=extra, **fields)


def claim(operation, state="elsewhere", **fields):
    return Claim("key", operation, 1, records.position(state, "now"), **fields)


@pytest.mark.parametrize(
    ("operation", "state", "untouched", "afterwards"),
    [
        (PREPARE, "enroll", "manage", "failed"),
        (PREPARE, "manageable", "provide", "provide"),
        (PREPARE, "clean failed", "manage", "failed"),
        (DEPLOY, "available", "active", "failed"),
        (DEPLOY, "deploy failed", "active", "failed"),
        (DEPLOY, "active", "done", "done"),
        (DESTROY, "active", "deleted", "failed"),
        (DESTROY, "error", "deleted", "failed"),
        (DESTROY, "clean failed", "manage", "failed"),
        (DESTROY, "available", "done", "done"),
        (DESTROY, "clean wait", None, None),
    ],
)
def test_a_transition_is_sent_only_while_the_node_has_not_moved(operation, state, untouched, afterwards):
    def outcome(held):
        step = decisions.next_step(held, record(state, held))
        return step and (step.target if isinstance(step, Send) else "failed" if step.error else "done")

    assert (outcome(claim(operation, state)), outcome(claim(operation))) == (untouched, afterwards)


def test_a_lock_maintenance_or_a_later_job_stops_a_transition():
    held = claim(DESTROY, "active")
    assert decisions.next_step(held, record("active", held, reservation="conductor")) is None
    assert "maintenance" in decisions.next_step(held, record("active", held, maintenance=True)).error
    assert "later job" in decisions.next_step(held, record("active", held, replace(held, key="a", number=2))).error


def test_a_stored_verdict_stands():
    held = claim(PREPARE, ended=True)
    assert decisions.next_step(held, record("manageable", held)) == Verdict()


@pytest.mark.parametrize(
    ("node", "state"),
    [
        (record("manageable"), MachineState.NEW),
        (record("clean failed", claim(PREPARE, ended=True, error="e")), MachineState.NEW),
        (record("deploy failed"), MachineState.PREPARED),
        (record("rescue"), MachineState.DEPLOYED),
        (record("adopt failed"), MachineState.DEPLOYED),
        (record("a state of a later Ironic"), MachineState.DEPLOYED),
        (record("error"), MachineState.WIPE_FAILED),
        (record("clean wait", claim(DESTROY)), MachineState.WIPE_FAILED),
        (record("manageable", claim(DESTROY, ended=True, error="e")), MachineState.WIPE_FAILED),
        (record("available", claim(DESTROY, ended=True, error="e")), MachineState.PREPARED),
        (record("manageable", claim(DESTROY, ended=True)), MachineState.NEW),
    ],
)
def test_machine_states(node, state):
    assert decisions.machine_state(node) is state


@pytest.mark.parametrize(
    ("operation", "node", "words"),
    [
        (PREPARE, record("manageable", instance_uuid="i"), "another user"),
        (DEPLOY, record("available", instance_uuid="i"), "another user"),
        (PREPARE, record("adopt failed"), "does not prepare"),
        (DEPLOY, record("manageable"), "does not deploy"),
        (DESTROY, record("cleaning", claim(DEPLOY)), "not Shipyard's"),
        (DESTROY, record("clean failed", maintenance=True, fault="power failure"), "maintenance"),
        (PREPARE, record("clean failed", maintenance=True, fault="clean failure"), "maintenance"),
    ],
)
def test_obstacles(operation, node, words):
    assert words in decisions.obstacle(operation, node)


def test_only_a_node_that_hung_before_the_job_came_and_runs_no_step_is_interrupted():
    job, hung = Job("key", DESTROY, ("n1",), 60), record("clean wait")
    hung = replace(hung, traits=[hung.waiting_trait(job)])
    assert decisions.interruption(job, hung) == Send("abort")
    assert decisions.interruption(job, replace(hung, clean_step={"step": "erase_devices"})) is None
    assert decisions.interruption(job, replace(hung, provision_updated_at="later")) is None


def test_ipmi_details():
    node = Node("n1", bmc=Bmc("ipmi", "192.0.2.1", {**LOGIN, "network": "oob", "ipmi_port": "6230"}))
    assert enrollment.driver_info(node) == {
        "ipmi_address": "192.0.2.1",
        "ipmi_username": "root",
        "ipmi_password": "s3cret",
        "ipmi_port": "6230",
    }


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({"ipmi_address": "bmc"}, {"redfish_address": "https://BMC/redfish/v1"}, True),
        ({"ipmi_address": "bmc"}, {"ipmi_address": "bmc", "ipmi_port": 623}, True),
        ({"ipmi_address": "2001:db8::1"}, {"redfish_address": "https://[2001:DB8:0::1]"}, True),
        ({"redfish_address": "bmc"}, {"redfish_address": "https://bmc", "redfish_system_id": "/1"}, True),
        ({"ipmi_address": "192.0.2.1"}, {"ipmi_address": "192.0.2.10"}, False),
        ({"ipmi_address": "bmc"}, {"ipmi_address": "bmc", "ipmi_port": "6230"}, False),
        (*({"redfish_address": "bmc", "redfish_system_id": system} for system in ("/1", "/2")), False),
    ],
)
def test_two_records_of_one_machine(one, other, same):
    owners = enrollment.Owners()
    owners.add("old", one, [])
    assert bool(owners.twin("new", other, None)) is same


def findings(*nodes, images=1):
    return [
        (found.level, found.message) for found in validation.findings(rendered_of([image_document()] * images), nodes)
    ]


def sound(name="n1", kind="ipmi", address="192.0.2.1", mac="52:54:00:00:00:01", **settings):
    return Node(name, bmc=Bmc(kind, address, {**LOGIN, "automated_clean": "true", **settings}), boot_mac=mac)


@pytest.mark.parametrize(
    ("node", "level", "words"),
    [
        (sound(kind="libvirt"), "Error", "oob.type is libvirt"),
        (sound(address=None), "Error", "no address"),
        (sound(credential=""), "Error", "oob.credential"),
        (sound(mac="nonsense"), "Error", "not a MAC"),
        (sound(mac=None), "Warning", "no boot_mac"),
        (sound(kind="fake-hardware"), "Warning", "no real machine"),
        (sound(automated_clean="False"), "Warning", "does not erase"),
        (sound(redfish_verify_ca="false"), "Warning", "redfish_verify_ca"),
        (sound(kind="manual"), "Info", "already be enrolled"),
    ],
)
def test_validation_names_the_node_and_the_fault(node, level, words):
    [(found_level, message)] = findings(node)
    assert (found_level, message.startswith("n1: "), words in message) == (level, True, True)


def test_validation_of_a_site():
    assert findings(sound()) == []
    assert findings(sound(), images=0) == [("Error", "n1: no shipyard/NodeImage/v1 document gives it an image")]
    assert findings(sound(), sound("n2")) == [("Error", "n2: its BMC 192.0.2.1 is also that of n1")]


def test_relabelling_is_refused_without_a_call():
    ironic = Ironic(Service("Ironic", ServiceSettings(), SERVICE_TYPE, None), None, dict)
    assert not ironic.traits.relabels
    with pytest.raises(Refused, match="does not label"):
        ironic.start(Job("key", Operation.RELABEL, ("n1",), 60))
