"""Keeps the store and Airflow in step. Every API process runs it; the store gives each due action to one of them."""

import logging
import threading
from collections.abc import Callable
from datetime import datetime, timedelta

from deployment_strategies.errors import BackendError, ShipyardError, Superseded
from shipyard_runtime import deployment_status, webhooks
from shipyard_runtime.catalog import RECORD_RESULT
from shipyard_runtime.runtime import Runtime
from shipyard_store import actions as store
from shipyard_store import tables
from shipyard_store.records import Action

INTERVAL_S = 1
ATTEND_EVERY_S = 5
log = logging.getLogger(__name__)


def after_hand_over() -> datetime:
    """When a new action falls to the reconciler, should the request that made it not get it to Airflow."""
    return tables.now() + timedelta(seconds=ATTEND_EVERY_S)


def hand_over(runtime: Runtime, action: Action) -> None:
    try:
        runtime.airflow.trigger(action.name, action.id)
    except BackendError as error:
        log.warning("action %s is not with Airflow yet: %s", action.id, error)
    else:
        store.update_row(runtime.database, tables.actions, action.id, handed_over=True)


def sweep(runtime: Runtime) -> None:
    for row in store.claim_due(runtime.database, tables.actions, ATTEND_EVERY_S):
        try:
            if action := runtime.history.action(row["id"]):
                _attend(runtime, action)
        except ShipyardError as error:
            log.warning("action %s will be attended to again: %s", row["id"], error)


def _attend(runtime: Runtime, action: Action) -> None:
    if action.ended_at is not None:
        _tidy_up(runtime, action)
    elif not action.handed_over:
        hand_over(runtime, action)
    elif not runtime.airflow.run_is_alive(action.name, action.id):
        try:
            with store.changing(runtime.database, action.id) as held:
                held.close("its run in Airflow ended, or was removed, before this step did; see Airflow's task log")
        except Superseded:
            return  # It ended by itself just now.


def _tidy_up(runtime: Runtime, action: Action) -> None:
    last = action.step(RECORD_RESULT)
    if last and last.state != "success":
        # It was stopped or its run died, so its last step never told Airflow or the cluster.
        if runtime.airflow.run_is_alive(action.name, action.id):
            runtime.airflow.fail_run(action.name, action.id)
        if runtime.history.lock_holder() is None and (trouble := deployment_status.publish(runtime, action, "failed")):
            log.warning("action %s: %s", action.id, trouble)
    store.update_row(runtime.database, tables.actions, action.id, attend_at=None)


def start(runtime: Runtime) -> threading.Event:
    """Run in the background until the returned event is set."""
    stopping = threading.Event()

    def keep_going(work: Callable[[Runtime], None]) -> None:
        while not stopping.wait(INTERVAL_S):
            try:
                work(runtime)
            except Exception:
                # The store may be down. Whatever it is, the site must not stay locked for want of this thread.
                log.exception("%s failed, and will run again", work.__name__)

    # Apart, so that a slow webhook holds up no action.
    for work in sweep, webhooks.deliver:
        threading.Thread(target=keep_going, args=(work,), name=work.__name__, daemon=True).start()
    return stopping
