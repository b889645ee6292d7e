"""Signals, approvals and what stacks put out."""

from falcon import Response
from pydantic import BaseModel, Field

from deployment_strategies.protocols.inbox import Answer
from shipyard_api.operations import API, OPEN, Resource, operation
from shipyard_api.request import Request
from shipyard_api.resources.actions import ACTION
from shipyard_runtime import actions, gates, rollouts


class Decision(BaseModel, extra="forbid"):
    approved: bool
    reason: str | None = Field(None, max_length=gates.MAX_TEXT_LENGTH["reason"])


class Approval(Resource):
    path = f"{ACTION}/approvals/{{gate}}"

    @operation("approve_action", "Approval", body=Decision)
    def on_post(self, req: Request, resp: Response, action_id: str, gate: str) -> None:
        """Approve or reject a gate that is waiting."""
        decision = req.read_json(Decision)
        answer = Answer(req.caller.name, decision.approved, gates.one_line(decision.reason or ""))
        gates.decide(self.runtime, actions.find(self.runtime, action_id), gate, answer)
        resp.media = {"name": gate, "approved": decision.approved}


class SignalUrls(Resource):
    path = f"{ACTION}/signal-urls"

    @operation("get_signal_urls", "SignalUrls")
    def on_get(self, req: Request, resp: Response, action_id: str) -> None:
        """The secret URL of each wait condition."""
        resp.media = gates.signal_urls(self.runtime, actions.find(self.runtime, action_id), req.caller.name)


class Signal(Resource):
    path = f"{API}/signals/{{action_id}}/{{gate}}/{{signature}}"

    @operation(OPEN, "SignalReceipt", body="Signal")
    def on_post(self, req: Request, resp: Response, action_id: str, gate: str, signature: str) -> None:
        """Signal a wait condition. The signature is the credential."""
        body = req.read_body(gates.MAX_SIGNAL_BYTES)
        resp.media = {"counted": gates.receive_signal(self.runtime, action_id, gate, signature, body)}


class Outputs(Resource):
    path = f"{ACTION}/outputs"

    @operation("get_action_outputs", "Outputs")
    def on_get(self, req: Request, resp: Response, action_id: str) -> None:
        """The outputs of the action's Heat stacks, in clear."""
        outputs = rollouts.stack_outputs(self.runtime, actions.find(self.runtime, action_id))
        self.audit(req, "get_action_outputs", action_id=action_id)
        resp.media = outputs


RESOURCES = (Approval, SignalUrls, Signal, Outputs)
