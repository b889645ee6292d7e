"""Armada's API, as read from its source. No chart is fetched or installed."""

import threading

from tests.backends.fakes.server import AirshipFake, error, named, status_reply


class FakeArmada(AirshipFake):
    """`applies` lists the manifests asked for, `tested` the releases, and `releases` maps (namespace, name) to a chart.

    Name Chart documents in `failing_charts`, and full release names in `failing_tests`. Clear `may_finish` to make
    an apply block, holding the lock.
    """

    def __init__(self, design_token=None, authorise=None):
        routes = {
            "POST /apply": self._locked(self._apply),
            "GET /releases": self._releases,
            "GET /test/([^/]+)/([^/]+)": self._locked(self._test),
            "POST /validatedesign": self._validate,
            "GET /health": lambda _: (204, ""),
        }
        super().__init__(routes, authorise, design_token)
        self.releases, self.applies, self.tested = {}, [], []
        self.failing_charts, self.failing_tests = set(), set()
        self.cluster_lock = threading.Lock()
        self.may_finish = threading.Event()
        self.may_finish.set()

    def _locked(self, handler):
        def handle(*arguments):
            if not self.cluster_lock.acquire(blocking=False):
                return error(409, "Unable to acquire lock before timeout")
            try:
                return handler(*arguments)
            finally:
                self.cluster_lock.release()

        return handle

    def _apply(self, request):
        if request.headers["Content-Type"] != "application/json":
            return error(415, "Request must be in application/x-yaml or application/json")
        (href,) = request.json["hrefs"]
        if (documents := self.fetch(href)) is None:
            return status_reply(500, [], message="Unhandled Exception raised: the reference could not be resolved")
        target = request.query["target_manifest"]
        if not (manifest := named(documents, "armada/Manifest/").get(target)):
            return error(400, f"Could not find manifest {target}")
        if problems := _missing_references(documents):
            return error(500, f"Failed to apply manifest: {problems[0]}")
        self.applies.append(target)
        self.may_finish.wait(60)
        groups, charts = named(documents, "armada/ChartGroup/"), named(documents, "armada/Chart/")
        changes = {"install": [], "upgrade": [], "diff": [], "purge": [], "protected": []}
        for group in manifest["chart_groups"]:
            names = groups[group]["chart_group"]
            for chart in (charts[name] for name in names if name not in self.failing_charts):
                release = chart["namespace"], f"{manifest['release_prefix']}-{chart['release']}"
                if self.releases.get(release) != chart:
                    changes["upgrade" if release in self.releases else "install"].append(release)
                    self.releases[release] = chart
            if failed := [name for name in names if name in self.failing_charts]:
                return error(500, f"Failed to apply manifest: Exception deploying charts: {failed}")
        return 200, {"message": changes}

    def _releases(self, _):
        listed = {}
        for namespace, name in list(self.releases):
            listed.setdefault(namespace, []).append(name)
        return 200, {"releases": listed}

    def _test(self, _, namespace, name):
        self.tested.append((namespace, name))
        if name in self.failing_tests or (namespace, name) not in self.releases:
            return 200, {"result": f"FAILED: {namespace}/{name}", "message": "MESSAGE: Test Fail"}
        return 200, {"result": f"PASSED: {namespace}/{name}", "message": "MESSAGE: Test Pass"}

    def _validate(self, request):
        if (documents := self.fetch(request.json["href"])) is None:
            return error(400, "Failed to validate Armada Manifest")
        entries = [{"message": text, "error": True, "level": "Error"} for text in _missing_references(documents)]
        return status_reply(400 if entries else 200, entries)


def _missing_references(documents):
    return [
        f"Could not find {kind} named {name}"
        for owner, key, kind in (("Manifest", "chart_groups", "ChartGroup"), ("ChartGroup", "chart_group", "Chart"))
        for data in named(documents, f"armada/{owner}/").values()
        for name in data[key]
        if name not in named(documents, f"armada/{kind}/")
    ]
