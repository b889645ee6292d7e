"""Bringing one release to the state that its Chart document describes."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from deployment_strategies.errors import Refused, Unavailable
from deployment_strategies.protocols.software import Applied, Release
from shipyard_backends.helm import readiness, records, staging
from shipyard_backends.helm.cli import Cli, values_text
from shipyard_backends.helm.control import Control, Deadline
from shipyard_backends.helm.records import Change, Record
from shipyard_backends.kubernetes import api
from shipyard_design.charts import Chart, Selection, Wait

REASONS_SHOWN = 5
_RESOURCES = {
    "pod": api.PODS,
    "job": api.JOBS,
    "cronjob": api.CRON_JOBS,
    "daemonset": api.DAEMON_SETS,
    "deployment": api.DEPLOYMENTS,
    "statefulset": api.STATEFUL_SETS,
}


class Releaser:
    def __init__(self, release: Release, cluster: api.Api, cli: Cli, control: Control) -> None:
        self._release, self._api, self._cli, self._control = release, cluster, cli, control

    def apply(self, chart: Chart, folder: Path, overall: Deadline) -> Applied:
        record = self._settled_record(chart, overall)
        if not overall.left_s:
            raise Unavailable(f"not started, as the {overall.seconds:.0f} s for the whole manifest have passed")
        deadline = overall.at_most(chart.timeout_s)
        applied = self._deploy(chart, folder, record, deadline)
        for wait in chart.waits:
            self._await(partial(self._unready, wait), deadline)
        if chart.test and (record := records.latest(self._api, self._release)) and not record.tests_passed:
            self._test(record, overall.at_most(chart.test_timeout_s))
        self._log("ready")
        return applied

    def test(self, timeout_s: float) -> None:
        record = records.latest(self._api, self._release)
        if record is None:
            raise Refused("there is no such release")
        if record.status != "deployed":
            raise Refused(f"the release is {record.status}")
        if record.tests:
            self._test(record, Deadline(timeout_s))
        else:
            self._log("has no tests")

    def _settled_record(self, chart: Chart, overall: Deadline) -> Record | None:
        """A pending release may belong to a Helm that still runs, so it gets the chart's whole timeout to end."""
        announced = False
        while (record := records.latest(self._api, self._release)) and record.pending:
            left_s = chart.timeout_s - (datetime.now(UTC) - record.started).total_seconds()
            if left_s <= 0:
                self._log(f"revision {record.revision} was left {record.status}; marking it failed")
                self._control.confirm()
                records.mark_failed(self._api, record)
                continue
            if not overall.left_s:
                raise Unavailable(f"the release is {record.status}; it can be taken over in {left_s:.0f} s")
            if not announced:
                self._log(f"is {record.status}; waiting up to {left_s:.0f} s for that to end")
                announced = True
            self._control.pause(overall.at_most(left_s))
        if record and record.status == "uninstalling":
            raise Refused("someone began to uninstall the release; finish that with helm uninstall, then run again")
        return record

    def _deploy(self, chart: Chart, folder: Path, record: Record | None, deadline: Deadline) -> Applied:
        values, files = values_text(chart.values), staging.digest(folder)
        revision = record.revision if record else 0

        def fingerprint(revision: int) -> str:
            # Helm copies labels to later revisions; with the number in it, an upgrade by hand no longer matches.
            return hashlib.sha256(f"{revision} {files} {values}".encode()).hexdigest()[:40]

        change = records.needed_change(record, fingerprint(revision))
        if change is Change.NONE:
            self._log("unchanged")
            return Applied()
        verb = "installing" if change is Change.INSTALL else "upgrading"
        self._log(f"{verb} over failed revision {revision}" if record and record.status == "failed" else verb)
        if record and record.status != "uninstalled":
            for selection in chart.pre_upgrade_deletes:
                self._delete(selection.type, list(self._select(selection)), deadline)
        self._cli.deploy(change, chart, folder, values, fingerprint(revision + 1), deadline)
        if change is Change.UPGRADE and record and record.ever_deployed:
            return Applied(upgraded=(self._release,))
        return Applied(installed=(self._release,))

    def _test(self, record: Record, deadline: Deadline) -> None:
        self._log("testing")
        # Helm cannot create a test pod while that of the last run exists, and removes it only if the chart says so.
        paths = (self._path("pod", hook["name"]) for hook in record.tests if hook["kind"] == "Pod")
        self._delete("pod", list(filter(None, map(self._api.find, paths))), deadline)
        self._cli.test(self._release, deadline)
        self._log("tests passed")

    def _delete(self, kind: str, items: Sequence[api.Object], deadline: Deadline) -> None:
        uids = {item["metadata"]["name"]: item["metadata"]["uid"] for item in items}
        for name, uid in uids.items():
            self._control.confirm()
            self._log(f"deleting {kind} {name}")
            # In the foreground, so that a job's old pods have gone before its successor starts.
            policy = "Background" if kind == "pod" else "Foreground"
            self._api.delete(self._path(kind, name), uid, propagationPolicy=policy)

        def remaining() -> list[str]:
            names = (name for name, uid in uids.items() if not self._api.is_gone(self._path(kind, name), uid))
            return [f"{kind} {name} is still being deleted" for name in names]

        self._await(remaining, deadline)

    def _unready(self, wait: Wait) -> list[str]:
        return readiness.unready(wait, self._select(wait))

    def _await(self, reasons: Callable[[], list[str]], deadline: Deadline) -> None:
        announced = False
        while True:
            try:
                awaited = reasons()
            except Unavailable:  # a chart may well restart the API server
                if not deadline.left_s:
                    raise
            else:
                if not awaited:
                    return
                more = f"; and {len(awaited) - REASONS_SHOWN} more" if len(awaited) > REASONS_SHOWN else ""
                summary = "; ".join(awaited[:REASONS_SHOWN]) + more
                if not deadline.left_s:
                    raise Refused(f"not ready after {deadline.seconds:.0f} s: {summary}")
                if not announced:
                    self._log(f"waiting: {summary}")
                    announced = True
            self._control.pause(deadline)

    def _select(self, selection: Selection) -> Iterator[api.Object]:
        return self._api.each(self._path(selection.type), labelSelector=readiness.selector(selection))

    def _path(self, kind: str, name: str | None = None) -> str:
        return _RESOURCES[kind].path(name, namespace=self._release.namespace)

    def _log(self, line: str) -> None:
        self._control.log(f"{self._release}: {line}")
