"""What to do with a node, as pure functions of what Ironic says about it."""

from dataclasses import dataclass

from deployment_strategies.protocols.provisioner import Job, Machine, MachineState, Operation
from shipyard_backends.ironic.records import Claim, Record
from shipyard_backends.replies import shorten

DEPLOYING = {"deploying", "wait call-back"}
CLEANING = {"verifying", "deleting", "cleaning", "clean wait"}
UNDER_WAY = DEPLOYING | CLEANING
DEPLOYABLE = {"available", "deploy failed"}
UNPREPARED = {"enroll", "manageable", "clean failed", "inspect failed"}
UNDEPLOYABLE = {"active", "deploy failed", "error", "rescue", "rescue failed", "unrescue failed", "service failed"}
# In any other state, those of a later Ironic included, a node may be running a system.
EMPTY = UNDER_WAY | DEPLOYABLE | UNPREPARED | {"inspecting", "inspect wait", "clean hold", "deploy hold"}


@dataclass(frozen=True)
class Verdict:
    error: str | None = None


@dataclass(frozen=True)
class Send:
    target: str  # of PUT /v1/nodes/{node}/states/provision


def machine(record: Record) -> Machine:
    notes = ["maintenance"] * record.maintenance + ["cleaning off"] * (record.automated_clean is False)
    status = record.provision_state + (f" ({', '.join(notes)})" if notes else "")
    return Machine(machine_state(record), status, record.power_state or "unknown")


def machine_state(record: Record) -> MachineState:
    state, claim = record.provision_state, record.last_claim()
    if state == "error":  # only a failed tear-down leads here
        return MachineState.WIPE_FAILED
    if state not in EMPTY:
        return MachineState.DEPLOYED
    unwiped = claim and claim.operation == Operation.DESTROY and (claim.error or not claim.ended)
    if unwiped and state != "available":
        return MachineState.WIPE_FAILED
    return MachineState.PREPARED if state in DEPLOYABLE | DEPLOYING else MachineState.NEW


def is_our_work(record: Record) -> bool:
    """Whether the node is between states because of one of Shipyard's jobs."""
    claim = record.last_claim()
    if claim is None or claim.ended or claim.position == record.position:
        return False
    if claim.operation != Operation.DEPLOY:
        return record.provision_state in CLEANING
    return record.provision_state in (UNDER_WAY if record.waiting_traits() else DEPLOYING)


def is_in_place(operation: Operation, record: Record) -> bool:
    """Whether the node is already where the operation would take it. Such a node is not even written to."""
    state = record.provision_state
    if state == "active":
        return operation is not Operation.DESTROY
    if operation is Operation.PREPARE and machine_state(record) is MachineState.PREPARED:
        return not record.maintenance and (state in DEPLOYABLE or is_our_work(record))
    return False


def may_leave_maintenance(operation: Operation, record: Record) -> bool:
    """Ironic puts a node whose cleaning failed into maintenance. Any other maintenance is somebody's decision."""
    if record.provision_state != "clean failed" or record.fault != "clean failure":
        return False
    return operation is Operation.DESTROY or record.last_claim() is not None


def obstacle(operation: Operation, record: Record) -> str | None:
    """Why a new job may not take a node that is not in place."""
    state = record.provision_state
    if operation is not Operation.DESTROY and machine_state(record) is MachineState.WIPE_FAILED:
        return _with_last_error(
            f"its last wipe did not succeed, so it must be destroyed again: it is '{state}'", record
        )
    if record.maintenance and not may_leave_maintenance(operation, record):
        return _in_maintenance(record)
    if record.instance_uuid and (operation is not Operation.DESTROY or state not in UNDEPLOYABLE):
        return f"another user of Ironic holds it for instance {record.instance_uuid}"
    if state in UNDER_WAY:
        return None if is_our_work(record) else f"Ironic is busy with work that is not Shipyard's: it is '{state}'"
    takes = {
        Operation.PREPARE: UNPREPARED,
        Operation.DEPLOY: DEPLOYABLE,
        Operation.DESTROY: UNDEPLOYABLE | UNPREPARED | {"available"},
    }
    if state not in takes[operation]:
        return _with_last_error(f"Shipyard does not {operation} a node that is '{state}' in Ironic", record)
    return None


def interruption(job: Job, record: Record) -> Send | None:
    """How to free a node that has hung since before this job came to wait for it."""
    if record.reservation or record.maintenance or record.waiting_trait(job) not in record.traits:
        return None
    if record.provision_state == "wait call-back":
        return Send("deleted")
    # An agent that is running a step is left to finish: erasing large disks can outlast any number of retries.
    if record.provision_state == "clean wait" and not record.clean_step:
        return Send("abort")
    return None


def next_step(claim: Claim, record: Record) -> Send | Verdict | None:
    """None means wait. A transition that a failed node would accept again is sent only from the claim's position."""
    if claim.ended:
        return Verdict(claim.error)
    if claim != record.last_claim():
        return Verdict("a later job took it over before this one ended")
    state, deploying = record.provision_state, claim.operation == Operation.DEPLOY
    if record.reservation or state in UNDER_WAY or state.endswith(" hold"):
        return None
    if state == ("active" if deploying else "available"):
        return Verdict()
    untouched = claim.position == record.position
    if not untouched and (deploying or state != "manageable"):
        return Verdict(_with_last_error(f"Ironic left it '{state}'", record))
    if record.maintenance:
        return Verdict(_in_maintenance(record))
    if deploying:
        return Send("active")
    if state == "manageable":
        return Send("provide")
    return Send("manage" if state in UNPREPARED else "deleted")


def is_idle(job: Job, record: Record | None) -> bool:
    """Whether nothing more of this job will happen to the node unless Shipyard sends it."""
    if record is None or (claim := record.claim_of(job)) is None:
        return record is None or not is_in_place(job.operation, record)
    step = next_step(claim, record)
    return isinstance(step, Send) or (step is None and claim.position == record.position)


def _in_maintenance(record: Record) -> str:
    return f"it is in maintenance in Ironic: {shorten(record.maintenance_reason or 'no reason was given')}"


def _with_last_error(text: str, record: Record) -> str:
    return f"{text}: {shorten(record.last_error)}" if record.last_error else text
