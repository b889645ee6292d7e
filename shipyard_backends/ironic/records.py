"""A node as Ironic lists it, with the claims that Shipyard's jobs have left on it."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from deployment_strategies.protocols.provisioner import Job

CLAIM_PREFIX = "shipyard_job_"
TRAIT_PREFIX = "CUSTOM_SHIPYARD_WAIT_"
ENROLLED_BY_US = "shipyard_enrolled"
CLAIMS_KEPT = 12


def digest(text: str) -> str:
    """Ironic allows few characters in a patch path or a trait."""
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def claim_field(key: str) -> str:
    return CLAIM_PREFIX + digest(key)


@dataclass(frozen=True)
class Claim:
    """A job's hold on a node, kept in `extra`.

    It is written before the job's first transition and says where the node stood. Ironic stamps every change of state,
    so the claim and the node together show what has been sent, with no second write that a crash could lose.
    """

    key: str
    operation: str
    number: int  # the highest is the job that holds the node now
    position: str
    ended: bool = False
    error: str | None = None

    def as_patch(self) -> dict[str, Any]:
        return {"op": "add", "path": f"/extra/{claim_field(self.key)}", "value": asdict(self)}


@dataclass(frozen=True)
class Record:
    """The fields bear Ironic's names."""

    uuid: str
    name: str | None
    provision_state: str
    provision_updated_at: str | None = None
    power_state: str | None = None
    reservation: str | None = None
    maintenance: bool = False
    maintenance_reason: str | None = None
    fault: str | None = None
    last_error: str | None = None
    instance_uuid: str | None = None
    automated_clean: bool | None = None
    clean_step: Mapping[str, Any] | None = None
    driver: str = ""
    driver_info: Mapping[str, Any] = field(default_factory=dict, repr=False)
    extra: Mapping[str, Any] = field(default_factory=dict)
    traits: list[str] = field(default_factory=list)

    @classmethod
    def from_reply(cls, body: Mapping[str, Any]) -> "Record":
        record = cls(**{name: body[name] for name in FIELDS})
        record.claims()  # a damaged claim fails here, where the reply is being read
        return record

    @property
    def position(self) -> str:
        return position(self.provision_state, self.provision_updated_at)

    def stands_like(self, earlier: "Record") -> bool:
        """Whether a decision made on the earlier record holds for this one."""
        same = self.position == earlier.position and self.claims() == earlier.claims()
        return same and self.maintenance == earlier.maintenance

    def claims(self) -> list[Claim]:
        """Oldest first."""
        found = [Claim(**value) for name, value in self.extra.items() if name.startswith(CLAIM_PREFIX)]
        return sorted(found, key=lambda claim: (claim.number, claim.key))

    def claim_of(self, job: Job) -> Claim | None:
        value = self.extra.get(claim_field(job.key))
        return Claim(**value) if value else None

    def last_claim(self) -> Claim | None:
        return next(reversed(self.claims()), None)

    # Ironic lets nobody write `extra` while a node is between states, but it does take a trait. So a job that must
    # first free a hanging node waits its turn as a trait, which also says where the node hung.

    def waiting_trait(self, job: Job) -> str:
        return f"{TRAIT_PREFIX}{digest(job.key)}_{digest(self.position)}".upper()

    def waiting_traits(self) -> list[str]:
        return [trait for trait in self.traits if trait.startswith(TRAIT_PREFIX)]

    def is_awaited_by(self, job: Job) -> bool:
        return any(trait.startswith(TRAIT_PREFIX + digest(job.key).upper()) for trait in self.traits)


FIELDS = tuple(each.name for each in fields(Record))


def position(state: str, stamp: str | None) -> str:
    return f"{state} since {stamp or 'enrollment'}"
