"""Actions, steps and workflows in Airship's layout, which operators' scripts parse."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from shipyard_cli.replies import ActionDetail, Json, Note, Step, Validation
from shipyard_cli.text import harmless, one_line, paragraphs, table, titled_table, without
from shipyard_runtime.catalog import ROLLOUT_STEPS


def note_lines(note: Note) -> list[str]:
    lines = [one_line(f"> {note['sub_type']}:{note['subject']}({note['note_timestamp']}): {note['note_val']}")]
    if note["resolved_url_value"]:
        lines.append(one_line(f"  - Info available with 'describe notedetails/{note['note_id']}'"))
    return lines


def _notes(title: str, notes: Sequence[Note] | None) -> str:
    return "\n".join([title, *(line for note in notes for line in note_lines(note))]) if notes else ""


class _Footnotes:
    def __init__(self, title: str) -> None:
        self._title, self._count = title, 0
        self._rows: list[tuple[str, str]] = []

    def mark(self, notes: Sequence[Note] | None) -> str:
        if not notes:
            return ""
        self._count += 1
        mark = f"({self._count})"
        lines = (line for note in notes for line in note_lines(note))
        self._rows += [("" if position else mark, line) for position, line in enumerate(lines)]
        return mark

    def __str__(self) -> str:
        return titled_table([self._title, "Note"], self._rows) if self._rows else ""


def action_table(actions: Iterable[Mapping[str, Any]]) -> str:
    """Takes a new action as well, which has no lifecycle or steps."""
    footnotes, rows = _Footnotes("Action Footnotes"), []
    for action in sorted(actions, key=lambda action: action["id"]):
        states = Counter(step["state"] for step in action.get("steps") or ())
        counts = f"{states.pop('success', 0)}/{states.pop('failed', 0)}/{states.total()}"
        facts = [action.get("name"), f"action/{action['id']}", action.get("action_lifecycle")]
        rows.append([*facts, action.get("dag_execution_date"), counts, footnotes.mark(action.get("notes"))])
    titles = ["Name", "Action", "Lifecycle", "Execution Time", "Step Succ/Fail/Oth", "Footnotes"]
    return paragraphs(titled_table(titles, rows), without(str(footnotes), "processing", "action/"))


def _unsearched(value: object) -> str:
    return without(str(value), "lifecycle", "step/")


def action_description(action: ActionDetail, findings: Iterable[object]) -> str:
    facts = [
        ("Name:", action.get("name")),
        ("Action:", f"action/{action['id']}"),
        ("Lifecycle:", action.get("action_lifecycle")),
        ("Parameters:", action.get("parameters")),
        ("Datetime:", action.get("datetime")),
        ("Dag Status:", action.get("dag_status")),
        ("Context Marker:", action.get("context_marker")),
        ("User:", action.get("user")),
    ]
    footnotes, steps = _Footnotes("Step Footnotes"), action.get("steps") or ()
    step_rows = [
        [f"step/{action['id']}/{step['id']}", step["index"], step["state"], footnotes.mark(step.get("notes"))]
        for step in steps
    ]
    commands = [[each["command"], each["user"], each["datetime"]] for each in action.get("command_audit") or ()]
    rest = paragraphs(
        str(footnotes),
        titled_table(["Commands", "User", "Datetime"], commands),
        "\n".join(map(validation_description, action.get("validations") or ())) or "Validations: None",
        _notes("Action Notes:", action.get("notes")),
        "\n".join([*map(str, findings), *causes(action)]),
    )
    return paragraphs(
        table([(label, _unsearched(value)) for label, value in facts]),
        titled_table(["Steps", "Index", "State", "Footnotes"], step_rows),
        _unsearched(rest),
    )


def causes(action: ActionDetail) -> list[str]:
    """Why it failed, if it did."""
    failed = [step for step in action.get("steps") or () if step["state"] == "failed" and step.get("failure")]
    lines = []
    for step in failed:
        text = harmless(f"Step {step['id']} failed: {step['failure']}")
        # A rollout's step goes on to list its failed nodes, which are printed from the rollout itself.
        lines.append(text.partition("\n")[0] if step["id"] in ROLLOUT_STEPS else text.replace("\n", "\n  "))
    return lines


def step_description(action_id: str, step: Step) -> str:
    facts = [
        ("Name:", step.get("task_id")),
        ("Task ID:", f"step/{action_id}/{step.get('task_id')}"),
        ("Index:", step.get("index")),
        ("State:", step.get("state")),
        ("Start Date:", step.get("start_date")),
        ("End Date:", step.get("end_date")),
        ("Duration:", step.get("duration")),
        ("Try Number:", step.get("try_number")),
        ("Operator:", step.get("operator")),
    ]
    failure = f"Failure: {step['failure']}" if step.get("failure") else ""
    return paragraphs(table(facts), _notes("Step Notes:", step.get("notes")), failure)


def validation_description(validation: Validation) -> str:
    place = f"validation/{validation['action_id']}/{validation['id']}"
    return f"Validations: {one_line(validation['validation_name'])} : {place}\n{harmless(validation['details'])}"


def workflow_description(workflow: Json) -> str:
    keys = {
        "Workflow:": "workflow_id",
        "State:": "state",
        "Dag ID:": "dag_id",
        "Execution Date:": "execution_date",
        "Start Date:": "start_date",
        "End Date:": "end_date",
        "External Trigger:": "external_trigger",
    }
    return paragraphs(
        table([(label, workflow.get(key)) for label, key in keys.items()]),
        titled_table(["Steps", "State"], [[step["task_id"], step["state"]] for step in workflow.get("steps") or ()]),
        "Subworkflows:",
    )
