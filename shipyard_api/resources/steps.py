"""An action's steps, their logs and the details of notes."""

from falcon import Response

from shipyard_api import views
from shipyard_api.operations import API, TEXT, Resource, operation
from shipyard_api.parameters import number, verbosity
from shipyard_api.request import Request
from shipyard_api.resources.actions import ACTION
from shipyard_runtime import actions
from shipyard_runtime.errors import Invalid, NotFound
from shipyard_store import records

ID_LENGTH = 26
TRY = number("try", "The attempt, from 1. Default the latest.", 1)
AFTER = number("after", "Only the lines after this X-Shipyard-Log-Position.", 0)


def _find_step(action: records.Action, name: str) -> records.Step:
    if step := action.step(name):
        return step
    raise NotFound("Step not found", f"Unknown step {name}; there are {', '.join(each.name for each in action.steps)}")


def _check_id(noun: str, given: str) -> None:
    if len(given) != ID_LENGTH:
        raise Invalid(f"Invalid {noun} id", f"The id of each {noun} has {ID_LENGTH} characters")


def _send_text(req: Request, resp: Response, text: str) -> None:
    resp.text = text
    # Otherwise it is labelled JSON, as in Airship, whose client would parse any other type as YAML.
    if TEXT in req.accept:
        resp.content_type = f"{TEXT}; charset=utf-8"


class Step(Resource):
    path = f"{ACTION}/steps/{{step_id}}"

    @operation("get_action_step", "StepDetail")
    def on_get(self, req: Request, resp: Response, action_id: str, step_id: str) -> None:
        """One step, with its notes."""
        action = actions.find(self.runtime, action_id)
        step = _find_step(action, step_id)
        notes = self.runtime.history.notes(action_id, action_id, verbosity(req))
        resp.media = views.step(action, step) | {
            "index": step.position,
            "notes": [views.note(each) for each in notes if each.step == step_id],
        }


class StepLog(Resource):
    path = f"{Step.path}/logs"

    @operation("get_action_step_logs", TEXT, takes=[TRY, AFTER])
    def on_get(self, req: Request, resp: Response, action_id: str, step_id: str) -> None:
        """The log of one attempt at a step."""
        _check_id("action", action_id)
        attempt, after = TRY.read(req), AFTER.read(req) or 0
        # The state is read first, so a follower that sees the step ended has all of its lines.
        step = _find_step(actions.find(self.runtime, action_id), step_id)
        attempt = attempt or step.try_number
        if attempt > step.try_number:
            raise NotFound("Log not found", f"Step {step_id} has had {step.try_number} tries")
        lines = self.runtime.history.log(action_id, step_id, attempt, after)
        _send_text(req, resp, "".join(f"{views.iso_time(line.at)} {line.text}\n" for line in lines))
        resp.set_header("X-Shipyard-Log-Position", str(lines[-1].id if lines else after))
        resp.set_header("X-Shipyard-Try", str(attempt))
        resp.set_header("X-Shipyard-Step-State", step.state or "")


class NoteDetails(Resource):
    path = f"{API}/notedetails/{{note_id}}"

    @operation("get_notedetails", TEXT)
    def on_get(self, req: Request, resp: Response, note_id: str) -> None:
        """The long text behind a note."""
        _check_id("note", note_id)
        if not (note := self.runtime.history.note(note_id)):
            raise NotFound("Note not found", f"Unknown note {note_id}")
        req.require("get_action_step" if note.step else "get_action")
        if not note.details:
            raise NotFound("Note has no details", f"Note {note_id} has no more than its text")
        _send_text(req, resp, note.details)


RESOURCES = (Step, StepLog, NoteDetails)
