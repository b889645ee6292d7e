"""Takes in the signals and approvals that gates wait for."""

import contextlib
import hmac
import json
import shlex
from collections.abc import Iterator
from typing import Any

from deployment_strategies.errors import Superseded
from deployment_strategies.progress import GateProgress, GateState
from deployment_strategies.protocols.inbox import Answer
from deployment_strategies.wording import listing
from shipyard_runtime.errors import Conflict, Denied, Invalid, NotFound, TooLarge
from shipyard_runtime.runtime import Runtime
from shipyard_store import actions as store
from shipyard_store.inbox import StoredInbox
from shipyard_store.journal import StoredRecords
from shipyard_store.records import Action, AuditEntry

MAX_SIGNAL_BYTES = 64 * 1024
MAX_DATA_BYTES = 16 * 1024
MAX_TEXT_LENGTH = {"id": 253, "reason": 1024}
MAX_SIGNALS = 20_000  # for each gate
REFUSED = "Signal refused"


def signal_url(runtime: Runtime, action_id: str, gate: str) -> str:
    signature = runtime.database.sealer.signatures(f"{action_id}/{gate}")[0]
    return f"{runtime.settings.public_url.rstrip('/')}/api/v1.0/signals/{action_id}/{gate}/{signature}"


def curl_line(url: str, sender: str) -> str:
    body = json.dumps({"status": "SUCCESS", "id": sender})
    words = ["curl", "-fsS", "--max-time", "30", "--retry", "60", "--retry-delay", "10", "--retry-connrefused"]
    return shlex.join([*words, "-H", "Content-Type: application/json", "--data-binary", body, url])


def signal_urls(runtime: Runtime, action: Action, user: str) -> dict[str, dict[str, str]]:
    """Whoever has one can pass or fail its gate, so handing them out is audited."""
    store.add_audit_entry(runtime.database, AuditEntry("get_signal_urls", user, action.id))
    urls = {name: signal_url(runtime, action.id, name) for name in _gate_keys(runtime, action.id, "wait_condition")}
    return {name: {"url": url, "curl": curl_line(url, "operator")} for name, url in urls.items()}


def read_signal(body: bytes) -> tuple[Answer, str]:
    """The signal, and its data as text."""
    if len(body) > MAX_SIGNAL_BYTES:
        raise TooLarge(REFUSED, f"A signal may have {MAX_SIGNAL_BYTES} bytes")
    try:
        signal = json.loads(body)
        json.dumps(signal, ensure_ascii=False).encode()  # A lone surrogate is valid JSON, but not text.
    except (ValueError, RecursionError):
        raise Invalid(REFUSED, "The body is not JSON text") from None
    if not isinstance(signal, dict) or signal.get("status") not in ("SUCCESS", "FAILURE"):
        raise Invalid(REFUSED, 'A signal is a JSON object whose status is "SUCCESS" or "FAILURE"')
    if signal.keys() - {"status", "id", "data", "reason"}:
        raise Invalid(REFUSED, "A signal has only the keys status, id, data and reason")
    texts = {key: _as_text(signal.get(key)) for key in ("id", "reason", "data")}
    if len(texts["data"].encode()) > MAX_DATA_BYTES:
        raise TooLarge(REFUSED, f"A signal's data may have {MAX_DATA_BYTES} bytes")
    if len(texts["id"]) > MAX_TEXT_LENGTH["id"] or not texts["id"].isprintable():
        raise Invalid(REFUSED, f"A signal's id may have {MAX_TEXT_LENGTH['id']} printable characters")
    # A failure is not refused for its wording: the reason is cut, and made one harmless line.
    reason = one_line(texts["reason"][: MAX_TEXT_LENGTH["reason"]])
    # With no id, a signal sent twice could not be told from two signals, so all such count as one.
    return Answer(texts["id"] or "unnamed", signal["status"] == "SUCCESS", reason), texts["data"]


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def receive_signal(runtime: Runtime, action_id: str, gate: str, signature: str, body: bytes) -> bool:
    """The signature is the only credential. Returns False for an id that has been counted already."""
    expected = runtime.database.sealer.signatures(f"{action_id}/{gate}")
    if not any(hmac.compare_digest(signature.encode(), each.encode()) for each in expected):
        raise Denied(REFUSED, "The URL is not signed for this gate of this action")
    answer, data = read_signal(body)
    inbox = StoredInbox(runtime.database, action_id)
    with _at_gate(runtime, action_id, "wait_condition", gate, REFUSED) as (held, progress):
        earlier = inbox.earlier_signal(held.connection, gate, answer.sender)
        if earlier is not None and (answer.success or not earlier):
            return False
        if progress and progress.state is not GateState.WAITING:
            raise Conflict(REFUSED, f"It is late: {gate} has {progress.state.lower()}")
        if inbox.count_signals(held.connection, gate) >= MAX_SIGNALS:
            raise TooLarge(REFUSED, f"A gate takes {MAX_SIGNALS} signals")
        inbox.add_signal(held.connection, gate, answer, data)
    return True


def decide(runtime: Runtime, action: Action, gate: str, answer: Answer) -> None:
    verb = "approve" if answer.success else "reject"
    title, inbox = f"Unable to {verb}", StoredInbox(runtime.database, action.id)
    if gate not in (approvals := _gate_keys(runtime, action.id, "approval")):
        raise NotFound(title, f"This action has no approval {gate}. It has: {listing(approvals) or 'none'}")
    with _at_gate(runtime, action.id, "approval", gate, title) as (held, progress):
        if earlier := inbox.read_decision(held.connection, gate):
            raise Conflict(title, f"{gate} was {'approved' if earlier.success else 'rejected'} by {earlier.sender}")
        if progress is None or progress.state is not GateState.WAITING:
            raise Conflict(title, f"{gate} has timed out" if progress else f"The action has not reached {gate} yet")
        inbox.add_decision(held.connection, gate, answer)
        store.attach(held.connection, AuditEntry(f"{verb}:{gate}", answer.sender, action.id, answer.reason))


def _gate_keys(runtime: Runtime, action_id: str, kind: str) -> dict[str, str]:
    return {gate["name"]: gate["key"] for gate in runtime.gate_outline(action_id) if gate["kind"] == kind}


@contextlib.contextmanager
def _at_gate(
    runtime: Runtime, action_id: str, kind: str, gate: str, title: str
) -> Iterator[tuple[store.OpenAction, GateProgress | None]]:
    # An action that does not wait at a gate, as redeploy_server does not, still collects its signals.
    key = _gate_keys(runtime, action_id, kind).get(gate, "")
    try:
        with store.changing(runtime.database, action_id) as held:
            yield held, StoredRecords(runtime.database, action_id, held.connection).load(GateProgress).get(key)
    except Superseded:
        raise Conflict(title, f"It is late: action {action_id} has ended") from None
