"""Starts and steers actions."""

from dataclasses import dataclass, field
from typing import Any

from deployment_strategies import report
from deployment_strategies.configuration import Configuration
from deployment_strategies.errors import BackendError, Superseded
from deployment_strategies.progress import JobProgress, Withdrawal
from deployment_strategies.scope import Scope
from deployment_strategies.wording import listing
from shipyard_design.problems import DesignError, Problem
from shipyard_design.site import Site
from shipyard_design.strategy import STRATEGY_PROBLEMS
from shipyard_runtime import reconciler
from shipyard_runtime.backends import Backends, NotConfigured
from shipyard_runtime.catalog import ACTIONS, ActionKind
from shipyard_runtime.errors import Conflict, Invalid, NotFound, NotReady
from shipyard_runtime.parameters import Parameters, read_parameters, scope_of
from shipyard_runtime.runtime import STRICT, WAIVABLE, Runtime
from shipyard_store import actions as store
from shipyard_store import revisions
from shipyard_store.journal import StoredRecords
from shipyard_store.records import Action, AuditEntry, Note, Step, new_id
from shipyard_store.revisions import Tag

CANNOT_START = "Unable to start action"


@dataclass(frozen=True)
class Request:
    name: str
    user: str
    context_marker: str
    parameters: dict[str, Any] = field(default_factory=dict)
    allow_intermediate_commits: bool | None = None
    idempotency_key: str | None = None
    retry_of: Action | None = None


def rules_needed(name: str, parameters: dict[str, Any]) -> list[str]:
    """The policy rules, without their prefix, that whoever starts or retries this action must pass."""
    overrides = sorted(read_parameters(name, parameters).overrides)
    return ["create_action", f"action_{name}", *(f"override_{override}" for override in overrides)]


def find(runtime: Runtime, action_id: str) -> Action:
    if action := runtime.history.action(action_id):
        return action
    raise NotFound("Action not found", f"Unknown action {action_id}")


def retry_request(earlier: Action, user: str, context_marker: str, idempotency_key: str | None = None) -> Request:
    """The same action on the same revision, doing only what failed or never started."""
    if earlier.ended_at is None:
        raise Conflict("Unable to retry action", f"action/{earlier.id} has not ended")
    return Request(earlier.name, user, context_marker, earlier.parameters, True, idempotency_key, earlier)


def create(runtime: Runtime, request: Request) -> Action:
    """A refused action is not stored."""
    try:
        return _repeated(runtime, request) or _create(runtime, request)
    except Conflict:
        # What stands in the way may be a twin of this request, stored since the first look.
        if repeated := _repeated(runtime, request):
            return repeated
        raise


def _create(runtime: Runtime, request: Request) -> Action:
    parameters = read_parameters(request.name, request.parameters)
    kind = ACTIONS[request.name]
    locks = kind.exclusive and not parameters.dry_run
    if locks:
        _refuse_if_locked(runtime)
    if request.retry_of and (later := runtime.history.retry_of(request.retry_of.id)):
        # It would not know what that retry has finished, and would wipe those nodes again.
        raise Conflict("Unable to retry action", f"It has been retried already; retry {later.id} instead")
    action_id = new_id()
    revision_id = _choose_revision(runtime, request, action_id)
    site = _load_site(runtime, revision_id, kind, parameters)
    scope = scope_of(request.name, parameters, site) if site else Scope(Configuration(), (), {}, {})
    try:
        backends = Backends(runtime, site, revision_id)
        backends.checks(backends.needed(kind.needs), timeout_s=1)
        runtime.airflow.check_dag(request.name)
    except NotConfigured as error:
        raise Invalid(CANNOT_START, str(error)) from None
    except BackendError as error:
        raise NotReady("Unable to complete request to Airflow", str(error)) from None
    action = Action(
        request.name,
        request.parameters,
        request.user,
        request.context_marker,
        revision_id,
        tuple(Step(name, position) for position, name in enumerate(kind.steps, 1)),
        action_id,
        allow_intermediate_commits=request.allow_intermediate_commits,
        retry_of=request.retry_of.id if request.retry_of else None,
        idempotency_key=request.idempotency_key,
        simulated=runtime.settings.simulator is not None,
        applies_revision=kind.applies_revision,
        site_lock=1 if locks else None,
        attend_at=reconciler.after_hand_over(),
    )
    outline = report.outline(scope, software_gates="after_software" in kind.steps) | {"simulated": action.simulated}
    try:
        store.open_action(runtime.database, action, outline, _first_entries(action, parameters))
    except store.Taken:
        _refuse_if_locked(runtime)
        raise Conflict(CANNOT_START, "Another action started at the same moment; try again") from None
    reconciler.hand_over(runtime, action)
    return action


