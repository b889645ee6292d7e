"""Ratios within one run, so that a busy machine fails nothing."""

import contextlib
import threading
import time
from dataclasses import replace

import pytest
import yaml
from falcon.testing import simulate_get

from deployment_strategies.progress import NodeProgress, Stage
from shipyard_store import tables
from shipyard_store.history import ACTIONS
from shipyard_store.records import Note, new_id
from tests.api.harness import API, at_once, gunicorn, in_process
from tests.api.sites import site


def seconds(work, rounds):
    def once(number):
        start = time.process_time()
        work(number)
        return time.process_time() - start

    return min(map(once, range(rounds)))


def test_upload_and_commit_cost_at_most_four_parses(api_with, shared):
    body, admin = (shared / "sites/seaworthy.yaml").read_bytes(), api_with().admin
    admin.commit(body)
    # Each differs from the one before, and is compared with it.
    edition = "\n---\n{schema: a/B/v1, metadata: {schema: metadata/Control/v1, name: b}, data: %d}\n"
    ours = seconds(lambda number: admin.commit(body + (edition % number).encode()), 3)
    parse = seconds(lambda _: list(yaml.load_all(body, yaml.CSafeLoader)), 3)
    print(f"upload and commit: {ours:.3f} s, {ours / parse:.1f} parses")
    assert ours <= 4 * parse


def add_actions(api, model, count):
    copies = [replace(model, id=new_id()) for _ in range(count)]
    with api.runtime.database.writing() as connection:
        for table, rows in (
            (tables.actions, [{column.name: getattr(each, column.name) for column in ACTIONS} for each in copies]),
            (tables.steps, [vars(step) | {"action_id": each.id} for each in copies for step in each.steps]),
            (tables.notes, [vars(Note(each.id, None, "kind", "subject", "text")) for each in copies]),
        ):
            connection.execute(table.insert(), rows)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_reading_costs_the_same_with_a_long_history(request, tmp_path, airflow, kind):
    def service_with(count):
        url = f"sqlite:///{tmp_path}/{count}.db"
        if kind == "postgresql":
            url = request.getfixturevalue("postgresql").new_database()
        api = stack.enter_context(in_process(tmp_path, url, airflow))
        api.admin.commit(site())
        api.finish(action := api.admin.start())
        add_actions(api, api.runtime.history.action(action), count - 1)
        return api, action

    def timed(path, api, action):
        start = time.perf_counter()  # PostgreSQL's work is in another process.
        assert simulate_get(api.app, API + path.format(action), headers={"X-Auth-Token": api.admin.token}).json
        return time.perf_counter() - start

    with contextlib.ExitStack() as stack:
        services = service_with(50), service_with(5000)
        for path in "/actions/{}", "/actions?limit=20":
            # In turns, so that both feel the same load.
            rounds = [[timed(path, *service) for service in services] for _ in range(40)]
            few, many = map(min, zip(*rounds, strict=True))
            print(f"{path}: {few * 1000:.1f} ms among 50, {many * 1000:.1f} ms among 5,000")
            assert many <= 1.5 * few


def test_fifty_readers_follow_a_moving_rollout_of_ten_thousand_nodes(tmp_path, airflow):
    with gunicorn(tmp_path, f"sqlite:///{tmp_path}/shipyard.db", airflow) as server:
        server.admin.commit(site(nodes=10_000))
        action, viewer, done = server.admin.start(), server.viewer, threading.Event()
        journal = server.journal(action, "deploy_nodes")
        journal.save([NodeProgress(f"n{n}", Stage.PREPARING, {Stage.PREPARING: 1}) for n in range(1, 10_001)], (), ())

        def advance():
            while not done.wait(0.2):
                journal.save([NodeProgress("n1", Stage.PREPARED)], (), ())

        def read(_):
            replies = (viewer.get(f"/actions/{action}/rollout") for _ in range(2))
            return [(reply.status_code, reply.content.count(b'"rack1"')) for reply in replies]

        writer, start = threading.Thread(target=advance), time.monotonic()
        writer.start()
        try:
            assert at_once(50, read) == [[(200, 10_000)] * 2] * 50
        finally:
            done.set()
            writer.join()
        print(f"100 reads by 50 readers: {time.monotonic() - start:.1f} s")
