"""Simulated charts. No source is fetched: the releases are those that the manifest names."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence

from deployment_strategies.errors import Refused, Unavailable
from deployment_strategies.protocols.software import Applied, Release
from shipyard_backends.simulator.hardware import SimulatedSite
from shipyard_design.charts import Chart, load_manifest
from shipyard_design.rendering import Rendered

SUBJECT = "software"


class SimulatedSoftware:
    def __init__(self, site: SimulatedSite, rendered: Rendered | None, before_change: Callable[[], None]) -> None:
        self._site, self._rendered, self._before_change = site, rendered, before_change
        self._script = site.scenario.site

    def check(self, timeout_s: float) -> str:
        return "simulated software"

    def _installed(self) -> dict[Release, str]:
        self._site.site_requests.refresh()
        applies = self._site.site_requests.of(SUBJECT)
        return {Release(namespace, name): digest for each in applies for namespace, name, digest in each["releases"]}

    def apply(self, manifest: str, timeout_s: float) -> Applied:
        if self._rendered is None:
            raise Refused("simulated software: there is no design to apply")
        clock = self._site.clock
        too_slow = self._script.hang == "apply" or self._script.apply > timeout_s
        until = clock.now() + (timeout_s if too_slow else self._script.apply)
        while clock.now() < until:
            self._before_change()
            clock.sleep_until(until)
        if too_slow:
            raise Unavailable("simulated software: the charts are not ready")
        if self._script.fail == "apply":
            raise Refused("simulated failure: a chart could not be installed")
        charts = [chart for group in load_manifest(self._rendered, manifest, fetching=False) for chart in group.charts]
        wanted, installed = {chart.release: self._digest(chart) for chart in charts}, self._installed()
        changed = [release for release, digest in wanted.items() if installed.get(release) != digest]
        self._before_change()
        with self._site.site_requests.accepting() as accepted:
            releases = [(release.namespace, release.name, wanted[release]) for release in changed]
            accepted.append({"op": "apply", "node": SUBJECT, "manifest": manifest, "releases": releases})
        return Applied(
            installed=tuple(release for release in changed if release not in installed),
            upgraded=tuple(release for release in changed if release in installed),
        )

    def _digest(self, chart: Chart) -> str:
        # Short, so that it tells a change but cannot confirm a guessed password.
        text = json.dumps([chart.values, chart.package.source.reference], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:4]

    def releases(self, timeout_s: float) -> Sequence[Release]:
        return sorted(self._installed())

    def test(self, releases: Sequence[Release]) -> Mapping[Release, str]:
        return dict.fromkeys(releases if self._script.fail == "test" else (), "simulated failure: a test pod failed")
