"""The API and Airflow: uploads, reads, and whole simulated deployments."""

import dataclasses
import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import requests

from benchmarks.local import backend_calls
from benchmarks.measuring import PARSE, SHIPYARD, Cost, call, command, heading, python, row
from shipyard_cli.client import Client
from shipyard_runtime.runtime import Runtime
from shipyard_runtime.settings import load_settings
from shipyard_store import actions, tables
from shipyard_store.records import Note, new_id
from tests.stack import Standalone

READERS = 50


def uploads(stack: Standalone, sites: dict[str, Path]) -> None:
    heading("Upload and commit")
    client = Client(stack.env["SHIPYARD_URL"], stack.env["OS_AUTH_TOKEN"])
    for name, path in sites.items():
        parse, body = python(PARSE, path), path.read_bytes()

        def clear() -> None:
            stack.call("POST", "/configdocs/site?empty-collection=true&buffermode=replace")
            stack.call("POST", "/commitconfigdocs?force=true")

        def by_api(body: bytes = body) -> None:
            stack.call("POST", "/configdocs/site", data=body).raise_for_status()
            stack.call("POST", "/commitconfigdocs").raise_for_status()

        def by_python(body: bytes = body) -> None:
            client.upload("site", body)
            client.commit()

        def by_cli(path: Path = path) -> None:
            stack.cli("create", "configdocs", "site", "--filename", path)
            stack.cli("commit", "configdocs")

        for interface, store in ("API", by_api), ("Python", by_python), ("CLI", by_cli):
            clear()
            row(
                f"{interface}, {name}",
                call(store),
                "bare parse",
                parse,
                4 if (interface, name) == ("API", "seaworthy") else None,
            )


def _cpu_seconds(stack: Standalone) -> float:
    return float(sum(sum(process.cpu_times()[:4]) for process in stack.processes()))


def deployment(stack: Standalone, site: Path) -> dict[str, float]:
    stack.cli("create", "configdocs", "site", "--filename", site)
    stack.cli("commit", "configdocs")
    cpu = _cpu_seconds(stack)
    action_id = stack.start_action("deploy_site")
    while stack.get(f"/actions/{action_id}")["action_lifecycle"] == "Processing":
        time.sleep(1)
    runtime = Runtime(load_settings(stack.home / "run/settings.yaml"))
    action = runtime.history.action(action_id)
    assert action is not None and action.succeeded
    return {
        "CPU seconds": _cpu_seconds(stack) - cpu,
        "store writes": action.progress_version,
        "back-end calls": backend_calls(site),
    }


def readers(stack: Standalone) -> None:
    """During a rolling reinstall of the committed site, each polls as `shipyard watch` does."""
    action_id, stopping = stack.start_action("redeploy_site"), threading.Event()
    while not any(group["start_s"] is not None for group in stack.rollout(action_id)["groups"].values()):
        time.sleep(1)
    idle = call(lambda: stack.get(f"/actions/{action_id}"), repeats=20)

    def read(_: int) -> list[tuple[str, int, float]]:
        replies = []
        while not stopping.wait(1):
            for tail in "", "/rollout":
                reply: requests.Response = stack.call("GET", f"/actions/{action_id}{tail}")
                replies.append((tail, reply.status_code, reply.elapsed.total_seconds()))
        return replies

    threading.Timer(20, stopping.set).start()
    with ThreadPoolExecutor(READERS) as pool:
        replies = [reply for each in pool.map(read, range(READERS)) for reply in each]
    memory = (
        sum(process.memory_full_info().pss for process in stack.processes() if psutil.pid_exists(process.pid)) / 2**20
    )
    stack.cli("stop", f"action/{action_id}")
    for tail, work in ("", "the action"), ("/rollout", "its rollout"):
        median = statistics.median(seconds for path, _, seconds in replies if path == tail)
        row(f"median read of {work}, {READERS} readers", Cost(median, memory), "the action, one reader", idle)
    print(f"\nReplies to those readers, by status: {dict(Counter(status for _, status, _ in replies))}")


def history(stack: Standalone) -> None:
    heading("Reading actions")
    runtime = Runtime(load_settings(stack.home / "run/settings.yaml"))
    model, stored = runtime.history.actions(limit=1)[0], len(runtime.history.actions())
    costs = {}
    for total in 50, 5000:
        for _ in range(stored, total):
            action = dataclasses.replace(
                model, id=new_id(), created_at=tables.now(), idempotency_key=None, attend_at=None
            )
            actions.open_action(
                runtime.database, action, {}, [Note(action.id, None, "action metadata", action.id, "a note")]
            )
        stored = total
        paths = {"one action": f"/actions/{model.id}", "a page of 20": "/actions?limit=20"}
        costs[total] = {work: call(lambda path=path: stack.get(path), repeats=30) for work, path in paths.items()}
        if total == 50:
            imports = python("import click, requests", repeats=9)
            row(
                "`get actions`, 50 stored",
                command(SHIPYARD, "get", "actions", env=stack.env, repeats=9),
                "importing click and requests",
                imports,
                1.5,
            )
    for work, cost in costs[5000].items():
        row(f"{work}, 5000 stored", cost, "50 stored", costs[50][work], 1.5)
