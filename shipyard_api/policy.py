"""Who may do what, in oslo.policy's language and under Airship's rule names."""

import logging
from pathlib import Path

from oslo_config import cfg
from oslo_policy import policy

from deployment_strategies.errors import ShipyardError
from deployment_strategies.scope import Override
from shipyard_api.identity import ANONYMOUS, Caller
from shipyard_backends import yaml_models
from shipyard_runtime.catalog import ACTIONS
from shipyard_runtime.errors import Denied, Rejection, Unauthenticated

PREFIX = "workflow_orchestrator:"
READ_RULES = (
    "get_action",
    "get_action_step",
    "get_action_step_logs",
    "get_action_validation",
    "get_configdocs",
    "get_configdocs_status",
    "get_metrics",
    "get_notedetails",
    "get_renderedconfigdocs",
    "get_site_statuses",
    "get_workflow",
    "list_actions",
    "list_workflows",
)
ADMIN_RULES = (
    "approve_action",
    "commit_configdocs",
    "create_action",
    "create_configdocs",
    "get_action_outputs",
    "get_configdocs_cleartext",
    "get_renderedconfigdocs_cleartext",
    "get_signal_urls",
    "invoke_action_control",
    "list_audit",
    "list_users",
    "manage_users",
    *(f"action_{name}" for name in ACTIONS),
    *(f"override_{name}" for name in Override),
)
DEFAULTS = {
    "deny_all": "!",
    "admin_required": "role:admin or role:admin_ucp",
    "admin_create": "rule:admin_required",
    "admin_read_access": "rule:admin_create or role:viewer or role:admin_ucp_viewer",
    **{PREFIX + rule: "rule:admin_read_access" for rule in READ_RULES},
    **{PREFIX + rule: "rule:admin_create" for rule in ADMIN_RULES},
}
log = logging.getLogger(__name__)


class PolicyFailed(Rejection):
    status = 417


class Policy:
    def __init__(self, file: Path | None) -> None:
        rules = policy.Rules.from_dict(DEFAULTS | (_read_rules(file) if file else {}))
        self._enforcer = policy.Enforcer(cfg.ConfigOpts(), rules=rules, use_conf=False)
        try:
            self._enforcer.check_rules(raise_on_violation=True)
        except policy.InvalidDefinitionError as error:
            raise ShipyardError(f"{file}: {error}") from None

    def require(self, caller: Caller, rule: str) -> None:
        credentials = {**caller.attributes, "roles": [*caller.roles, "anyone"]}
        target = {name: value for name, value in caller.attributes.items() if name in ("project_id", "user_id")}
        try:
            allowed = self._enforcer.enforce(PREFIX + rule, target, credentials)
        except Exception:
            log.exception("rule %s could not be evaluated", rule)
            raise PolicyFailed("Expectation Failed", f"The policy rule {PREFIX}{rule} could not be evaluated") from None
        if allowed:
            return
        if caller is ANONYMOUS:
            raise Unauthenticated("Unauthenticated", "The request needs a valid token in X-Auth-Token")
        raise Denied("Forbidden", f"The policy rule {PREFIX}{rule} does not allow {caller.name}")


def _read_rules(file: Path) -> dict[str, str]:
    rules = yaml_models.read(file)
    for name, check in rules.items():
        if not isinstance(check, str):
            raise ShipyardError(f'{file}: rule {name} must be text, such as "role:admin"')
        # oslo.policy turns what it cannot parse into "!".
        if str(policy.Rules.from_dict({name: check})[name]).count("!") > check.count("!"):
            raise ShipyardError(f"{file}: rule {name} is not in oslo.policy's language: {check}")
        # A misspelt name would leave the default in force, unnoticed.
        if name not in DEFAULTS and (name.startswith(PREFIX) or PREFIX + name in DEFAULTS):
            raise ShipyardError(f"{file}: there is no rule {name}; a rule's name is like {PREFIX}get_action")
    return rules
