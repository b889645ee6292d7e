"""The shapes of the API's replies. Each is a plain dict, and may hold more keys than are named here."""

from typing import Any, Literal, NotRequired, TypedDict

Version = Literal["buffer", "committed", "last_site_action", "successful_site_action"]
Verb = Literal["stop", "pause", "unpause"]
Json = dict[str, Any]


class StatusDetails(TypedDict, total=False):
    errorType: str
    errorCount: int
    messageList: list[Json]


class Status(TypedDict, total=False):
    status: str
    message: str
    reason: str | None
    details: StatusDetails


class Collection(TypedDict):
    collection_name: str
    base_version: str
    base_revision: int
    base_status: str
    new_version: str
    new_revision: int
    new_status: str


class Note(TypedDict):
    note_id: str
    sub_type: str
    subject: str
    note_val: str
    note_timestamp: str
    resolved_url_value: str | None


class StepSummary(TypedDict):
    id: str
    index: int
    state: str | None
    failure: str | None
    notes: list[Note]


class Step(TypedDict):
    task_id: str
    index: int
    state: str | None
    failure: str | None
    start_date: str | None
    end_date: str | None
    duration: float | None
    try_number: int
    operator: str
    notes: list[Note]


class AuditEntry(TypedDict):
    id: str
    action_id: str | None
    command: str
    detail: NotRequired[str]
    user: str
    datetime: str


class Validation(TypedDict):
    id: str
    action_id: str
    validation_name: str
    details: str


class NewAction(TypedDict):
    id: str
    name: str
    parameters: Json
    user: str
    context_marker: str
    dag_status: str
    dag_execution_date: str
    committed_rev_id: int | None
    retry_of: str | None
    simulated: bool


class Action(NewAction):
    action_lifecycle: str
    datetime: str
    failure: str | None
    steps: list[StepSummary]
    notes: list[Note]


class ActionDetail(Action):
    command_audit: list[AuditEntry]
    validations: list[Validation]


class User(TypedDict):
    name: str
    roles: list[str]


def has_changes(diff: Json) -> bool:
    return bool(diff["added"] or diff["removed"] or diff["changed"])


def has_ended(action: Action) -> bool:
    return action["action_lifecycle"] in ("Complete", "Failed")
