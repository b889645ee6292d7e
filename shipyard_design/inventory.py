"""The nodes of a site, after inheritance from host profiles as Drydock does it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from deployment_strategies.nodes import Bmc, Node
from deployment_strategies.wording import listing
from shipyard_design import limits
from shipyard_design.documents import HOST_PROFILE, NODE, Document
from shipyard_design.draft import Draft
from shipyard_design.fields import Field
from shipyard_design.ordering import dependencies_first, spell_cycle
from shipyard_design.problems import DesignError, Level

_KIND = "InvalidInventory"


@dataclass(frozen=True, slots=True)
class _Traits:
    """What a node or a profile can inherit."""

    rack: str | None
    tags: tuple[str, ...]
    labels: Mapping[str, str]
    bmc_type: str | None
    bmc_settings: Mapping[str, str]
    profiles: tuple[str, ...] = ()

    def over(self, parent: "_Traits", parent_name: str) -> "_Traits":
        tags = [tag for tag in self.tags if not tag.startswith("!")]
        unwanted = {tag.removeprefix("!") for tag in self.tags}  # dropped, or already there
        tags += [tag for tag in dict.fromkeys(parent.tags) if tag not in unwanted]
        return _Traits(
            _inherit_value(self.rack, parent.rack),
            tuple(tags),
            _inherit_map(self.labels, parent.labels),
            _inherit_value(self.bmc_type, parent.bmc_type),
            _inherit_map(self.bmc_settings, parent.bmc_settings),
            (parent_name, *parent.profiles),
        )


def _inherit_value(own: str | None, inherited: str | None) -> str | None:
    if own is None:
        return inherited
    return None if own == "!" else own


def _inherit_map(own: Mapping[str, str], inherited: Mapping[str, str]) -> dict[str, str]:
    dropped = {key[1:] for key in own if key.startswith("!")}
    kept = {key: value for key, value in inherited.items() if key not in dropped} if dropped else inherited
    return {**kept, **{key: value for key, value in own.items() if not key.startswith("!")}}


def read_nodes(draft: Draft) -> tuple[dict[str, Node], bool]:
    """The nodes by name, and whether they are all there and right."""
    before = len(draft.problems)
    profiles = _Profiles(draft)
    nodes = {}
    for document in draft.rendered.of_schema(NODE):
        data = Field.data_of(document, _KIND, draft.problems)
        if traits := profiles.inherit(data, _profile_of(data, draft)):
            nodes[document.name] = _node(data, traits)
    complete = len(draft.problems) == before and not draft.has_lost_any(NODE, HOST_PROFILE)
    _warn_of_shared_bmcs(nodes, draft)
    return nodes, complete


def _profile_of(data: Field, draft: Draft) -> str | None:
    field = data["host_profile"].nullable()
    draft.named_by(field, HOST_PROFILE, "HostProfileNotFound")
    return field.value if isinstance(field.value, str) else None


class _Profiles:
    def __init__(self, draft: Draft) -> None:
        self._resolved: dict[str, _Traits] = {}
        self._values_left = limits.MAX_INHERITED_VALUES
        documents = draft.rendered.of_schema(HOST_PROFILE)
        fields = {document.name: Field.data_of(document, _KIND, draft.problems) for document in documents}
        parents = {name: _profile_of(data, draft) for name, data in fields.items()}
        order, cycles = dependencies_first({name: [parent] if parent else [] for name, parent in parents.items()})
        for cycle in cycles:
            fields[cycle[0]]["host_profile"].report(f"forms a cycle: {spell_cycle(cycle)}", "HostProfileCycle")
        for name in order:
            if traits := self.inherit(fields[name], parents[name]):
                self._resolved[name] = traits

    def inherit(self, data: Field, parent_name: str | None) -> _Traits | None:
        """None when the profile is missing or wrong, which is reported where it is."""
        own = _own_traits(data)
        if parent_name is None:
            return own
        parent = self._resolved.get(parent_name)
        if parent is None:
            return None
        self._values_left -= sum(map(len, (parent.tags, parent.labels, parent.bmc_settings, parent.profiles)))
        if self._values_left < 0:
            message = f"host profiles hand down more than the limit of {limits.MAX_INHERITED_VALUES:,} values"
            raise DesignError([*data.problems, data.document.problem("LimitExceeded", message)])
        return own.over(parent, parent_name)


def _own_traits(data: Field) -> _Traits:
    data.mapping()
    metadata, oob = data["metadata"].nullable(), data["oob"].nullable()
    metadata.mapping(("rack", "tags", "owner_data", "boot_mac"))
    owner_data = metadata["owner_data"].nullable()
    # The value under a `!key` is never used, so it may be left empty.
    labels = {
        key: value if type(value) is str else (key[:1] != "!" and owner_data[key].text()) or ""
        for key, value in owner_data.mapping().items()
    }
    settings = {
        key: "" if value is None else str(value)
        for key, value in oob.mapping().items()
        if key != "type" and (value is not None or key.startswith("!"))
    }
    rack, tags = metadata["rack"].nullable().text(), metadata["tags"].nullable().texts()
    return _Traits(rack, tags, labels, oob["type"].nullable().text(), settings)


def _node(data: Field, traits: _Traits) -> Node:
    addresses: dict[str, str] = {}
    for entry in data["addressing"].nullable().items():
        entry.mapping()
        network, address = entry["network"].text(), entry["address"].nullable().text()
        if network and address and address != "dhcp":
            addresses.setdefault(network, address)
    bmc_address = addresses.get(traits.bmc_settings.get("network", ""))
    return Node(
        name=data.document.name,
        rack=traits.rack,
        tags=traits.tags,
        labels=traits.labels,
        profiles=traits.profiles,
        addresses=addresses,
        bmc=Bmc(traits.bmc_type, bmc_address, traits.bmc_settings) if traits.bmc_type else None,
        boot_mac=data["metadata"]["boot_mac"].nullable().text(),
    )


def _warn_of_shared_bmcs(nodes: Mapping[str, Node], draft: Draft) -> None:
    """A copied node document with its address unchanged would have one server wiped in another's name."""
    users: defaultdict[tuple[object, ...], list[Document]] = defaultdict(list)
    for document in draft.rendered.of_schema(NODE):
        bmc = nodes[document.name].bmc if document.name in nodes else None
        if bmc and bmc.address:
            # One address can serve several nodes that a port or a system id tells apart.
            users[bmc.address, *sorted(bmc.settings.items())].append(document)
    for first, *others in users.values():
        if others:
            message = f"has the same BMC address as {listing([other.name for other in others])}"
            draft.problems.append(first.problem("SharedBmcAddress", message, "data", "addressing", level=Level.WARNING))
