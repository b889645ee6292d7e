"""One of the site's etcd clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Member:
    id: str
    name: str  # empty until the member has started
    peer_hosts: tuple[str, ...] = ()  # the host part of each peer URL
    client_urls: tuple[str, ...] = ()
    healthy: bool = True
    learner: bool = False
    leader: bool = False


class Etcd(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def anchor_label(self) -> str | None:
        """The node label whose removal makes Promenade's anchor take the member out, if the site has one."""

    def check(self) -> str:
        """Prove the address and credentials, changing nothing. Returns a few words on what answered."""

    def members(self) -> Sequence[Member]:
        """The membership, with each member's health as it says itself. Answers without quorum too."""

    def move_leader(self, leader: Member, successor: Member) -> None: ...

    def remove(self, member: Member, through: Member) -> None:
        """Ask `through` to remove `member`. Only a later listing confirms it."""
