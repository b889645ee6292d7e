"""Actions, steps and notes in Airship's shapes."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from shipyard_runtime.catalog import ROLLOUT_STEPS
from shipyard_store.records import Action, AuditEntry, Note, Step, Validation

WORKFLOW_TIME = "%Y-%m-%dT%H:%M:%S.%f"
View = dict[str, Any]


def db_time(moment: datetime) -> str:
    return moment.isoformat(" ", "microseconds")


def iso_time(moment: datetime | None) -> str | None:
    return moment.strftime(f"{WORKFLOW_TIME}Z") if moment else None


def note(note: Note) -> View:
    return {
        "note_id": note.id,
        "assoc_id": f"step/{note.action_id}/{note.step}" if note.step else f"action/{note.action_id}",
        "subject": note.subject,
        "sub_type": note.sub_type,
        "note_val": note.text,
        "verbosity": note.verbosity,
        "note_timestamp": db_time(note.at),
        "resolved_url_value": f"Details at notedetails/{note.id}" if note.details else None,
    }


def validation(validation: Validation) -> View:
    return {
        "id": validation.id,
        "action_id": validation.action_id,
        "validation_name": validation.name,
        "details": validation.details,
    }


def audit_entry(entry: AuditEntry) -> View:
    return {
        "id": entry.id,
        "action_id": entry.action_id,
        "command": entry.command,
        "detail": entry.detail,
        "user": entry.user_name,
        "datetime": db_time(entry.at),
    }


def _request(action: Action) -> View:
    return {
        "id": action.id,
        "name": action.name,
        "parameters": action.parameters,
        "user": action.user_name,
        "context_marker": action.context_marker,
        "dag_id": action.name,
        "dag_execution_date": iso_time(action.created_at),
        "committed_rev_id": action.revision_id,
        "retry_of": action.retry_of,
        "simulated": action.simulated,
    }


def created_action(action: Action) -> View:
    return _request(action) | {
        "timestamp": db_time(action.created_at.replace(tzinfo=None)),
        "dag_status": "SCHEDULED",
        "allow_intermediate_commits": action.allow_intermediate_commits,
    }


def action(action: Action, notes: Sequence[Note]) -> View:
    return _request(action) | {
        "datetime": db_time(action.created_at),
        "dag_status": action.dag_status,
        "action_lifecycle": action.lifecycle,
        "failure": next((step.failure for step in action.steps if step.failure and step.state == "failed"), None),
        "steps": [
            {
                "id": step.name,
                "index": step.position,
                "state": step.state,
                "failure": step.failure,
                "url": f"/actions/{action.id}/steps/{step.name}",
                "notes": [note(each) for each in notes if each.step == step.name and each.verbosity <= 1],
            }
            for step in action.steps
        ],
        "notes": [note(each) for each in notes if each.step is None],
    }


def step(action: Action, step: Step) -> View:
    return {
        "id": f"{action.id}/{step.name}",
        "task_id": step.name,
        "state": step.state,
        "failure": step.failure,
        "dag_id": action.name,
        "run_id": action.id,
        "operator": "StrategyOperator" if step.name in ROLLOUT_STEPS else "StepOperator",
        "try_number": step.try_number,
        "duration": (step.ended_at - step.started_at).total_seconds() if step.started_at and step.ended_at else None,
        "execution_date": iso_time(action.created_at),
        "queued_dttm": None,
        "start_date": iso_time(step.started_at),
        "end_date": iso_time(step.ended_at),
    }


def workflow(action: Action) -> View:
    return {
        "workflow_id": f"{action.name}__{action.created_at.strftime(WORKFLOW_TIME)}",
        "dag_id": action.name,
        "state": action.dag_status,
        "id": action.id,
        "run_id": action.id,
        "execution_date": iso_time(action.created_at),
        "start_date": iso_time(action.created_at),
        "end_date": iso_time(action.ended_at),
        "external_trigger": True,
        "conf": {"action": created_action(action)},
    }
