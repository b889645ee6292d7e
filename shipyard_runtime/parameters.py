"""An action's parameters, and the scope that they give it. The CLI sends every value as a string."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from deployment_strategies.scope import Override, Scope
from deployment_strategies.wording import listing, near_miss
from shipyard_design.site import Site
from shipyard_runtime.catalog import ACTIONS
from shipyard_runtime.errors import Invalid

# Elsewhere an unknown parameter is ignored, as in Airship. Here a misspelt dry_run would wipe servers.
WIPE_PARAMETERS = {
    "redeploy_server": ("target_nodes", "dry_run", "override", "continue-on-fail"),
    "redeploy_site": ("groups", "exclude_nodes", "dry_run", "override", "continue-on-fail"),
}


@dataclass(frozen=True)
class Parameters:
    target_nodes: tuple[str, ...] = ()
    groups: tuple[str, ...] | None = None
    exclude_nodes: tuple[str, ...] = ()
    overrides: frozenset[Override] = frozenset()
    release: str | None = None
    dry_run: bool = False
    continue_on_fail: bool = False


def read_parameters(action: str, given: Mapping[str, Any]) -> Parameters:
    if action not in ACTIONS:
        raise Invalid("Unable to start action", f"Invalid action name: {action}. There are {listing(ACTIONS)}")
    read = Parameters(continue_on_fail=str(given.get("continue-on-fail")).lower() == "true")
    if action in WIPE_PARAMETERS:
        refuse_unknown("parameters", "parameter", given, WIPE_PARAMETERS[action])
    if action in ("redeploy_server", "relabel_nodes"):
        read = replace(read, target_nodes=_names(given, "target_nodes"))
    if action == "test_site" and given.get("release"):
        read = replace(read, release=str(given["release"]))
    if action not in WIPE_PARAMETERS:
        if "dry_run" in given:
            raise Invalid("Invalid dry_run parameter", f"{action} has no dry run; `shipyard plan` predicts a rollout")
        return read
    dry_run = str(given.get("dry_run", False)).lower()
    if dry_run not in ("true", "false"):
        raise Invalid("Invalid dry_run parameter", "dry_run must be true or false")
    overrides = _names(given, "override") if "override" in given else ()
    refuse_unknown("override parameter", "override", overrides, list(Override))
    if action == "redeploy_site" and Override.ETCD_REJOIN in overrides:
        reason = f"{Override.ETCD_REJOIN} would shrink etcd member by member; use it with redeploy_server"
        raise Invalid("Invalid override parameter", reason)
    return replace(
        read,
        groups=_names(given, "groups") if "groups" in given else None,
        exclude_nodes=_names(given, "exclude_nodes") if "exclude_nodes" in given else (),
        overrides=frozenset(map(Override, overrides)),
        dry_run=dry_run == "true",
    )


def _names(given: Mapping[str, Any], key: str) -> tuple[str, ...]:
    value = given.get(key)
    words: Any = value.split(",") if isinstance(value, str) else value
    is_text = isinstance(words, list) and all(isinstance(word, str) for word in words)
    if is_text and (names := tuple(dict.fromkeys(filter(None, map(str.strip, words))))):
        return names
    raise Invalid(
        f"Invalid {key} parameter", f"{key} must name at least one, as a list or as names with commas between"
    )


def refuse_unknown(subject: str, noun: str, names: Collection[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        near = near_miss(unknown[0], known)
        hint = f"Did you mean {near}?" if near else f"There are: {listing(known) or 'none'}"
        raise Invalid(f"Invalid {subject}", f"There is no {noun} {listing(unknown)}. {hint}")


def scope_of(action: str, parameters: Parameters, site: Site) -> Scope:
    scope = Scope(site.configuration, site.groups, site.members, site.nodes, site.policy)
    scope = replace(scope, overrides=parameters.overrides, disguises=site.disguises())
    if site.genesis_host in parameters.target_nodes and site.genesis_host not in site.nodes:
        raise Invalid(
            "Invalid target_nodes parameter", f"{site.genesis_host} is the genesis host, which is not the provisioner's"
        )
    refuse_unknown("target_nodes parameter", "node", parameters.target_nodes, site.nodes)
    refuse_unknown("exclude_nodes parameter", "node", parameters.exclude_nodes, site.nodes)
    refuse_unknown("groups parameter", "group", parameters.groups or (), site.members)
    match action:
        case "deploy_site" | "update_site":
            return scope
        case "redeploy_server":
            return scope.reinstalling_servers(parameters.target_nodes)
        case "redeploy_site":
            return scope.reinstalling_groups(parameters.groups, parameters.exclude_nodes)
        case "rollback_site":
            return scope.rolling_back()
    return replace(scope, groups=(), members={})
