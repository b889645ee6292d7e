"""What would keep Ironic from installing a site, as far as the documents show."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from deployment_strategies.nodes import Node
from deployment_strategies.protocols.validator import Finding
from deployment_strategies.wording import listing
from shipyard_backends.ironic import enrollment
from shipyard_backends.ironic.work import NO_IMAGE
from shipyard_design.documents import NODE
from shipyard_design.images import load_images
from shipyard_design.problems import DesignError, Level
from shipyard_design.rendering import Rendered

SOURCE = "Ironic"


def findings(rendered: Rendered, nodes: Sequence[Node]) -> list[Finding]:
    """One finding for all the nodes that share a fault, since most come from a host profile."""
    try:
        images = load_images(rendered)
    except DesignError as error:
        return [Finding(str(problem), problem.level, SOURCE, problem.kind) for problem in error.problems]
    affected: dict[tuple[Level, str, str], list[str]] = defaultdict(list)
    owners = enrollment.Owners()
    for node in nodes:
        if images.for_node(node) is None:
            affected[Level.ERROR, "NoImage", NO_IMAGE].append(node.name)
        for remark in _remarks(node, owners):
            affected[remark].append(node.name)
        owners.add(node.name, enrollment.driver_info(node), [enrollment.mac_of(node)])
    return [
        Finding(f"{listing(names)}: {text}", level, SOURCE, kind, documents=tuple((NODE, name) for name in names))
        for (level, kind, text), names in affected.items()
    ]


def _remarks(node: Node, owners: enrollment.Owners) -> Iterator[tuple[Level, str, str]]:
    driver, options = enrollment.driver_of(node), enrollment.options(node)
    if flaw := enrollment.flaw(node):
        manual = node.bmc is not None and node.bmc.type == enrollment.MANUAL
        yield Level.INFO if manual else Level.ERROR, "CannotEnroll", flaw
    if twin := owners.twin(node.name, enrollment.driver_info(node), enrollment.mac_of(node)):
        yield Level.ERROR, "SameMachine", twin
    if driver == enrollment.FAKE:
        yield Level.WARNING, "FakeHardware", "its oob.type is fake-hardware, so Ironic installs no real machine"
    elif driver and not node.boot_mac and "virtual-media" not in options.get("boot_interface", ""):
        yield Level.WARNING, "NoBootMac", "it has no boot_mac, so it gets no port in Ironic, which a network boot needs"
    if driver and (unused := enrollment.unused_keys(node)):
        yield Level.WARNING, "UnusedSetting", f"Ironic is not given these oob keys: {', '.join(unused)}"
    if "automated_clean" not in options:
        yield (
            Level.INFO,
            "CleaningUnknown",
            "its disks are erased only if Ironic's automated cleaning is on, which Shipyard cannot see; "
            "set oob.automated_clean to be sure",
        )
    elif not options["automated_clean"]:
        yield Level.WARNING, "CleaningOff", "oob.automated_clean is false, so destroying it does not erase its disks"
