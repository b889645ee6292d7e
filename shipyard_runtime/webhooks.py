"""Tells other systems when an action ends or waits for approval. Each event is sent at least once."""

import hmac
import json
import logging

import requests

from shipyard_runtime.parameters import read_parameters
from shipyard_runtime.runtime import Runtime
from shipyard_runtime.settings import WebhookSettings
from shipyard_store import actions as store
from shipyard_store import tables
from shipyard_store.records import Action, Event

TIMEOUT_S = 10
AGAIN_S = 60
ATTEMPTS = 10
log = logging.getLogger(__name__)


def deliver(runtime: Runtime) -> None:
    for row in store.claim_due(runtime.database, tables.events, AGAIN_S):
        event = Event(**row)
        action = runtime.history.action(event.action_id)
        body = json.dumps(_payload(event, action, runtime.settings.simulator is not None)).encode() if action else b""
        delivered = [_post(number, hook, body) for number, hook in enumerate(runtime.settings.webhooks, 1)]
        if all(delivered) or event.attempts + 1 >= ATTEMPTS:
            store.drop_event(runtime.database, event.id)
        else:
            store.update_row(runtime.database, tables.events, event.id, attempts=event.attempts + 1)


def _payload(event: Event, action: Action, simulated: bool) -> dict[str, object]:
    dry_run = read_parameters(action.name, action.parameters).dry_run
    news = f"waits for approval {event.gate}" if event.gate else f"is {action.lifecycle}"
    return {
        "id": event.id,
        "event": event.kind,
        "action_id": action.id,
        "action": action.name,
        "lifecycle": action.lifecycle,
        "gate": event.gate,
        "simulated": simulated,
        "dry_run": dry_run,
        "text": f"{'Simulated ' * simulated}{action.name}{' (dry run)' * dry_run} action/{action.id} {news}",
    }


def _post(number: int, hook: WebhookSettings, body: bytes) -> bool:
    headers = {"Content-Type": "application/json"}
    if hook.secret:
        signature = hmac.new(hook.secret.get_secret_value().encode(), body, "sha256").hexdigest()
        headers["X-Shipyard-Signature"] = f"sha256={signature}"
    try:
        status = requests.post(
            hook.url.get_secret_value(),
            body,
            headers=headers,
            timeout=TIMEOUT_S,
            allow_redirects=False,
            verify=str(hook.ca_file) if hook.ca_file else True,
        ).status_code
    except requests.RequestException as error:
        # Its text would hold the URL, which is a secret.
        log.warning("webhook %s did not answer (%s)", number, type(error).__name__)
        return False
    if status >= 300:
        log.warning("webhook %s answered %s", number, status)
    return status < 300
