"""Drydock's API and its queue, faults and all. test_drydock_fake.py holds it to recordings of the real one."""

import threading
from collections import Counter

from tests.backends.fakes.drydock_work import Site, Task, now
from tests.backends.fakes.server import AirshipFake, error, named, status_reply

NODE_ACTIONS = ("verify_nodes", "prepare_nodes", "deploy_nodes", "destroy_nodes", "relabel_nodes")
ACTIONS = ("validate_design", "verify_site", "prepare_site", *NODE_ACTIONS)
CRASH = 500, {"title": "500 Internal Server Error"}


class FakeDrydock(AirshipFake):
    """Work advances on each `tick()`, or by itself every `tick_s` seconds.

    `site` holds the machines, the script of failures and the work really begun. `asked` lists (action, node) for
    every node in the scope of each task that has run. `user` is the caller's name, as Keystone would give it.
    """

    def __init__(self, design_token=None, authorise=None, tick_s=None):
        routes = {
            "POST /tasks": self._create,
            "GET /tasks": self._list,
            "GET /tasks/([^/]+)": self._show,
            "POST /validatedesign": self._validate,
            "POST /nodefilter": self._filter,
            "GET /nodes": self._nodes,
            "GET /health": self._health,
        }
        super().__init__({key: self._in_turn(handler) for key, handler in routes.items()}, authorise, design_token)
        self.site, self.asked, self.user = Site(), [], "shipyard"
        self.database_up = self.maas_up = True
        self._designs, self._work = {}, None
        self._tick_s, self._stopped = tick_s, threading.Event()

    def __enter__(self):
        if self._tick_s:
            threading.Thread(target=self._keep_ticking, daemon=True).start()
        return super().__enter__()

    def __exit__(self, *details):
        self._stopped.set()
        super().__exit__(*details)

    def tick(self, times=1):
        with self.lock:
            for _ in range(times):
                if self._work is None:
                    task = next((task for task in self.site.tasks.values() if task.status == "queued"), None)
                    self._work = task and self._run(task)
                if self._work and next(self._work, "ended"):
                    self._work = None

    def restart(self):
        """The running task stays `running` for ever, and the cache of designs is lost."""
        with self.lock:
            self._designs, self._work = {}, None

    def _keep_ticking(self):
        while not self._stopped.wait(self._tick_s):
            self.tick()

    def _in_turn(self, handler):
        def handle(*arguments):
            with self.lock:
                return handler(*arguments)

        return handle

    def _design(self, design_ref):
        if design_ref not in self._designs:
            self._designs[design_ref] = self.fetch(design_ref)
        return self._designs[design_ref]

    def _run(self, task):
        task.status = "running"
        documents = self._design(task.design_ref)
        if documents is None or _problems(documents) or (nodes := _select(documents, task.node_filter)) is None:
            return
        self.asked += [(task.action, node) for node in nodes if task.action in NODE_ACTIONS]
        yield from self.site.run(task, nodes)

    def _create(self, request):
        if request.headers["Content-Type"] != "application/json":
            return error(500, "Unknown error")
        body = request.json
        if body.get("action") not in ACTIONS:
            return error(400, f"Unsupported action {body.get('action')}")
        if not 0 < len(body.get("design_ref", "")) <= 128 or len(self.user) > 16 or not self.database_up:
            return error(500, "Unknown error")
        task = self.site.add(Task(body["action"], body["design_ref"], body.get("node_filter"), status="queued"))
        return 201, task.record() | {"created": f"{task.created}+00:00"}, {"Location": f"/api/v1.0/tasks/{task.id}"}

    def _list(self, _):
        return 200, [task.record() for task in self.site.tasks.values() if self.database_up]

    def _show(self, request, task_id):
        if not (task := self.database_up and self.site.tasks.get(task_id)):
            return error(404, f"Task {task_id} does not exist")
        if request.query.get("layers") == "-1":
            return 200, {"init_task_id": task.id} | {part.id: part.record() for part in (task, *task.descendants())}
        return 200, task.record()

    def _validate(self, request):
        if "href" not in request.json:
            return error(400, 'The "href" key must be provided in the request body.')
        if (documents := self._design(request.json["href"])) is None:
            return error(500, "'NoneType' object has no attribute 'status'")
        problems = _problems(documents)
        if problems and problems[0].get("name") != "DD2005":  # the design could not even be loaded
            return status_reply(400, problems, status="failure")
        passed = _entry("DD1001", "Rational Boot Storage: Validation successful.", error=False)
        if problems:
            failed = {"message": "Site design failed validation.", "reason": "See detail messages."}
            return status_reply(400, [passed, *problems], **failed)
        return status_reply(200, [passed], message="Site design passed validation")

    def _filter(self, request):
        if "design_ref" not in request.json:
            return error(400, "Missing input required value: design_ref")
        nodes = _select(self._design(request.json["design_ref"]) or [], request.json.get("node_filter"))
        return CRASH if nodes is None else (200, nodes)

    def _nodes(self, _):
        machines = [
            {"hostname": name, "status_name": status, "power_state": "on" if status == "Deployed" else "off"}
            for name, status in self.site.machines.items()
        ]
        return (200, machines) if self.maas_up else CRASH

    def _health(self, _):
        if not self.database_up:
            return 503, ""
        self.site.add(Task("noop", None)).end()
        return 204, ""


