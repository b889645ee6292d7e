"""The system that installs the site's charts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, order=True)
class Release:
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class Applied:
    installed: tuple[Release, ...] = ()
    upgraded: tuple[Release, ...] = ()


class Software(Protocol):
    def check(self, timeout_s: float) -> str:
        """Prove the address and credentials, changing nothing. Returns a few words on what answered."""

    def apply(self, manifest: str, timeout_s: float) -> Applied:
        """Block until every chart is ready. Safe to repeat. A chart that fails is Refused."""

    def releases(self, timeout_s: float) -> Sequence[Release]: ...

    def test(self, releases: Sequence[Release]) -> Mapping[Release, str]:
        """Run the releases' own tests. Returns why each one that failed did so."""
