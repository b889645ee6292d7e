"""From a node's `oob` settings to Ironic's fields, and telling when two records are one machine."""

import ipaddress
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from deployment_strategies.nodes import Node

FAKE = "fake-hardware"
MANUAL = "manual"  # enrolled by the operator, and only adopted
BMC_DRIVERS = ("ipmi", "redfish")
DRYDOCK_KEYS = ("network", "account", "credential")
RAMDISK_KEYS = ("deploy_kernel", "deploy_ramdisk", "deploy_iso", "bootloader", "kernel_append_params")
INTERFACES = ("bios", "boot", "deploy", "inspect", "management", "network", "power", "raid", "storage", "vendor")
INTERFACE_KEYS = tuple(f"{interface}_interface" for interface in INTERFACES)
MAC = re.compile(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}")


def driver_of(node: Node) -> str | None:
    return node.bmc.type if node.bmc and node.bmc.type in (*BMC_DRIVERS, FAKE) else None


def mac_of(node: Node) -> str | None:
    return node.boot_mac.lower().replace("-", ":") if node.boot_mac else None


def driver_info(node: Node) -> dict[str, str]:
    if node.bmc is None or (driver := driver_of(node)) is None:
        return {}
    settings, info = node.bmc.settings, {}
    if driver in BMC_DRIVERS:
        given = {
            "address": node.bmc.address,
            "username": settings.get("account"),
            "password": settings.get("credential"),
        }
        info = {f"{driver}_{key}": value for key, value in given.items() if value}
    return info | {key: value for key, value in settings.items() if key.startswith(f"{driver}_") or key in RAMDISK_KEYS}


def options(node: Node) -> dict[str, Any]:
    """The interfaces, and whether to clean. What is left out follows Ironic's own configuration."""
    settings = node.bmc.settings if node.bmc else {}
    chosen: dict[str, Any] = {key: value for key, value in settings.items() if key in INTERFACE_KEYS}
    if "automated_clean" in settings:
        chosen["automated_clean"] = settings["automated_clean"].lower() == "true"
    return chosen


def unused_keys(node: Node) -> list[str]:
    used = {*DRYDOCK_KEYS, *driver_info(node), *options(node)}
    return sorted(set(node.bmc.settings) - used) if node.bmc else []


def flaw(node: Node) -> str | None:
    """Why the node cannot be enrolled from its documents."""
    driver, info, mac = driver_of(node), driver_info(node), mac_of(node)
    if node.bmc is None:
        return "it has no oob settings"
    if node.bmc.type == MANUAL:
        return "its oob.type is manual, so it must already be enrolled in Ironic under this name"
    if driver is None:
        return f"its oob.type is {node.bmc.type}, and Ironic needs ipmi, redfish or manual"
    if driver in BMC_DRIVERS:
        if f"{driver}_address" not in info:
            return "it has no address on the network that oob.network names"
        if not endpoints(info):
            return "its BMC address is not a host name or an IP address"
        if f"{driver}_username" not in info or f"{driver}_password" not in info:
            return "it needs oob.account and oob.credential"
    if node.bmc.settings.get("automated_clean", "true").lower() not in ("true", "false"):
        return "its oob.automated_clean must be true or false"
    if mac and not MAC.fullmatch(mac):
        return "its boot_mac is not a MAC address"
    return None


@dataclass(frozen=True)
class Endpoint:
    """A BMC. One host can serve several machines, by port (VirtualBMC) or by system (a chassis)."""

    host: str
    protocol: str
    port: str
    system: str | None

    def may_be(self, other: "Endpoint") -> bool:
        if self.host != other.host or self.protocol != other.protocol:
            return self.host == other.host
        return self.port == other.port and (self.system == other.system or not self.system or not other.system)


def endpoints(info: Mapping[str, Any]) -> list[Endpoint]:
    found = []
    for protocol, default_port in ("ipmi", 623), ("redfish", 443), ("ilo", 443), ("drac", 443), ("irmc", 443):
        host, port = _host_and_port(str(info.get(f"{protocol}_address") or ""))
        system = info.get(f"{protocol}_system_id") or info.get(f"{protocol}_target_address")
        if host:
            port = port or info.get(f"{protocol}_port") or default_port
            found.append(Endpoint(host, protocol, str(port), str(system).rstrip("/") if system else None))
    return found


def _host_and_port(address: str) -> tuple[str | None, int | None]:
    try:
        parts = urlsplit(address if "://" in address else f"//[{address}]" if _ip(address) else f"//{address}")
        return _ip(parts.hostname or "") or parts.hostname, parts.port
    except ValueError:
        return None, None


def _ip(text: str) -> str | None:
    """The one spelling of an IPv6 address."""
    try:
        return str(ipaddress.IPv6Address(text))
    except ValueError:
        return None


class Owners:
    """Which name each BMC and each MAC address goes by."""

    def __init__(self) -> None:
        self._by_host: dict[str, list[tuple[Endpoint, str]]] = defaultdict(list)
        self._by_mac: dict[str, str] = {}

    def add(self, name: str, info: Mapping[str, Any], macs: Iterable[str | None]) -> None:
        for endpoint in endpoints(info):
            self._by_host[endpoint.host].append((endpoint, name))
        self._by_mac.update((mac, name) for mac in macs if mac)

    def twin(self, name: str, info: Mapping[str, Any], mac: str | None) -> str | None:
        """Words on another name for the same machine."""
        for endpoint in endpoints(info):
            for other, owner in self._by_host.get(endpoint.host, ()):
                if owner != name and endpoint.may_be(other):
                    return f"its BMC {endpoint.host} is also that of {owner}"
        if mac and self._by_mac.get(mac, name) != name:
            return f"its boot MAC {mac} is also that of {self._by_mac[mac]}"
        return None
