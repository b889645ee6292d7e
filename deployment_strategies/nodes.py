"""A server as the site's documents describe it."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Bmc:
    type: str
    address: str | None = None
    # The other `oob` keys: network, account, credential. Out of repr, since one is a password.
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    rack: str | None = None
    tags: tuple[str, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    profiles: tuple[str, ...] = ()  # host profiles, nearest first
    addresses: Mapping[str, str] = field(default_factory=dict)  # by network name
    bmc: Bmc | None = None
    boot_mac: str | None = None