def _first_entries(action: Action, parameters: Parameters) -> list[store.Attachment]:
    facts = [f"Configdoc revision {action.revision_id}"]
    facts += [f"Retry of {action.retry_of}"] if action.retry_of else []
    facts += ["Simulated: no real server is touched"] if action.simulated else []
    return [
        *(Note(action.id, None, "action metadata", action.id, fact) for fact in facts),
        AuditEntry("invoke", action.user_name, action.id, action.name),
        *(AuditEntry(f"override:{each}", action.user_name, action.id) for each in sorted(parameters.overrides)),
    ]


def _repeated(runtime: Runtime, request: Request) -> Action | None:
    action = runtime.history.with_key(request.user, request.idempotency_key) if request.idempotency_key else None
    if action and (action.name, action.parameters) != (request.name, request.parameters):
        raise Conflict(CANNOT_START, f"This Idempotency-Key was used for another request, action/{action.id}")
    return action


def _refuse_if_locked(runtime: Runtime) -> None:
    if holder := runtime.history.lock_holder():
        raise Conflict(CANNOT_START, f"{holder.name} {holder.id} is running; wait for it to end, or stop it")


def _choose_revision(runtime: Runtime, request: Request, action_id: str) -> int | None:
    kind = ACTIONS[request.name]
    with revisions.reading(runtime.database) as view:
        committed = view.tagged(Tag.COMMITTED, limit=2)
        acted_on = view.tagged(Tag.SUCCESS, Tag.FAILURE)
    if not committed and kind.exclusive:
        raise Invalid("No committed configdocs", "Unable to locate a committed revision; upload and commit first")
    if request.name == "rollback_site":
        if not (last := runtime.history.last_applied(before=action_id, successfully=True)):
            raise Conflict(CANNOT_START, "No site action has succeeded, so there is no revision to go back to")
        return last.revision_id
    if request.retry_of and kind.exclusive and request.retry_of.revision_id != committed[0]:
        raise Conflict(
            "Unable to retry action",
            f"Revision {committed[0]} has been committed since, and a retry would apply revision "
            f"{request.retry_of.revision_id}. Start a new action; to reinstall only what is left, name those nodes",
        )
    skipped = kind.applies_revision and len(committed) == 2 and committed[1] not in acted_on
    if skipped and not request.allow_intermediate_commits:
        raise Conflict(
            "Intermediate commit detected",
            f"Revision {committed[1]} was committed but never applied. To go on, allow intermediate commits",
        )
    return committed[0] if committed else None


def _load_site(runtime: Runtime, revision_id: int | None, kind: ActionKind, parameters: Parameters) -> Site | None:
    if revision_id is None:
        return None
    tolerated = WAIVABLE if parameters.continue_on_fail else STRICT
    try:
        return runtime.site(revision_id, tolerated if kind.needs_strategy else tolerated | STRATEGY_PROBLEMS)
    except DesignError as error:
        if kind.exclusive:
            raise Invalid("Document validation failed", "InvalidConfigurationDocuments", error.problems) from None
        return None


def control(runtime: Runtime, action_id: str, verb: str, user: str) -> None:
    action = find(runtime, action_id)
    if verb not in ("stop", "pause", "unpause"):
        raise NotFound("Control not supported", f"Unknown control {verb}; there are stop, pause and unpause")
    try:
        with store.changing(runtime.database, action_id) as held:
            if verb == "stop":
                left = left_behind(StoredRecords(runtime.database, action_id, held.connection))
                store.attach(held.connection, *(Note(action_id, None, "Stopped", action_id, line) for line in left))
                held.close(f"stopped by {user}")
            elif held.action.paused == (verb == "pause"):
                wanted = "running" if verb == "pause" else "paused"
                raise Conflict(
                    f"Unable to {verb} action", f"dag_run state must be {wanted}, but is {held.action.dag_status}"
                )
            else:
                held.update(paused=verb == "pause")
            store.attach(held.connection, AuditEntry(verb, user, action_id))
    except Superseded:
        state, ended = find(runtime, action.id).dag_status, Problem("ActionEnded", "The action has ended already")
        raise Conflict(f"Unable to {verb} action", f"dag_run state must be running, but is {state}", [ended]) from None


def left_behind(records: StoredRecords) -> list[str]:
    lines = [
        "Still running in the provisioner, for the next action to adopt: "
        f"{job.operation} of {listing(job.pending, 100)}"
        for job in records.load(JobProgress).values()
    ] or ["Nothing is still running in the provisioner"]
    if withdrawn := records.load(Withdrawal):
        lines.append(f"Out of service until a retry or another redeploy: {listing(withdrawn, 100)}")
    return lines
