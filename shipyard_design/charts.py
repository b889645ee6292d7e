"""Armada's Manifest, ChartGroup and Chart documents, v1 and v2."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from deployment_strategies.protocols.software import Release
from shipyard_design.chart_fields import ChartField
from shipyard_design.problems import DesignError, Level, Problem

if TYPE_CHECKING:
    from shipyard_design.rendering import Rendered

WAIT_TIMEOUT_S = 900
TEST_TIMEOUT_S = 300
MAX_SUBCHART_DEPTH = 20
MAX_SUBCHARTS = 1000  # in one chart, counting a subchart each time that it is used

# Treasuremap's own sites have these faults, and must stay valid. Applying such a manifest is refused all the same.
_WARNINGS = ("SubchartNotFound", "UnknownSourceType")
_WAIT_TYPES = ("job", "daemonset", "statefulset", "deployment", "pod")
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_RELEASE_NAME = re.compile(rf"(?=.{{1,53}}\Z){_DNS_LABEL}(\.{_DNS_LABEL})*")


@dataclass(frozen=True)
class Source:
    type: str  # local, tar or git
    location: str = field(repr=False)  # may hold credentials, as may the proxy
    reference: str = "master"
    proxy: str = field(default="", repr=False)


@dataclass(frozen=True, eq=False)
class Package:
    """Where a chart's files come from."""

    document: str
    source: Source
    subpath: str = "."
    subcharts: tuple["Package", ...] | None = None  # None keeps the chart's own charts/ folder
    size: int = 1  # itself and its subcharts at every depth


@dataclass(frozen=True)
class Selection:
    type: str
    labels: Mapping[str, str]


@dataclass(frozen=True)
class Wait(Selection):
    required: bool = True
    min_ready: str = "100%"  # a count or a percentage
    allow_async_updates: bool = False
    owned_pods: bool = True  # v2 leaves these to the waits for their controllers


@dataclass(frozen=True)
class Chart:
    release: Release
    package: Package
    values: Mapping[str, Any] = field(repr=False)
    timeout_s: int
    native_wait: bool
    waits: tuple[Wait, ...]
    pre_upgrade_deletes: tuple[Selection, ...]
    upgrade_hooks: bool
    force_upgrade: bool
    test: bool
    test_timeout_s: int


@dataclass(frozen=True)
class ChartGroup:
    name: str
    sequenced: bool
    charts: tuple[Chart, ...]


def load_manifest(rendered: "Rendered", name: str, fetching: bool = True) -> tuple[ChartGroup, ...]:
    """The manifest's groups, in order. Raises DesignError; for a faulty source, only if it is to be fetched."""
    reader = _Reader(rendered)
    groups = reader.manifest(name)
    if problems := [problem for problem in reader.problems if fetching or problem.kind not in _WARNINGS]:
        raise DesignError(dict.fromkeys(problems))
    return groups


def check_charts(rendered: "Rendered", manifest_names: Iterable[str]) -> list[Problem]:
    """The problems of those manifests and of all that they refer to."""
    reader = _Reader(rendered)
    for name in dict.fromkeys(manifest_names):
        reader.manifest(name)
    return [
        replace(problem, level=Level.WARNING, message=f"{problem.message}; the manifest cannot be applied as it is")
        if problem.kind in _WARNINGS
        else problem
        for problem in dict.fromkeys(reader.problems)
    ]


def all_charts(rendered: "Rendered") -> dict[Release, Chart]:
    """The charts of every manifest that has no problem."""
    charts = {}
    for name in _Reader(rendered).documents["Manifest"]:
        reader = _Reader(rendered)
        groups = reader.manifest(name)
        if not reader.problems:
            charts.update({chart.release: chart for group in groups for chart in group.charts})
    return charts


class _Reader:
    def __init__(self, rendered: "Rendered") -> None:
        self.problems: list[Problem] = []
        self.documents: dict[str, dict[str, list[ChartField]]] = {"Manifest": {}, "ChartGroup": {}, "Chart": {}}
        self._packages: dict[str, Package] = {}
        for kind, by_name in self.documents.items():
            for version in ("v1", "v2"):
                for document in rendered.of_schema(f"armada/{kind}/{version}"):
                    by_name.setdefault(document.name, []).append(
                        ChartField.data_of(document, "InvalidChartDocument", self.problems).nullable()
                    )

    def manifest(self, name: str) -> tuple[ChartGroup, ...]:
        data = self._find("Manifest", name)
        if data is None:
            self.problems.append(Problem("ManifestNotFound", f"there is no armada/Manifest named {name}"))
            return ()
        groups = self._follow("ChartGroup", data["chart_groups"].required(), "ChartGroupNotFound")
        prefix = data["release_prefix"].line() if groups else ""
        owners: dict[Release, str] = {}
        return tuple(self._group(group, prefix, owners) for _, group in groups)

    def _find(self, kind: str, name: str) -> ChartField | None:
        found = self.documents[kind].get(name, [])
        if len(found) > 1:
            message = f"there is an armada/{kind}/v1 of the same name, so references to it are ambiguous"
            self.problems.append(found[1].document.problem("AmbiguousChartDocument", message, "metadata", "name"))
        return found[0] if found else None

    def _follow(self, kind: str, references: ChartField, missing: str) -> list[tuple[ChartField, ChartField]]:
        """Each reference, with the data of the document that it names."""
        found = []
        for reference in references.items():
            name = reference.line(expected=f"the name of an armada/{kind}")
            if data := self._find(kind, name):
                found.append((reference, data))
            elif name:
                reference.report(f"names {name}, but there is no such armada/{kind}", missing)
        return found

    def _group(self, data: ChartField, prefix: str, owners: dict[Release, str]) -> ChartGroup:
        charts: list[Chart] = []
        for reference, chart_data in self._follow("Chart", data["chart_group"].required(), "ChartNotFound"):
            chart = _chart(chart_data, self._package(chart_data, ()), prefix, data["test_charts"].flag(True))
            name = chart.package.document
            # One chart may recur in a later group, where it is waited for again. In one group it would race itself.
            if owners.setdefault(chart.release, name) != name or any(
                other.release == chart.release for other in charts
            ):
                message = f"names {name}, but the release {chart.release} is already made by {owners[chart.release]}"
                reference.report(message, "DuplicateRelease")
            charts.append(chart)
        return ChartGroup(data.document.name, data["sequenced"].flag(), tuple(charts))

    def _package(self, data: ChartField, parents: tuple[str, ...]) -> Package:
        name = data.document.name
        if name in self._packages:
            return self._packages[name]
        chain, dependencies, subcharts = (*parents, name), data["dependencies"], []
        for reference, subchart in self._follow("Chart", dependencies, "SubchartNotFound"):
            if (child := subchart.document.name) in chain:
                cycle = " -> ".join((*chain[chain.index(child) :], child))
                reference.report(f"makes a chart its own subchart: {cycle}", "SubchartCycle")
            elif len(chain) > MAX_SUBCHART_DEPTH:
                reference.report(f"nests subcharts more than {MAX_SUBCHART_DEPTH} deep")
            else:
                subcharts.append(self._package(subchart, chain))
        size = 1 + sum(subchart.size for subchart in subcharts)
        if size - 1 > MAX_SUBCHARTS:
            dependencies.report(f"adds up to more than {MAX_SUBCHARTS} subcharts")
        subpath = data["source"]["subpath"].line(".*", default=".")
        kept = tuple(subcharts) if dependencies.present else None
        self._packages[name] = Package(name, _source(data["source"]), subpath, kept, size)
        return self._packages[name]


