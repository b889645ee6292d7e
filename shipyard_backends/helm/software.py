"""A manifest's groups of charts, in order."""

import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from deployment_strategies.errors import BackendError, Refused
from deployment_strategies.protocols.software import Applied, Release
from shipyard_backends.helm import staging
from shipyard_backends.helm.cli import Cli
from shipyard_backends.helm.control import Control, Deadline
from shipyard_backends.helm.releaser import Releaser
from shipyard_backends.helm.sources import Fetcher
from shipyard_backends.kubernetes.api import SECRETS, Api
from shipyard_backends.settings import HelmSettings, KubernetesSettings
from shipyard_design import charts
from shipyard_design.charts import Chart, Package, Source

if TYPE_CHECKING:
    from shipyard_design.rendering import Rendered

PARALLEL_FETCHES = 4


class Helm:
    def __init__(
        self,
        settings: HelmSettings,
        kubernetes: KubernetesSettings,
        rendered: "Rendered | None",
        before_change: Callable[[], None],
        log: Callable[[str], None],
    ) -> None:
        """`before_change` is also called every few seconds during waits. Both callbacks run on worker threads."""
        self._settings, self._kubernetes, self._rendered = settings, kubernetes, rendered
        self._before_change, self._log = before_change, log
        self._api = Api(kubernetes)

    def check(self, timeout_s: float) -> str:
        deadline = Deadline(timeout_s)
        cli = self._cli(self._control(), deadline)
        return f"Helm {cli.version}, with {len(cli.releases(deadline))} releases"

    def releases(self, timeout_s: float) -> Sequence[Release]:
        deadline = Deadline(timeout_s)
        return self._cli(self._control(), deadline).releases(deadline)

    def apply(self, manifest: str, timeout_s: float) -> Applied:
        if self._rendered is None:
            raise Refused("Helm was given no documents to apply")
        groups = charts.load_manifest(self._rendered, manifest)
        control, deadline = self._control(), Deadline(timeout_s)
        cli = self._cli(control, deadline)
        results: list[Applied] = []
        with tempfile.TemporaryDirectory(prefix="shipyard-charts-") as workspace:
            packages = list(dict.fromkeys(chart.package for group in groups for chart in group.charts))
            folders = self._stage(packages, Path(workspace), control, deadline)

            def apply_chart(chart: Chart) -> Applied:
                try:
                    return Releaser(chart.release, self._api, cli, control).apply(
                        chart, folders[chart.package], deadline
                    )
                except BackendError as error:
                    control.log(f"{chart.release}: {error}")
                    raise type(error)(f"chart {chart.package.document} ({chart.release}): {error}") from None

            for group in groups:
                control.log(f"group {group.name}: starting, {'in sequence' if group.sequenced else 'in parallel'}")
                if group.sequenced:
                    results += map(apply_chart, group.charts)
                else:
                    # All at once: one chart may not become ready until another is installed.
                    results += control.in_parallel(apply_chart, group.charts, len(group.charts))
        return Applied(
            installed=tuple(sorted(release for result in results for release in result.installed)),
            upgraded=tuple(sorted(release for result in results for release in result.upgraded)),
        )

    def test(self, releases: Sequence[Release]) -> Mapping[Release, str]:
        control = self._control()
        cli = self._cli(control, Deadline(self._kubernetes.timeout_s))
        known = {} if self._rendered is None else charts.all_charts(self._rendered)
        failures = {}
        for release in releases:
            timeout_s = known[release].test_timeout_s if release in known else charts.TEST_TIMEOUT_S
            try:
                Releaser(release, self._api, cli, control).test(timeout_s)
            except Refused as error:
                control.log(f"{release}: {error}")
                failures[release] = str(error)
        return failures

    def _control(self) -> Control:
        return Control(self._before_change, self._log, str if self._rendered is None else self._rendered.scrub)

    def _cli(self, control: Control, deadline: Deadline) -> Cli:
        # Given a kubeconfig that it cannot use, Helm would go on to localhost.
        self._api.send("GET", SECRETS.path(), query={"labelSelector": "owner=helm", "limit": 1}).result()
        return Cli(self._settings, self._kubernetes, control, deadline)

    def _stage(
        self, packages: Sequence[Package], workspace: Path, control: Control, deadline: Deadline
    ) -> dict[Package, Path]:
        users = _first_users(packages)
        fetcher = Fetcher(self._settings, control, deadline)

        def fetch(source: Source) -> Path:
            return fetcher.fetch(source, f"fetching the {source.type} source of chart {users[source]}", workspace)

        control.log(f"fetching {len(users)} chart sources")
        roots = dict(zip(users, control.in_parallel(fetch, list(users), PARALLEL_FETCHES), strict=True))
        return {
            package: staging.stage(package, roots, workspace / str(index)) for index, package in enumerate(packages)
        }


def _first_users(packages: Iterable[Package]) -> dict[Source, str]:
    """Each distinct source, subcharts' included, with the name of a document that uses it."""
    users: dict[Source, str] = {}
    for package in packages:
        for source, name in {**_first_users(package.subcharts or ()), package.source: package.document}.items():
            users.setdefault(source, name)
    return users
