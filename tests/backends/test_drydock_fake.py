"""Holds the fake Drydock to recordings of the real one."""

import json
import re

import pytest
import requests
import yaml

from tests.backends.fakes.design import DesignServer, node
from tests.backends.fakes.drydock import FakeDrydock

RECORDED_DESIGNS = "http://127.0.0.1:19102"
# Shipyard never calls these, so the fake does not have them.
NOT_FAKED = {"versions", "health extended, no MAAS present", "create: role is not admin", "poll with subtaskerrors"}


@pytest.fixture(scope="module")
def recorded(shared):
    return json.loads((shared / "reference/drydock-exchanges.json").read_text())


class Replay:
    def __init__(self, recorded, fake, designs):
        self.fake, self.designs = fake, designs
        site = [
            node(found["name"], metadata={"rack": found["rack"], "tags": found["tags"], "owner_data": found["labels"]})
            for found in recorded["site_nodes"]
        ]
        address = [{"address": "198.51.100.10"}]
        for name, design in {
            "site.yaml": site,
            "duplicate-ip.yaml": [node("slow", addressing=address), node("ok", addressing=address)],
            "schema-error.yaml": [node("ok"), node("slow", metadata={"labels": {}})],
            "missing-profile.yaml": [node("ok", host_profile="nope")],
            "no-drydock.yaml": [node("other") | {"schema": "other/Kind/v1"}],
            "trailing-empty.yaml": yaml.safe_dump_all(site) + "---\n",
            "list.yaml": yaml.safe_dump(site),
            "empty.yaml": "",
            "long-name.yaml": [node("n" * 33)],
        }.items():
            designs.publish(name, design)
        for step in "configure_hardware", "deploy_node", "destroy_node":
            fake.site.script |= {(step, "bad"): "fail", (step, "flaky"): "fail once"}
        fake.site.script |= {("apply_node_storage", "baddisk"): "fail", ("apply_node_networking", "badnet"): "fail"}
        self.names = [found["name"] for found in recorded["site_nodes"]] + ["n" * 33]

    def send(self, method, path, body=None, headers=None):
        # The recorded design server's address becomes that of ours.
        text = json.dumps(body).replace(RECORDED_DESIGNS.removeprefix("http:"), self.designs.url.removeprefix("http:"))
        headers = headers or {"Content-Type": "application/json"}
        return requests.request(method, self.fake.origin + path, data=body and text, headers=headers, timeout=10)

    def submit(self, action, node_filter, design="site.yaml"):
        status = "New" if action == "prepare_nodes" else "Ready"
        self.fake.site.machines |= {name: status for name in self.names if (name, status) != ("fresh", "New")}
        body = {"action": action, "design_ref": f"{RECORDED_DESIGNS}/{design}", "node_filter": node_filter}
        return self.send("POST", "/api/v1.0/tasks", body).json()["task_id"]

    def submit_names(self, action, *names):
        selection = {"filter_type": "union", "node_names": list(names)}
        return self.submit(action, {"filter_set_type": "union", "filter_set": [selection]})

    def task(self, task_id, query=""):
        return self.send("GET", f"/api/v1.0/tasks/{task_id}{query}").json()

    def tree(self, task_id):
        tasks = self.task(task_id, "?layers=-1")

        def lines(task, indent):
            result = task["result"]
            yield (
                f"{indent}{task['action']} retry={task['retry']} {task['status']}/{result['status']} "
                f"successes={sorted(result['successes'])} failures={sorted(result['failures'])}"
            )
            for child in task["subtask_id_list"]:
                yield from lines(tasks[child], indent + "  ")

        return sorted(lines(tasks[task_id], ""))


@pytest.fixture
def replay(recorded):
    """Makes a new fake, with the recorded site and script, for each case."""
    with DesignServer(token=None) as designs:

        def each(cases):
            assert cases
            for case in cases:
                with FakeDrydock() as fake:
                    yield case, Replay(recorded, fake, designs)

        yield each


def essence(body):
    """All keys and types, and the values that a client could act on. Ids, times and prose differ."""
    if isinstance(body, list):
        return sorted({json.dumps(essence(item), sort_keys=True) for item in body})
    if not isinstance(body, dict):
        return body
    varying = {"task_id", "init_task_id", "parent_task_id", "design_ref", "created", "updated", "ts", "context"}
    varying |= {"context_type", "diagnostic"} | ({"message"} if "error" in body else set())
    return {
        body[key]["action"] if re.fullmatch("[0-9a-f-]{36}", key) else key: (
            len(value) if key == "subtask_id_list" else type(value).__name__ if key in varying else essence(value)
        )
        for key, value in body.items()
    }


