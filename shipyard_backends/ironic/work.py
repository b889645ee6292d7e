"""One job's work on one node: claiming it, and sending the transition that is due."""

import contextlib
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from deployment_strategies.nodes import Node
from deployment_strategies.protocols.provisioner import Job, Operation
from shipyard_backends.ironic import decisions, enrollment, records, turns
from shipyard_backends.ironic.api import Api, NotNow, Rejected
from shipyard_backends.ironic.decisions import Send, Verdict
from shipyard_backends.ironic.records import Claim, Record
from shipyard_design.cloud_init import GateValues, MissingValue
from shipyard_design.images import SCHEMA, NodeImage

log = logging.getLogger(__name__)

NO_IMAGE = f"no {SCHEMA} document gives it an image"


@dataclass(frozen=True)
class Work:
    api: Api
    job: Job
    node: Node
    image: NodeImage | None
    gates: Callable[[str], GateValues]

    def obstacle(self, record: Record | None, owners: enrollment.Owners) -> str | None:
        """Why the job may not take this node."""
        node, operation, info = self.node, self.job.operation, enrollment.driver_info(self.node)
        if operation is Operation.DEPLOY and self.image is None:
            return NO_IMAGE
        if record is None:
            if operation is Operation.DEPLOY:
                return "it is not enrolled in Ironic; it must be prepared first"
            if flaw := enrollment.flaw(node):
                return f"it cannot be enrolled: {flaw}"
        elif reason := decisions.obstacle(operation, record):
            return reason
        elif not self._may_change_bmc(record):
            ours, theirs = enrollment.endpoints(info), enrollment.endpoints(record.driver_info)
            if ours and theirs and not any(ours[0].may_be(endpoint) for endpoint in theirs):
                return (
                    f"its documents and Ironic name different BMCs ({ours[0].host} and {theirs[0].host}), "
                    "so they may mean different machines; correct one of them"
                )
            info = dict(record.driver_info)
        if twin := owners.twin(node.name, info, enrollment.mac_of(node)):
            return f"{twin} in Ironic; rename or delete that node"
        return None

    def enroll(self) -> Record:
        """Create the node, claim included. The name is unique, so a second copy gets NotNow."""
        claim = Claim(self.job.key, self.job.operation, 1, records.position("enroll", None))
        return self.api.enroll(
            {
                "name": self.node.name,
                "driver": enrollment.driver_of(self.node),
                "driver_info": enrollment.driver_info(self.node),
                "extra": {records.ENROLLED_BY_US: True, records.claim_field(claim.key): claim.as_patch()["value"]},
                **enrollment.options(self.node),
            }
        )

    def claim(self, record: Record) -> Record:
        if record.provision_state not in decisions.UNDER_WAY:
            return self.api.patch(record, self._claim_patch(record) + self._settings_patch(record))
        if record.reservation:
            raise NotNow(f"Ironic holds the lock of {self.node.name}, which is '{record.provision_state}'")
        trait = record.waiting_trait(self.job)
        self.api.add_trait(record, trait)
        return replace(record, traits=[*record.traits, trait])

    def advance(self, record: Record) -> Verdict | None:
        """Do what is due on a node that carries the job."""
        try:
            claim = record.claim_of(self.job)
            return self._follow(claim, record) if claim else self._wait_for_turn(record)
        except NotNow as error:
            log.warning("%s waits: %s", self.node.name, error)
            return None
        except Rejected as error:
            return Verdict(str(error))

    def _follow(self, claim: Claim, record: Record) -> Verdict | None:
        step = decisions.next_step(claim, record)
        if step is None or claim.ended or claim != record.last_claim():
            return step if isinstance(step, Verdict) else None
        if claim.position == record.position:
            self._remove_waiting_traits(record)
        if isinstance(step, Send):
            refusal = self._send(step, record)
            if refusal is None:
                return None
            step = refusal
        turns.lower_dead_flags(self.api, record)
        # Stored, so that the verdict stands whatever happens to the node next.
        with contextlib.suppress(Rejected):
            self.api.patch(record, [replace(claim, ended=True, error=step.error).as_patch()])
        return step

    def _wait_for_turn(self, record: Record) -> Verdict | None:
        if record.provision_state in decisions.UNDER_WAY or record.reservation:
            step = decisions.interruption(self.job, record)
            return self._send(step, record) if step else None
        if not self._is_current(record):
            return None
        if decisions.is_in_place(self.job.operation, record):
            verdict = Verdict()
        elif error := decisions.obstacle(self.job.operation, record):
            verdict = Verdict(error)
        else:
            return self.advance(self.claim(record))
        self.api.patch(record, self._claim_patch(record, verdict))
        self._remove_waiting_traits(record)
        turns.lower_dead_flags(self.api, record)
        return verdict

    def _remove_waiting_traits(self, record: Record) -> None:
        for trait in record.waiting_traits():
            self.api.remove_trait(record, trait)

    def _send(self, step: Send, record: Record) -> Verdict | None:
        """Returns the failure, if the transition cannot be made."""
        try:
            more = {}
            if step.target == "active":
                if self.image is None:
                    return Verdict(NO_IMAGE)
                more["configdrive"] = self.image.config_drive(self.node, self.gates(self.node.name))
            if step.target in ("provide", "active"):  # these boot the node from the network
                self._ensure_port(record)
            turns.take_turn(self.api, record, lambda: self.api.provision(record, step.target, **more))
        except (Rejected, MissingValue) as error:
            if self._is_current(record):  # otherwise another copy was quicker
                return Verdict(str(error))
        return None

    def _is_current(self, record: Record) -> bool:
        fresh = self.api.node(record.uuid)
        return fresh is not None and fresh.stands_like(record)

    def _ensure_port(self, record: Record) -> None:
        if mac := enrollment.mac_of(self.node):
            owners = [uuid for _, uuid in self.api.ports(address=mac)]
            if not owners:
                self.api.add_port(record, mac)
            elif owners != [record.uuid]:
                raise Rejected(f"its boot MAC {mac} belongs to node {owners[0]} in Ironic")

    def _may_change_bmc(self, record: Record) -> bool:
        """A mistyped address can be corrected until Ironic has reached a machine through it."""
        return records.ENROLLED_BY_US in record.extra and record.provision_state == "enroll"

    def _claim_patch(self, record: Record, verdict: Verdict | None = None) -> list[dict[str, Any]]:
        earlier = record.claims()
        claim = Claim(self.job.key, self.job.operation, earlier[-1].number + 1 if earlier else 1, record.position)
        if verdict:
            claim = replace(claim, ended=True, error=verdict.error)
        patch = [claim.as_patch()]
        for old in earlier[: 1 - records.CLAIMS_KEPT]:
            # Removing what another copy has just removed would be an error, so it is added first.
            patch += [old.as_patch(), {"op": "remove", "path": old.as_patch()["path"]}]
        return patch

    def _settings_patch(self, record: Record) -> list[dict[str, Any]]:
        changes: dict[str, Any] = {}
        if record.maintenance:  # `obstacle` let it pass
            changes["maintenance"] = False
        if self.job.operation is Operation.DEPLOY and (image := self.image):
            # All of it: a failed attempt leaves the last image's URL, format and checksum behind.
            info = {
                "image_source": image.url,
                "image_checksum": image.checksum.lower(),
                "image_disk_format": image.format,
                "root_device": image.root_device,
            }
            changes["instance_info"] = {key: value for key, value in info.items() if value}
        options = enrollment.options(self.node)
        if "automated_clean" in options:
            changes["automated_clean"] = options["automated_clean"]
        if records.ENROLLED_BY_US in record.extra and not enrollment.flaw(self.node):
            driver = enrollment.driver_of(self.node)
            if driver == record.driver:
                changes |= {f"driver_info/{key}": value for key, value in enrollment.driver_info(self.node).items()}
                if record.provision_state in ("enroll", "manageable", "available"):  # Ironic's rule for interfaces
                    changes |= options
        return [{"op": "add", "path": f"/{path}", "value": value} for path, value in changes.items()]
