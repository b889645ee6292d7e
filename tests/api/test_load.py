"""A long history, and many readers at once."""

import threading
from dataclasses import replace

import sqlalchemy as sa

from deployment_strategies.progress import NodeProgress, Stage
from shipyard_store import tables
from shipyard_store.history import ACTIONS
from shipyard_store.records import Note, new_id
from tests.api.harness import at_once, gunicorn
from tests.api.sites import site


def add_actions(api, model, count):
    copies = [replace(model, id=new_id()) for _ in range(count)]
    with api.runtime.database.writing() as connection:
        for table, rows in (
            (tables.actions, [{column.name: getattr(each, column.name) for column in ACTIONS} for each in copies]),
            (tables.steps, [vars(step) | {"action_id": each.id} for each in copies for step in each.steps]),
            (tables.notes, [vars(Note(each.id, None, "kind", "subject", "text")) for each in copies]),
        ):
            connection.execute(table.insert(), rows)


def test_reading_takes_the_same_queries_with_a_long_history(api):
    api.admin.commit(site())
    api.finish(action := api.admin.start())
    statements = []
    sa.event.listen(api.runtime.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))

    def queries():
        statements.clear()
        assert api.admin.get(f"/actions/{action}").json()["id"] == action
        assert api.admin.get("/actions?limit=20").status_code == 200
        return list(statements)

    few = queries()
    add_actions(api, api.runtime.history.action(action), 500)
    assert queries() == few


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

        writer = threading.Thread(target=advance)
        writer.start()
        try:
            assert at_once(50, read) == [[(200, 10_000)] * 2] * 50
        finally:
            done.set()
            writer.join()