def outcome(task):
    result = task["result"]
    lists = {key: sorted(result[key]) for key in ("successes", "failures")}
    return {
        "status": task["status"],
        "result": result["status"],
        "errorCount": result["details"]["errorCount"],
        **lists,
    }


def test_requests_get_the_recorded_replies(recorded, replay):
    cases = [case for case in recorded["exchanges"] if case["name"] not in NOT_FAKED and "poll" not in case["name"]]
    for case, site in replay(cases):
        caller, request, expected = case.get("caller"), case["request"], case["response"]
        site.fake.maas_up = False
        if isinstance(caller, dict):
            site.fake.user = caller["user"]
        elif caller:
            site.fake.authorise = bool
        response = site.send(request["method"], request["path"], request.get("body"), request.get("headers"))
        assert response.status_code == expected["status"], case["name"]
        assert essence(response.json() if response.content else "") == essence(expected["body"]), case["name"]
        assert all(name in response.headers for name in expected["headers"]), case["name"]


def test_polls_get_the_recorded_replies(recorded, replay):
    cases = [case for case in recorded["exchanges"] if case["name"] not in NOT_FAKED and "poll" in case["name"]]
    for case, site in replay(cases):
        expected = case["response"]["body"]
        root = expected.get(expected.get("init_task_id"), expected)
        if root["status"] == "running":
            site.fake.site.script["deploy_node", "slow"] = "hang"
        task_id = site.submit(root["action"], root["node_filter"])
        site.fake.tick(0 if root["status"] == "queued" else 50)
        query = "".join(case["request"]["path"].partition("?")[1:])
        assert essence(site.task(task_id, query)) == essence(expected), case["name"]


def test_node_filters_match_as_recorded(recorded, replay):
    for case, site in replay(recorded["node_filter_cases"]):
        body = {"design_ref": f"{RECORDED_DESIGNS}/site.yaml", "node_filter": case["node_filter"]}
        response = site.send("POST", "/api/v1.0/nodefilter", body)
        names = sorted(response.json()) if response.ok else None
        assert (response.status_code, names) == (case["status"], case["names"]), case


def test_tasks_end_as_recorded(recorded, replay):
    for case, site in replay(recorded["task_outcomes"]):
        task_id = site.submit(case["action"], case["node_filter"], case["design"])
        site.fake.tick(50)
        task = site.task(task_id)
        assert outcome(task).items() <= case.items(), case["case"]
        assert task["node_filter"] == case["node_filter"]
        if "tree" in case:
            assert site.tree(task_id) == sorted(case["tree"]), case["case"]


def test_running_tasks_look_as_recorded(recorded, replay):
    for (title, tree), site in replay(list(recorded["trees_while_running"].items())):
        site.fake.site.script |= {("deploy_node", "slow"): "hang", ("configure_hardware", "slow"): "hang"}
        task_id = site.submit_names(title.split()[0], "ok", "slow")
        site.fake.tick(50)
        assert site.tree(task_id) == sorted(tree)


def test_tasks_run_one_at_a_time_as_recorded(recorded, replay):
    for case, site in replay([recorded["one_task_at_a_time"]]):
        tasks = [site.submit_names("deploy_nodes", "ok", "slow"), site.submit_names("deploy_nodes", "fresh")]
        tasks.append(site.submit("verify_site", None))
        seen = []
        for _ in range(30):
            statuses = [site.task(task)["status"] for task in tasks]
            seen += [statuses] if statuses not in seen else []
            site.fake.tick()
        assert seen == [moment["statuses"] for moment in case["timeline"]]


def test_a_restart_strands_the_running_task_as_recorded(recorded, replay):
    for case, site in replay([recorded["after_drydock_restart"]]):
        tasks = {"was_running": site.submit_names("deploy_nodes", "ok"), "was_queued": site.submit("verify_site", None)}
        site.fake.tick()
        site.fake.restart()
        site.fake.tick(50)
        assert {name: outcome(site.task(task)) for name, task in tasks.items()} == case