def _entry(name, message, nodes=(), error=True):
    documents = [{"schema": "drydock/BaremetalNode/v1", "name": node} for node in nodes]
    entry = {"kind": "ValidationMessage", "name": name, "message": message, "error": error, "ts": now()}
    return entry | {"level": "Error" if error else "Info", "diagnostic": "", "documents": documents}


def _problems(documents):
    nodes, profiles = named(documents, "drydock/BaremetalNode/"), named(documents, "drydock/HostProfile/")
    for name, node in nodes.items():
        if unknown := set(node.get("metadata") or ()) - {"tags", "owner_data", "rack", "boot_mac"}:
            return [_entry("DD001", f"BaremetalNode:v1 schema validation error: {sorted(unknown)} unexpected", [name])]
        if (profile := node.get("host_profile")) and profile not in profiles:
            message = f"Error loading effective site: HostProfile {profile} not found in design state"
            return [
                {"message": message, "error": True, "context_type": "NA", "context": "NA", "ts": now(), "extra": {}}
            ]
    owners = [(entry["address"], name) for name, node in nodes.items() for entry in node.get("addressing", ())]
    return [
        _entry("DD2005", f"Duplicate IP Address Found: {address}", [name for held, name in owners if held == address])
        for address, count in Counter(address for address, _ in owners).items()
        if count > 1 and address != "dhcp"
    ]


def _select(documents, node_filter):
    """The names that match, or None where the real one crashes. Host profiles are not inherited from."""
    designed = named(documents, "drydock/BaremetalNode/")
    nodes = {name: data.get("metadata") or {} for name, data in designed.items()}
    nodes = {name: about for name, about in nodes.items() if "labels" not in about}  # an invalid one is left out
    if node_filter is None:
        return list(nodes)
    try:
        parts = [_matches(nodes, part) for part in node_filter["filter_set"]]
        if node_filter["filter_set_type"] == "intersection":
            return sorted(set.intersection(*(part for part in parts if part is not None)))
        return sorted(set.union(*parts))
    except (KeyError, TypeError, AttributeError):
        return None


def _matches(nodes, part):
    tests = {
        "node_names": lambda name, about, wanted: name in wanted,
        "node_tags": lambda name, about, wanted: set(about.get("tags", ())) & set(wanted),
        "rack_names": lambda name, about, wanted: about.get("rack") in wanted,
        "node_labels": lambda name, about, wanted: about.get("owner_data", {}).items() & wanted.items(),
    }
    found = [
        {name for name, about in nodes.items() if test(name, about, part[key])}
        for key, test in tests.items()
        if part.get(key)
    ]
    if part["filter_type"] == "union":
        return set().union(*found)
    return set.intersection(*found) if found else None
