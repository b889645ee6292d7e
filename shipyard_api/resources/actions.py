"""Actions: start, read and steer."""

from collections import defaultdict
from typing import Any

from falcon import Response
from pydantic import BaseModel, Field

from shipyard_api import views
from shipyard_api.operations import API, Resource, operation
from shipyard_api.parameters import LIMIT, MARKER, Parameter, flag, send_page, text, verbosity
from shipyard_api.request import Request
from shipyard_runtime import actions, catalog, rollouts
from shipyard_runtime.errors import NotFound

ACTION = f"{API}/actions/{{action_id}}"
INTERMEDIATE = flag("allow-intermediate-commits", "Go on although an earlier commit was never applied.")
KEY = text("Idempotency-Key", "Sent again by the same user, it gives the same action.", "^[ -~]{1,255}$", "header")
KNOWN_TAGS = Parameter(
    "If-None-Match",
    "The ETag of an earlier reply. The answer is 304 if only time has passed since.",
    {"type": "string"},
    lambda req: req.if_none_match or [],
    "header",
)


class NewAction(BaseModel, extra="allow"):
    name: str = Field(max_length=100, examples=list(catalog.ACTIONS))
    parameters: dict[str, Any] | None = None


class _Starter(Resource):
    def start(self, resp: Response, request: actions.Request, echoed: dict[str, Any] | None = None) -> None:
        action = actions.create(self.runtime, request)
        resp.media = (echoed or {}) | views.created_action(action)
        resp.location = f"{API}/actions/{action.id}"


class Actions(_Starter):
    path = f"{API}/actions"

    @operation("list_actions", "Actions", takes=[LIMIT, MARKER])
    def on_get(self, req: Request, resp: Response) -> None:
        """Actions, newest first."""
        limit = LIMIT.read(req)
        page = self.runtime.history.actions(limit, MARKER.read(req))
        notes = defaultdict(list)
        if page:
            for note in self.runtime.history.notes(page[-1].id, page[0].id, verbosity(req), of_steps=False):
                notes[note.action_id].append(note)
        send_page(req, resp, [views.action(action, notes[action.id]) for action in page], limit)

    @operation("create_action", "CreatedAction", 201, [INTERMEDIATE, KEY], body=NewAction)
    def on_post(self, req: Request, resp: Response) -> None:
        """Start an action on the committed revision."""
        body = req.read_json(NewAction)
        parameters = body.parameters or {}
        req.require(*actions.rules_needed(body.name, parameters))
        request = actions.Request(
            body.name, req.caller.name, req.context_marker, parameters, INTERMEDIATE.read(req), KEY.read(req)
        )
        self.start(resp, request, body.model_extra)


class Retry(_Starter):
    path = f"{ACTION}/retry"

    @operation("create_action", "CreatedAction", 201, [KEY])
    def on_post(self, req: Request, resp: Response, action_id: str) -> None:
        """Start the same action again, for what failed or never started."""
        earlier = actions.find(self.runtime, action_id)
        req.require(*actions.rules_needed(earlier.name, earlier.parameters))
        self.start(resp, actions.retry_request(earlier, req.caller.name, req.context_marker, KEY.read(req)))


class Action(Resource):
    path = ACTION

    @operation("get_action", "ActionDetail")
    def on_get(self, req: Request, resp: Response, action_id: str) -> None:
        """One action, with its steps, notes, validations and commands."""
        action, history = actions.find(self.runtime, action_id), self.runtime.history
        resp.media = views.action(action, history.notes(action_id, action_id, verbosity(req))) | {
            "validations": [views.validation(each) for each in history.validations(action_id)],
            "command_audit": [views.audit_entry(each) for each in history.audit_of(action_id)],
        }


class Validation(Resource):
    path = f"{ACTION}/validations/{{validation_id}}"

    @operation("get_action_validation", "ActionValidation")
    def on_get(self, req: Request, resp: Response, action_id: str, validation_id: str) -> None:
        """What one check of an action's design found."""
        validations = {each.id: each for each in self.runtime.history.validations(action_id)}
        if validation_id not in validations:
            raise NotFound("Validation not found", f"Action {action_id} has no validation {validation_id}")
        resp.media = views.validation(validations[validation_id])


class Control(Resource):
    path = f"{ACTION}/control/{{verb}}"

    @operation("invoke_action_control", status=202)
    def on_post(self, req: Request, resp: Response, action_id: str, verb: str) -> None:
        """Stop, pause or unpause an action."""
        actions.control(self.runtime, action_id, verb, req.caller.name)


class Rollout(Resource):
    path = f"{ACTION}/rollout"

    @operation("get_action", "Rollout", takes=[KNOWN_TAGS])
    def on_get(self, req: Request, resp: Response, action_id: str) -> None:
        """Where each group, node and gate stands."""
        action = actions.find(self.runtime, action_id)
        version = f"{action.id}-{action.progress_version}"
        resp.etag = f'W/"{version}"'
        if version in KNOWN_TAGS.read(req):
            resp.status = 304
        else:
            resp.data = rollouts.rollout_json(self.runtime, action)


class Durations(Resource):
    path = f"{API}/durations"

    @operation("get_action", "Durations")
    def on_get(self, req: Request, resp: Response) -> None:
        """How long this site's nodes took in its latest rollouts, as a scenario."""
        resp.media = rollouts.learnt_durations(self.runtime)


RESOURCES = (Actions, Action, Retry, Validation, Control, Rollout, Durations)
