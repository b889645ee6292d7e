"""Runs one step: claims it in the store, does its work, and records how it ended.

The store decides what may run. So a run that was started, cleared or marked in Airflow's UI can skip no check.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import sqlalchemy as sa

from deployment_strategies.errors import ShipyardError, Superseded
from deployment_strategies.progress import Stage
from shipyard_runtime import deployment_status
from shipyard_runtime.catalog import RECORD_RESULT, ROLLOUT_STEPS
from shipyard_runtime.runtime import Runtime
from shipyard_runtime.steps import labels, nodes, site, software
from shipyard_runtime.steps.context import Skipped, StepContext, StepFailed
from shipyard_store import actions as store
from shipyard_store import tables
from shipyard_store.journal import StepJournal
from shipyard_store.records import ENDED, PASSED, Action, Step, StepState

MAX_CRASHES = 3

WORK: dict[str, Callable[[StepContext], None]] = {
    "preflight": site.preflight,
    "validate_design": site.validate_design,
    "verify_site": site.verify_site,
    "verify_nodes_exist": site.verify_nodes_exist,
    "prepare_site": site.prepare_site,
    "show_difference": site.show_difference,
    "deploy_nodes": nodes.roll_out,
    "group_sleeps": nodes.roll_out,
    "check_targets": nodes.check_targets,
    "drain": partial(nodes.roll_out, through=Stage.DRAINING),
    "wait_for_volumes": partial(nodes.roll_out, through=Stage.DETACHING),
    "clear_labels": partial(nodes.roll_out, through=Stage.UNLABELLING),
    "leave_etcd": partial(nodes.roll_out, through=Stage.ETCD_SETTLING),
    "destroy": partial(nodes.roll_out, through=Stage.DELETING),
    "reinstall": nodes.roll_out,
    "reinstall_groups": nodes.roll_out,
    "relabel_nodes": labels.relabel_nodes,
    "apply_software": software.apply_software,
    "after_software": software.after_software,
    "test_releases": software.test_releases,
}


def run_step(runtime: Runtime, action_name: str, action_id: str, step_name: str, echo: Callable[[str], None]) -> None:
    """Raises StepFailed when the end is final. After any other exception, the step should be run again."""
    action = runtime.history.action(action_id)
    if action is None or action.name != action_name:
        raise StepFailed(
            f"Run {action_id} is not a Shipyard action. Start one with `shipyard create action {action_name}`"
        )
    try:
        if step_name == RECORD_RESULT:
            _record_result(runtime, action)
        elif step := _claim(runtime, action, step_name):
            _work(StepContext(runtime, action, step_name, StepJournal(runtime.database, action, step, echo)), step)
    except Superseded:
        if _reread(runtime, action).ended_at is None:
            raise
    _raise_unless_passed(_reread(runtime, action), step_name)


def _reread(runtime: Runtime, action: Action) -> Action:
    return runtime.history.action(action.id) or action


def _raise_unless_passed(action: Action, step_name: str) -> None:
    # The last task gives Airflow's run its state, so it fails when the action has.
    judged = action.steps if step_name == RECORD_RESULT else [step for step in action.steps if step.name == step_name]
    for step in judged:
        if step.state not in PASSED:
            raise StepFailed(f"{step.name}: {step.failure or 'not run, since an earlier step has not passed'}")


def _claim(runtime: Runtime, action: Action, name: str) -> Step | None:
    """Take the step over from any older copy. None if it has ended, or its turn has not come."""
    with store.changing(runtime.database, action.id) as held:
        step = held.action.step(name)
        if step is None or step.state in ENDED:
            return None
        if not all(earlier.state in PASSED for earlier in held.action.steps[: step.position - 1]):
            return None
        step = replace(step, try_number=step.try_number + 1, started_at=step.started_at or tables.now())
        held.update_step(name, state=StepState.RUNNING, try_number=step.try_number, started_at=step.started_at)
        held.log(step, ["Started" if step.try_number == 1 else f"Resumed, as try {step.try_number}"])
        return step


def _work(context: StepContext, step: Step) -> None:
    try:
        # A rollout that may have begun goes on following its work; the engine itself then starts nothing new.
        while (step.try_number == 1 or step.name not in ROLLOUT_STEPS) and context.journal.paused():
            time.sleep(1)
        WORK[step.name](context)
    except Skipped as why:
        _pass(context, step, StepState.SKIPPED, f"Skipped: {why}")
    except (Superseded, sa.exc.OperationalError):
        raise
    except ShipyardError as error:
        _fail(context, step, str(error))
    except Exception as error:
        # Its text was not written for an operator, and may hold anything. Airflow's task log gets the traceback.
        trouble = f"an unexpected {type(error).__name__}; see the task's log in Airflow"
        if step.crashes + 1 >= MAX_CRASHES:
            _fail(context, step, trouble)
        else:
            with context.journal.fenced() as held:
                held.update_step(step.name, state=StepState.UP_FOR_RETRY, crashes=step.crashes + 1)
                held.log(step, [f"Will be tried again after {trouble}"])
        raise
    else:
        _pass(context, step, StepState.SUCCESS, "Done")


def _pass(context: StepContext, step: Step, state: StepState, line: str) -> None:
    with context.journal.fenced() as held:
        store.attach(held.connection, *context.attachments)
        held.log(step, [line])
        held.update_step(step.name, state=state, ended_at=tables.now())


def _fail(context: StepContext, step: Step, failure: str) -> None:
    with context.journal.fenced() as held:
        held.fail_step(step, context.journal.scrub(failure))
        store.attach(held.connection, *context.attachments)
        for later in context.action.steps[step.position :]:
            if later.name != RECORD_RESULT:
                held.update_step(later.name, state=StepState.UPSTREAM_FAILED)


def _record_result(runtime: Runtime, action: Action) -> None:
    if action.ended_at is not None:
        return
    *work, last = action.steps
    succeeded = all(step.state in PASSED for step in work)
    started_at = tables.now()
    trouble = deployment_status.publish(runtime, action, "successful" if succeeded else "failed")
    with store.changing(runtime.database, action.id) as held:
        held.update_step(last.name, state=StepState.SUCCESS, try_number=1, started_at=started_at, ended_at=tables.now())
        outcome = f"The action {'is complete' if succeeded else 'failed'}"
        held.log(replace(last, try_number=1), [trouble, outcome] if trouble else [outcome])
        held.close("its task in Airflow ended without finishing it; see the task's log there")