def _source(source: ChartField) -> Source:
    kind = source["type"].line()
    if kind and kind not in ("local", "tar", "git"):
        source["type"].report("must be local, tar or git", "UnknownSourceType")
    location = source["location"].line(r"[^-].*", "a path or a URL")
    proxy = source["proxy_server"].line(".*", default="")
    if kind != "git":
        return Source(kind, location, proxy=proxy)
    reference = source["reference"].line(r"[^-+:*\s][^:*\s]*", "a branch, a tag, a ref or a commit", Source.reference)
    return Source(kind, location, reference, proxy)


def _chart(data: ChartField, package: Package, prefix: str, group_tests: bool) -> Chart:
    v1 = data.document.schema.endswith("/v1")
    wait, upgrade, test = data["wait"], data["upgrade"], data["test"]
    bare_test = isinstance(test.value, bool)
    return Chart(
        release=_release(data, prefix),
        package=package,
        values=data["values"].mapping(),
        timeout_s=wait["timeout"].number(1) or data["timeout"].number(1) or WAIT_TIMEOUT_S,
        native_wait=wait["native"]["enabled"].flag(v1),
        waits=tuple(_waits(wait, v1)),
        pre_upgrade_deletes=tuple(_deletes(upgrade["pre"]["delete"], v1)),
        upgrade_hooks=not (upgrade if v1 else upgrade["options"])["no_hooks"].flag(),
        force_upgrade=upgrade["options"]["force"].flag(),
        test=(test if bare_test else test["enabled"]).flag(group_tests),
        test_timeout_s=(None if bare_test else test["timeout"].number(1)) or TEST_TIMEOUT_S,
    )


def _release(data: ChartField, prefix: str) -> Release:
    suffix = data["release"].line()
    name = f"{prefix}-{suffix}"
    if prefix and suffix and not _RELEASE_NAME.fullmatch(name):
        data["release"].report(f"gives the release {name}; Helm allows 53 lower-case letters, digits, - and .")
    return Release(data["namespace"].line(rf"(?=.{{1,63}}\Z){_DNS_LABEL}", "the name of a namespace"), name)


def _deletes(entries: ChartField, v1: bool) -> Iterator[Selection]:
    for entry in entries.items():
        kind, labels = entry["type"].line("job|cronjob|pod", "job, cronjob or pod"), entry["labels"].labels()
        yield Selection(kind, labels)
        if v1 and kind == "job":
            yield Selection("cronjob", labels)


def _waits(wait: ChartField, v1: bool) -> Iterator[Wait]:
    resources, common_labels = wait["resources"], wait["labels"].labels()

    def read(kind: str, entry: ChartField) -> Wait:
        if not re.fullmatch(r"[0-9]{1,9}%?", min_ready := str(entry["min_ready"].value)):
            if entry["min_ready"].present:
                entry["min_ready"].report('must be a count, or a percentage such as "50%"')
            min_ready = Wait.min_ready
        labels = common_labels | entry["labels"].labels()
        return Wait(kind, labels, entry["required"].flag(True), min_ready, entry["allow_async_updates"].flag(), v1)

    expected = f"one of {', '.join(_WAIT_TYPES)}"
    if v1 and not resources.present:
        yield from (Wait("job", common_labels, required=False), Wait("pod", common_labels))
    elif v1 or isinstance(resources.value, list):
        yield from (read(entry["type"].line("|".join(_WAIT_TYPES), expected), entry) for entry in resources.items())
    else:
        for kind in resources.mapping():
            if kind not in _WAIT_TYPES:
                resources[kind].report(f"is not {expected}")
        for kind in _WAIT_TYPES:
            override = resources[kind]
            if not override.present:
                yield Wait(kind, common_labels, required=False, owned_pods=False)
            elif override.value is not False:
                entries = override.items() if isinstance(override.value, list) else [override]
                yield from (read(kind, entry) for entry in entries)
